//! Named tunnels across processes.

mod health;
mod named;
mod sharing;
#[cfg(unix)]
mod state_folder;
#[cfg(unix)]
mod worker;
