//! Credentials, logins, calls to AWS, finding targets, and the network under them.

mod account;
mod certificates;
mod global_flags;
mod logins;
mod network;
mod own_proxy;
mod profiles;
mod role_cache;
mod round_trips;
mod target_forms;
mod targets;
