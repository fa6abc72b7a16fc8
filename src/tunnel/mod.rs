//! From a local socket to the destination: a tunnel's spec, its listeners, the proxy, the dialer, and copying. The
//! `connector` is the far end of one transport.

pub mod connector;
mod entrances;
mod health;
mod local;
mod route;
pub mod settings;
mod spec;
mod start;
#[cfg(test)]
mod tests;
mod traffic;
pub mod transport;

pub use entrances::{Entrances, LocalLogin};
pub use health::Health;
pub use local::address::{Bind, LocalAddress};
pub use local::forward::{Forward, ForwardKind};
pub use local::listener::Listener;
pub use local::login::{DatabaseAccount, LoginPort, LoginSpec, PasswordLife, StoredPassword};
pub use local::proxy::{PAC_PATH, ProxySpec};
pub use local::relay::Relayed;
pub use local::router::{DestinationTraffic, Pattern, Routes};
pub use local::stdio::relay_stdio;
pub use local::transparent::{Enclosure, Interception, TransparentSpec};
pub use route::{Destination, Route};
pub use spec::{ConnectorSpec, EndpointSpec, ForwardSpec, SessionSpec, TunnelSpec, Via};
pub use start::{BoundTunnel, Tunnel};
pub use traffic::Traffic;
pub use transport::dialer::Dialer;
pub use transport::pool::{PoolState, Sessions, Wait};
