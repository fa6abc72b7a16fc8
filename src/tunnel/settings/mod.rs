//! A tunnel's settings as the user gave them. Flags, saved tunnels and Terraform fill the same optional fields, which
//! are then resolved into a [`TunnelSpec`](super::TunnelSpec).
//!
//! To add a setting, give it a field with its flag in `flags.rs`, `identity.rs` or `login.rs`, and a row in [`KEYS`]. A test fails
//! if one is there without the other.

mod field;
mod flags;
mod identity;
mod key;
mod keys;
mod login;
mod resolve;
mod values;

use std::collections::BTreeMap;

use super::Destination;
pub use flags::{IdleArgs, ListenArgs, SessionArgs, TargetArgs, TransportArgs};
pub use identity::IdentityArgs;
pub use key::{Key, Resources, Shape, TerraformName};
pub use keys::KEYS;
pub use login::LoginArgs;
pub use resolve::{DefaultPort, FIRST_UNPRIVILEGED_PORT};
pub use values::ProxyAddress;

/// Everything that the user can say of a tunnel, before any default is applied.
#[derive(Debug, Clone, Default)]
pub struct TunnelSettings {
    pub identity: IdentityArgs,
    pub session: SessionArgs,
    pub listen: ListenArgs,
    pub idle: IdleArgs,
    pub login: LoginArgs,
    pub description: Option<String>,
    /// The variables for `exec`, with their placeholders.
    pub env: BTreeMap<String, String>,
}

impl TunnelSettings {
    pub fn has_destination(&self) -> bool {
        self.listen.has_destination() || self.session.may_fix_its_port()
    }

    /// Whether its one forward leads wherever its document says.
    pub fn leaves_port_to_document(&self) -> bool {
        !self.listen.has_destination() && self.session.may_fix_its_port()
    }

    /// Returns the destination of the first forward.
    pub fn first_destination(&self) -> Option<Destination> {
        match self.listen.port {
            Some(port) => Some(Destination { host: self.listen.remote_host.clone(), port }),
            None => self.listen.forwards.first().map(|forward| forward.destination.clone()),
        }
    }
}

impl From<SessionArgs> for TunnelSettings {
    fn from(session: SessionArgs) -> Self {
        Self { session, ..Self::default() }
    }
}

impl From<IdentityArgs> for TunnelSettings {
    fn from(identity: IdentityArgs) -> Self {
        Self { identity, ..Self::default() }
    }
}
