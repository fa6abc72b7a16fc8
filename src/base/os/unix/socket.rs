//! Socket options that the portable libraries leave out.

use std::os::fd::AsRawFd;

use tokio::net::TcpStream;

/// Sets `SO_RCVLOWAT`, so that a socket is readable only once `bytes` have come. Only Linux lets a smaller
/// amount be read all the same, so elsewhere this does nothing. It only saves work, so it can't fail.
pub fn set_low_water_mark(socket: &TcpStream, bytes: u16) {
    if cfg!(target_os = "linux") {
        let bytes = libc::c_int::from(bytes);
        let value = (&raw const bytes).cast();
        let len = size_of_val(&bytes) as libc::socklen_t;
        // SAFETY: `value` points to `len` bytes, which outlive the call.
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, len) };
    }
}

/// Has the system acknowledge input without its usual delay, until the next write. Only Linux can, and it can't fail in a
/// way that the next read wouldn't show.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn acknowledge_promptly(socket: &TcpStream) {
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(socket).set_tcp_quickack(true);
}
