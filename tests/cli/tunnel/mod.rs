//! The path of a byte, through the built binary.

mod back_pressure;
mod charges;
mod clean_ends;
mod delivery;
mod dialer;
mod forward;
mod half_close;
mod instance_connect;
mod pool;
mod proxy;
mod quotas;
mod remote_hosts;
mod replacing;
mod replies;
mod resuming;
mod schedules;
mod stdio;
mod storms;
