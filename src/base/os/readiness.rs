//! Telling a service manager that this process is ready, in systemd's protocol.

use std::io;

use socket2::{Domain, SockAddr, Socket, Type};

/// Sends `READY=1` to the socket that `NOTIFY_SOCKET` names, if it names one.
pub fn notify_ready() -> io::Result<()> {
    let Some(name) = super::variable("NOTIFY_SOCKET") else { return Ok(()) };
    // An `@` stands for the NUL that starts a name in the abstract namespace.
    let path = name.strip_prefix('@').map(|rest| format!("\0{rest}")).unwrap_or(name);
    let socket = Socket::new(Domain::UNIX, Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    socket.send_to(b"READY=1\n", &SockAddr::unix(path)?)?;
    Ok(())
}
