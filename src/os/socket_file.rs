//! A Unix socket that only its owner can use, and that leaves no file behind.

use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use socket2::{Domain, SockAddr, Socket, Type};
use tokio::net::{UnixListener, UnixStream};

#[derive(Debug)]
pub struct SocketFile {
    // Declared first so that the file goes before the listener does. It is then never seen stale, and no other
    // file can have been given its inode.
    _file: RemoveOnDrop,
    listener: UnixListener,
}

/// Removes a file, unless another has taken its path.
#[derive(Debug)]
struct RemoveOnDrop {
    path: PathBuf,
    id: FileId,
}

/// A device and an inode.
type FileId = (u64, u64);

impl SocketFile {
    pub fn bind(path: &Path) -> io::Result<Self> {
        if is_stale(path) {
            fs::remove_file(path)?;
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&SockAddr::unix(path)?)?;
        let file = RemoveOnDrop { path: path.to_owned(), id: file_id(path)? };
        // Nobody can connect before `listen`, so there is no moment at which others could get in.
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        socket.listen(libc::SOMAXCONN)?;
        socket.set_nonblocking(true)?;
        Ok(Self { _file: file, listener: UnixListener::from_std(socket.into())? })
    }

    pub async fn accept(&self) -> io::Result<UnixStream> {
        Ok(self.listener.accept().await?.0)
    }
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        if file_id(&self.path).is_ok_and(|id| id == self.id) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn file_id(path: &Path) -> io::Result<FileId> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Whether `path` is a socket whose process was killed. Anything else there is not ours to remove.
fn is_stale(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket())
        && std::os::unix::net::UnixStream::connect(path)
            .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}
