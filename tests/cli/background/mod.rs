//! Named tunnels across processes.

pub mod health;
pub mod named;
pub mod sharing;
#[cfg(unix)]
pub mod state_folder;
#[cfg(unix)]
pub mod worker;
