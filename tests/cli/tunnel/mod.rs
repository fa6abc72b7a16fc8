//! The path of a byte, through the built binary.

pub mod back_pressure;
pub mod charges;
pub mod clean_ends;
pub mod delivery;
pub mod dialer;
pub mod forward;
pub mod half_close;
pub mod instance_connect;
pub mod pool;
pub mod proxy;
pub mod quotas;
pub mod remote_hosts;
pub mod replacing;
pub mod replies;
pub mod resuming;
pub mod schedules;
pub mod stdio;
pub mod storms;
