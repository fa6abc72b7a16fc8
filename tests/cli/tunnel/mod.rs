//! The wiring of a byte's path, through the built binary: signals, exit codes, real sockets and the simulator's limits.
//!
//! What depends on time or on the order of events is tested in `src/tunnel/tests`, on a paused clock.

#[cfg(target_os = "linux")]
mod addresses;
mod charges;
mod clean_ends;
#[cfg(target_os = "linux")]
mod connector;
mod delivery;
mod documents;
mod forward;
mod half_close;
mod instance_connect;
mod proxy;
mod quotas;
mod remote_hosts;
mod replacing;
mod resuming;
mod stdio;
mod storms;
