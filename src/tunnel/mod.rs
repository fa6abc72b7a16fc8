//! From a local socket to the destination: a tunnel's spec, its listeners, the dialer, and copying.

mod accept;
mod descriptors;
mod dialer;
mod forward;
mod input;
mod instance_connect;
mod listener;
mod pool;
mod relay;
mod route;
mod spec;
mod start;
mod stdio;
mod traffic;

pub use dialer::Dialer;
pub use forward::Forward;
pub use listener::{Bind, Listener, LocalAddress};
pub use pool::{PoolState, Sessions, Wait};
pub use relay::Relayed;
pub use route::{Destination, Route};
pub use spec::{EndpointSpec, ForwardSpec, SessionSpec, TunnelSpec, Via};
pub use start::{BoundTunnel, Tunnel};
pub use stdio::relay_stdio;
