//! Connections between processes of one user. Here they are Unix sockets, which leave no file behind.

use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use socket2::{Domain, SockAddr, Socket, Type};
use tempfile::TempPath;
use tokio::net::{UnixListener, UnixStream};

/// One end of a connection that no other user can make.
pub type Channel = UnixStream;

/// A listener for [`Channel`]s.
#[derive(Debug)]
pub struct ChannelListener {
    // Declared first so that the file goes before the listener does. It is then never seen stale, and no other
    // file can have been given its inode.
    file: RemoveOnDrop,
    listener: UnixListener,
}

/// A listener for the program that started us, at an address that we tell it.
pub struct ParentListener(ChannelListener);

/// A file that is removed on drop, unless another has taken its path.
#[derive(Debug)]
struct RemoveOnDrop {
    path: PathBuf,
    id: FileId,
}

/// A device and an inode.
type FileId = (u64, u64);

/// Connects to the [`ChannelListener`] at `path`, however long that is.
pub async fn connect_channel(path: &Path) -> io::Result<Channel> {
    let (address, _link) = short_path_to(path)?;
    UnixStream::connect(address).await
}

/// Whether `path` is the kind of file that a [`ChannelListener`] makes.
pub fn is_channel(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket())
}

/// Whether a process is known to listen at `path`, even one that is suspended.
pub fn has_listener(path: &Path) -> bool {
    let connect = || {
        let (address, _link) = short_path_to(path)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        // Otherwise it would wait for room in the listener's queue.
        socket.set_nonblocking(true)?;
        socket.connect(&SockAddr::unix(address)?)
    };
    if !is_channel(path) {
        return false;
    }
    match connect() {
        Ok(()) => true,
        Err(error) => error.kind() == io::ErrorKind::WouldBlock,
    }
}

impl ChannelListener {
    /// Listens at a `path` of any length, for [`connect_channel`]. The path is ours alone, so a file or an empty folder
    /// there is replaced.
    pub fn bind(path: &Path) -> io::Result<Self> {
        if !is_channel(path) {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
        let (address, _link) = short_path_to(path)?;
        Self::bind_through(&address, path)
    }

    /// Listens at `path`, and fails if that is too long for other programs to connect to.
    pub fn bind_for_other_programs(path: &Path) -> io::Result<Self> {
        Self::bind_through(path, path)
    }

    fn bind_through(address: &Path, path: &Path) -> io::Result<Self> {
        if is_stale(address) {
            fs::remove_file(path)?;
        }
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&SockAddr::unix(address)?)?;
        let file = RemoveOnDrop { path: path.to_owned(), id: file_id(path)? };
        // Nobody can connect before `listen`, so there is no moment at which others could get in.
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        socket.listen(libc::SOMAXCONN)?;
        socket.set_nonblocking(true)?;
        Ok(Self { file, listener: UnixListener::from_std(socket.into())? })
    }

    /// Makes its path lead to a listener again, if the file has gone. Returns any that is to take this one's place.
    pub fn restore(&self) -> io::Result<Option<Self>> {
        if self.file.is_in_place() {
            return Ok(None);
        }
        Self::bind(&self.file.path).map(Some)
    }

    pub async fn accept(&self) -> io::Result<Channel> {
        Ok(self.listener.accept().await?.0)
    }
}

impl ParentListener {
    /// The name of its kind of address in Go's `net.Dial`.
    pub const NETWORK: &str = "unix";

    pub fn bind() -> io::Result<Self> {
        in_temporary_folder(ChannelListener::bind_for_other_programs).map(Self)
    }

    pub fn address(&self) -> io::Result<String> {
        Ok(self.0.file.path.display().to_string())
    }

    pub async fn accept(&self) -> io::Result<Channel> {
        self.0.accept().await
    }
}

impl RemoveOnDrop {
    fn is_in_place(&self) -> bool {
        file_id(&self.path).is_ok_and(|id| id == self.id)
    }
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        if self.is_in_place() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Returns a path to the same file that fits the 100 or so bytes of a socket's address. If `path` doesn't, it
/// leads through a temporary link to the file's folder, which is returned too.
fn short_path_to(path: &Path) -> io::Result<(PathBuf, Option<TempPath>)> {
    if SockAddr::unix(path).is_ok() {
        return Ok((path.to_owned(), None));
    }
    let Some((folder, name)) = path.parent().zip(path.file_name()) else {
        return Ok((path.to_owned(), None));
    };
    let linked = in_temporary_folder(|link| {
        let short_path = link.join(name);
        SockAddr::unix(&short_path)?;
        symlink(path::absolute(folder)?, link)?;
        Ok((short_path, Some(TempPath::try_from_path(link)?)))
    });
    linked.map_err(|error| {
        io::Error::other(format!(
            "the path is too long for a socket, and TMPDIR can't hold a link to it: {error}"
        ))
    })
}

/// Calls `make` with an unused path in `TMPDIR`, and then with one in `/tmp` if that fails, as a long one does.
fn in_temporary_folder<T>(make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let name = format!("ssm-tunnel-{:016x}", fastrand::u64(..));
    make(&std::env::temp_dir().join(&name)).or_else(|_| make(&Path::new("/tmp").join(&name)))
}

fn file_id(path: &Path) -> io::Result<FileId> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Whether `path` is a socket whose process was killed. Anything else there is not ours to remove.
fn is_stale(path: &Path) -> bool {
    is_channel(path)
        && std::os::unix::net::UnixStream::connect(path)
            .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}
