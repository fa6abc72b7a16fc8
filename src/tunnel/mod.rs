//! From a local socket to the destination: a tunnel's spec, its listeners, the proxy, the dialer, and copying.

mod accept;
mod descriptors;
mod dialer;
mod failures;
mod forward;
mod half_close;
mod health;
mod input;
mod instance_connect;
mod listener;
mod pool;
mod proxy;
mod relay;
mod route;
mod spec;
mod start;
mod stdio;
mod tls_guard;
mod traffic;

pub use dialer::Dialer;
pub use forward::{Forward, Front};
pub use health::Health;
pub use listener::{Bind, Listener, LocalAddress};
pub use pool::{PoolState, Sessions, Wait};
pub use proxy::{PAC_PATH, Pattern, ProxySpec, Routes, Share};
pub use relay::Relayed;
pub use route::{Destination, Route};
pub use spec::{EndpointSpec, ForwardSpec, SessionSpec, TunnelSpec, Via};
pub use start::{BoundTunnel, Tunnel};
pub use stdio::relay_stdio;
pub use traffic::Traffic;
