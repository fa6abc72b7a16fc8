//! The ways to a target: sessions and their pools, Instance Connect, and the dialer that chooses between them.

pub mod api;
pub mod dialer;
pub mod instance_connect;
pub mod pool;
pub mod session;
pub mod starter;
pub mod stream;
