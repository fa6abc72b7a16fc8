//! The flags that `forward` and `exec` share.

use clap::Args;

use crate::tunnel::settings::{IdentityArgs, ListenArgs, LoginArgs, SessionArgs, TunnelSettings};

#[derive(Debug, Args)]
pub struct TunnelArgs {
    #[command(flatten)]
    pub session: SessionArgs,

    #[command(flatten)]
    pub listen: ListenArgs,

    #[command(flatten)]
    pub login: LoginArgs,

    /// Print a line of JSON for each forward once it is usable
    #[arg(long)]
    pub json: bool,
}

impl TunnelArgs {
    pub fn settings(&self, identity: IdentityArgs) -> TunnelSettings {
        TunnelSettings {
            identity,
            session: self.session.clone(),
            listen: self.listen.clone(),
            login: self.login.clone(),
            ..TunnelSettings::default()
        }
    }
}
