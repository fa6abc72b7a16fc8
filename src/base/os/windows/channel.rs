//! Connections between processes of one user. Here they are named pipes.
//!
//! All users share the names of pipes, so one that could be guessed could be taken first. A listener picks a random
//! name instead, and writes it to a file among the user's own.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;
use std::{fs, ptr};

use tempfile::TempPath;
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use uuid::Uuid;
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;

use super::security::only_for_user;
use crate::base::os::{Access, listen, write_atomically};

const BUSY_PAUSE: Duration = Duration::from_millis(10);

/// One end of a connection that no other user can make.
pub type Channel = NamedPipeServer;

/// A listener for [`Channel`]s.
#[derive(Debug)]
pub struct ChannelListener {
    file: TempPath,
    id: Uuid,
    /// The instance of the pipe that the next client gets.
    next: Mutex<Channel>,
}

/// A listener for the program that started us, at an address that we tell it. Go's plugins use loopback here, and
/// leave it to TLS to keep others out.
pub struct ParentListener(TcpListener);

/// Connects to the [`ChannelListener`] at `path`.
pub async fn connect_channel(path: &Path) -> io::Result<NamedPipeClient> {
    let id = fs::read_to_string(path)?.parse().map_err(io::Error::other)?;
    loop {
        match ClientOptions::new().open(pipe_name(id)) {
            // Another client has the instance, and the listener has yet to make the next.
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.cast_signed()) => {
                tokio::time::sleep(BUSY_PAUSE).await;
            }
            outcome => return outcome,
        }
    }
}

/// Whether `path` is the kind of file that a [`ChannelListener`] makes.
pub fn is_channel(path: &Path) -> bool {
    path.is_file()
}

/// Whether a process is known to listen at `path`. Here that is never looked into, since a lock file can't be removed
/// while it is held, and so says as much.
pub fn has_listener(_: &Path) -> bool {
    false
}

impl ChannelListener {
    /// Listens at `path`, for [`connect_channel`].
    pub fn bind(path: &Path) -> io::Result<Self> {
        let id = Uuid::new_v4();
        let next = create_instance(id)?.into();
        write_atomically(path, id.to_string().as_bytes(), Access::Private)?;
        Ok(Self { file: TempPath::try_from_path(path)?, id, next })
    }

    /// Fails, because other programs would expect a Unix socket at the path.
    pub fn bind_for_other_programs(_: &Path) -> io::Result<Self> {
        Err(io::Error::new(ErrorKind::Unsupported, "Unix sockets are not supported on Windows"))
    }

    /// Makes its path lead to a listener again, if the file has gone. Here that is always this same one.
    pub fn restore(&self) -> io::Result<Option<Self>> {
        let is_in_place = fs::read_to_string(&self.file).is_ok_and(|text| text == self.id.to_string());
        // A folder that has gone is not made again.
        if !is_in_place && self.file.parent().is_some_and(Path::exists) {
            write_atomically(&self.file, self.id.to_string().as_bytes(), Access::Private)?;
        }
        Ok(None)
    }

    pub async fn accept(&self) -> io::Result<Channel> {
        let mut next = self.next.lock().await;
        // Even an instance that failed is spent.
        let connected = next.connect().await;
        let channel = std::mem::replace(&mut *next, create_instance(self.id)?);
        connected?;
        Ok(channel)
    }
}

impl ParentListener {
    /// The name of its kind of address in Go's `net.Dial`.
    pub const NETWORK: &str = "tcp";

    pub fn bind() -> io::Result<Self> {
        listen((Ipv4Addr::LOCALHOST, 0).into(), 16).map(Self)
    }

    pub fn address(&self) -> io::Result<String> {
        Ok(self.0.local_addr()?.to_string())
    }

    pub async fn accept(&self) -> io::Result<TcpStream> {
        let (stream, _) = self.0.accept().await?;
        let _ = stream.set_nodelay(true);
        Ok(stream)
    }
}

fn pipe_name(id: Uuid) -> String {
    format!(r"\\.\pipe\ssm-tunnel-{id}")
}

fn create_instance(id: Uuid) -> io::Result<Channel> {
    only_for_user(|attributes| {
        let attributes = ptr::from_mut(attributes).cast();
        // SAFETY: the attributes are valid for the whole call.
        unsafe { ServerOptions::new().create_with_security_attributes_raw(pipe_name(id), attributes) }
    })
}
