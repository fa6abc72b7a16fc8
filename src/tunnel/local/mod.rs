//! The local side of a tunnel: listeners, their fronts, and the relay that carries each connection.

pub mod accept;
pub mod address;
pub mod connection;
pub mod descriptors;
pub mod failures;
pub mod forward;
pub mod half_close;
pub mod listener;
pub mod login;
pub mod proxy;
pub mod relay;
pub mod router;
pub mod stdio;
pub mod transparent;
