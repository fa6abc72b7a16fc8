//! What the flags that several commands share stand for.

use anyhow::Result;

use crate::aws::targets::Target;
use crate::aws::{Aws, Role, Settings};
use crate::cli::{GlobalArgs, SessionArgs, TargetArgs};
use crate::failure::{Failure, Kind};
use crate::protocol::Options;
use crate::saved;
use crate::scope::Scope;
use crate::session::Launcher;
use crate::tunnel::{Destination, Route, Sessions, Via};

impl GlobalArgs {
    pub(super) fn settings(self) -> Result<Settings, Failure> {
        let Self {
            profile, region, role_arn, external_id, role_session_name, endpoint_url, ca_bundle, ..
        } = self;
        let role = |arn| Role { session_name: role_session_name.clone(), ..Role::new(arn) };
        let mut roles: Vec<_> = role_arn.into_iter().map(role).collect();
        match roles.last_mut() {
            Some(last) => last.external_id = external_id,
            None if external_id.is_some() || role_session_name.is_some() => {
                return Err(Kind::Usage.because("--external-id and --role-session-name need a --role-arn"));
            }
            None => {}
        }
        Ok(Settings { profile, region, roles, endpoint_url, ca_bundle, ..Settings::default() })
    }
}

impl TargetArgs {
    pub(super) fn required(&self) -> Result<Target> {
        let missing = || {
            Kind::Usage.because("there is no target").hint("pass --target; `ssm-tunnel targets` lists them")
        };
        Ok(self.target.clone().ok_or_else(missing)?.or_any(self.any))
    }
}

impl SessionArgs {
    pub(super) fn transport(&self) -> Result<Via, Failure> {
        Via::new(self.via.as_deref(), self.endpoint_id.clone(), self.max_tunnel_duration)
            .map_err(|why| Kind::Usage.because(why))
    }

    pub(super) fn route(&self, destination: Destination) -> Result<Route> {
        Ok(Route {
            via: self.transport()?,
            target: self.node.required()?,
            destination,
            document: self.document.clone(),
            reason: self.node.reason.clone(),
            sessions: Sessions::AsNeeded,
        })
    }

    pub(super) fn options(&self) -> Options {
        Options { linger: self.linger, keepalive: !self.no_keepalive, ..Options::default() }
    }

    pub(super) fn launcher(&self, aws: Aws, scope: &Scope) -> Launcher {
        Launcher { aws, options: self.options(), scope: scope.clone() }
    }
}

/// One for each tunnel. Those with the same settings share theirs, and so log in only once.
pub async fn identities(tunnels: &[saved::Tunnel]) -> Vec<Result<Aws, Failure>> {
    let mut loaded: Vec<Result<Aws, Failure>> = Vec::new();
    for tunnel in tunnels {
        let global = &tunnel.args.global;
        let earlier = tunnels.iter().zip(&loaded).find(|(other, _)| other.args.global == *global);
        loaded.push(match earlier {
            Some((_, aws)) => aws.clone(),
            None => async { Aws::load(global.clone().settings()?).await }.await,
        });
    }
    loaded
}
