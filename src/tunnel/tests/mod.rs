//! The whole path of a byte in one process, from the listener to an agent in memory, with time paused.

mod back_pressure;
mod charges;
mod clean_ends;
mod connector;
mod delivery;
mod dialer;
mod empty_clients;
mod half_close;
mod instance_connect;
mod pool;
mod proxy;
mod quotas;
mod replacing;
mod replies;
mod resuming;
mod rig;
mod schedules;
mod unseen_ends;
