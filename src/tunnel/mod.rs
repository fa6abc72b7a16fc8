//! From a local socket to the destination: listeners, the pool of sessions, and copying.

mod accept;
mod descriptors;
mod forward;
mod input;
mod instance_connect;
mod listener;
mod pool;
mod relay;
mod route;
mod stdio;
mod traffic;
mod transport;

pub use forward::Forward;
pub use listener::{Bind, Listener, LocalAddress};
pub use pool::{PoolState, Sessions, Wait};
pub use relay::Relayed;
pub use route::{Destination, Route, Via};
pub use stdio::relay_stdio;
pub use transport::Transport;
