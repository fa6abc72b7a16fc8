//! Windows.

pub mod channel;
pub mod child;
pub mod file_status;
pub mod files;
pub mod input;
pub mod lock_file;
pub mod output;
pub mod presence;
pub mod process;
mod security;
pub mod stop;
pub mod terminal;
pub mod wake;
pub mod words;
pub mod worker;

use std::io;

use tokio::net::TcpStream;
use windows_sys::core::BOOL;

/// Whether the system's store may lack a public root certificate until the system itself has needed it.
pub const FETCHES_ROOTS_ON_DEMAND: bool = true;

/// Whether the system's ssh has `ControlMaster`.
pub const SSH_SHARES_CONNECTIONS: bool = false;

/// The most handles that a process may have. There is no lower limit to lift.
pub fn open_file_limit() -> u64 {
    1 << 24
}

pub fn raise_open_file_limit() {}

/// Does nothing, because Windows has no `SO_RCVLOWAT`.
pub fn set_low_water_mark(_: &TcpStream, _: u16) {}

/// Does nothing, because Windows has no `TCP_QUICKACK`.
pub fn acknowledge_promptly(_: &TcpStream) {}

/// Does nothing, because only a static glibc needs it.
pub fn use_built_in_resolver() {}

/// Turns the result of a call that fails with 0 into its error.
fn check(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
