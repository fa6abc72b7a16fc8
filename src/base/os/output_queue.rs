//! The output that the system holds for a TCP socket's peer, which only Linux tells of in the way that we need.

#[cfg(target_os = "linux")]
pub use linux::OutputQueue;
#[cfg(not(target_os = "linux"))]
pub use unsupported::OutputQueue;

#[cfg(target_os = "linux")]
mod linux {
    use std::io;
    use std::os::fd::AsRawFd;

    use socket2::SockRef;
    use tokio::net::TcpStream;

    /// The most output that waits to be sent. Left alone it is megabytes, behind which a slow peer seems to stand still.
    const MAX_UNSENT: u32 = 128 << 10;

    /// The means to look at sockets' queues.
    #[derive(Clone, Copy)]
    pub struct OutputQueue(());

    impl OutputQueue {
        pub fn of_this_system() -> Option<Self> {
            Some(Self(()))
        }

        pub fn keep_short(self, socket: &TcpStream) -> io::Result<()> {
            SockRef::from(socket).set_tcp_notsent_lowat(MAX_UNSENT)
        }

        /// The bytes that the peer has yet to acknowledge, and one more for a half-close. A reset doesn't change that.
        pub fn unacknowledged(self, socket: &TcpStream) -> usize {
            let mut bytes: libc::c_int = 0;
            // SAFETY: the call writes one integer, which outlives it. It fails only for a listener.
            unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
            bytes as usize
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod unsupported {
    use std::io;

    use tokio::net::TcpStream;

    /// The means to look at sockets' queues, of which there are none.
    #[derive(Clone, Copy)]
    pub enum OutputQueue {}

    impl OutputQueue {
        pub fn of_this_system() -> Option<Self> {
            None
        }

        pub fn keep_short(self, _: &TcpStream) -> io::Result<()> {
            match self {}
        }

        pub fn unacknowledged(self, _: &TcpStream) -> usize {
            match self {}
        }
    }
}
