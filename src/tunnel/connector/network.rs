//! All that a connector needs of the target's network.
//!
//! The tests have another in memory, so that they can run a connector on a paused clock.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Shutdown, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::base::os::OutputQueue;

/// The silence after which a destination is probed. That finds one that has gone, and holds off a NAT's idle timeout.
const KEEPALIVE_AFTER: Duration = Duration::from_secs(30);
/// The most look-ups at once. Each takes one of tokio's 512 threads for blocking work, and the log needs one too.
const MAX_LOOK_UPS: usize = 384;

/// A way to look hosts up and dial them.
pub trait Network: Send + Sync + 'static {
    type Socket: DialledSocket;

    fn resolve(&self, host: &str) -> impl Future<Output = io::Result<Vec<IpAddr>>> + Send;

    fn connect(&self, address: SocketAddr) -> impl Future<Output = io::Result<Self::Socket>> + Send;
}

/// A connection to a destination. Unless it is [closed](Self::close), it is reset: when it is dropped, and even when the
/// process is killed. So a destination never takes a broken transfer for a complete one.
pub trait DialledSocket: Send + Sync {
    /// Reads up to `limit` bytes, and none at the end. It is safe to cancel.
    fn read(&self, limit: usize) -> impl Future<Output = io::Result<Vec<u8>>> + Send;

    fn write(&self, data: &[u8]) -> impl Future<Output = io::Result<usize>> + Send;

    fn half_close(&self) -> io::Result<()>;

    /// How much of what was written the destination has yet to acknowledge. A half-close counts as one byte.
    fn unacknowledged(&self) -> usize;

    /// Whether the connection is over, by a reset or by both sides' close.
    fn is_disconnected(&self) -> bool;

    fn close(self);
}

/// The network of this machine.
pub struct RealNetwork {
    queue: OutputQueue,
    look_up_permits: Arc<Semaphore>,
}

/// A TCP connection to a destination.
pub struct RealSocket {
    socket: TcpStream,
    queue: OutputQueue,
}

impl RealNetwork {
    pub fn new(queue: OutputQueue) -> Self {
        Self { queue, look_up_permits: Semaphore::new(MAX_LOOK_UPS).into() }
    }
}

impl Network for RealNetwork {
    type Socket = RealSocket;

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let permit = self.look_up_permits.clone().acquire_owned().await;
        let host = host.to_owned();
        let look_up = move || {
            let _permit = permit;
            Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
        };
        spawn_blocking(look_up).await?
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<RealSocket> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let options = SockRef::from(&socket);
        options.set_linger(Some(Duration::ZERO))?;
        options.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE_AFTER))?;
        self.queue.keep_short(&socket)?;
        Ok(RealSocket { socket, queue: self.queue })
    }
}

impl DialledSocket for RealSocket {
    async fn read(&self, limit: usize) -> io::Result<Vec<u8>> {
        loop {
            // The space comes after the wait, so an idle connection holds none.
            self.socket.readable().await?;
            let mut data = Vec::with_capacity(limit);
            match self.socket.try_read_buf(&mut data) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => return read.map(|_| data),
            }
        }
    }

    async fn write(&self, data: &[u8]) -> io::Result<usize> {
        loop {
            self.socket.writable().await?;
            match self.socket.try_write(data) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => return written,
            }
        }
    }

    fn half_close(&self) -> io::Result<()> {
        SockRef::from(&self.socket).shutdown(Shutdown::Write)
    }

    fn unacknowledged(&self) -> usize {
        self.queue.unacknowledged(&self.socket)
    }

    fn is_disconnected(&self) -> bool {
        self.socket.peer_addr().is_err()
    }

    fn close(self) {
        let _ = SockRef::from(&self.socket).set_linger(None);
    }
}
