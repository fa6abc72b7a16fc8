//! From a local socket to the destination: listeners, the pool of sessions, and copying.

mod forward;
mod listener;
mod pool;
mod relay;
mod route;

pub use forward::Forward;
pub use listener::{Bind, Listener, LocalAddress};
pub use pool::Pool;
pub use relay::{Relayed, relay};
pub use route::{Destination, Route};
