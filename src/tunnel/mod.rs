//! From a local socket to the destination: listeners, the pool of sessions, and copying.

mod forward;
mod instance_connect;
mod listener;
mod pool;
mod relay;
mod route;
mod traffic;
mod transport;

pub use forward::Forward;
pub use listener::{Bind, Listener, LocalAddress};
pub use pool::{Sessions, State};
pub use relay::{Relayed, relay};
pub use route::{Destination, Route, Via};
pub use transport::{Carrier, Transport};
