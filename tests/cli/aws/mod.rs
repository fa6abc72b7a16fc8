//! Credentials, logins, calls to AWS, finding targets, and the network under them.

pub mod certificates;
pub mod global_flags;
pub mod logins;
pub mod network;
pub mod own_proxy;
pub mod profiles;
pub mod role_cache;
pub mod round_trips;
pub mod targets;
