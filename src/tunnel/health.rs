//! How a tunnel is, as opposed to whether it is running.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::local::failures::Incident;
use super::{Dialer, PoolState, Tunnel};
use crate::aws::{unattended, without_evicting};
use crate::base::failure::{Failure, Kind};

/// How long a check may take. Past that, the tunnel is not known to be well.
const CHECK_TIME: Duration = Duration::from_secs(3);

/// Whether a connection would work now, as far as can be known without dialling the destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    /// It is getting credentials, a link or a session, or waiting for its target.
    Reconnecting,
    /// It can neither start nor resume a session until the user renews its credentials.
    NeedsLogin,
    #[serde(other)]
    Failing,
}

impl Tunnel {
    /// Returns the tunnel's health, and the latest thing to have gone wrong. An idle tunnel calls nothing by itself, so
    /// this asks AWS. It starts no session, and never prompts.
    pub async fn health(&self) -> (Health, Option<Incident>) {
        let deadline = Instant::now() + CHECK_TIME;
        let checked = timeout_at(deadline, unattended(self.check())).await;
        // The keys in hand may still work, but the tunnel will stop with them.
        if let Err(hang) = self.aws.check_credentials_source(deadline).await {
            return (Health::Reconnecting, Some(Incident::now(hang)));
        }
        let failure = match checked {
            Ok(outcome) => outcome.err(),
            Err(_) => {
                Some(Kind::Unreachable.because(format!("AWS did not answer in {} s", CHECK_TIME.as_secs())))
            }
        };

        let statuses: Vec<_> = self.forwards.iter().map(|forward| forward.status()).collect();
        let is_reconnecting =
            statuses.iter().any(|it| !matches!(it.state, PoolState::Ready | PoolState::NoSession));
        let health = match &failure {
            Some(Failure { kind: Kind::Credentials, .. }) => Health::NeedsLogin,
            _ if is_reconnecting => Health::Reconnecting,
            Some(_) => Health::Failing,
            None if self.forwards.iter().any(|forward| forward.is_failing()) => Health::Failing,
            None => Health::Ok,
        };
        let waiting_because = statuses.into_iter().find_map(|status| status.waiting_because);
        let present = failure.or(waiting_because);
        let past = self.forwards.iter().filter_map(|forward| forward.last_incident()).max_by_key(|it| it.at);
        (health, present.map(Incident::now).or(past))
    }

    /// Checks that the credentials are accepted and, if a new session would be needed, that the target is online.
    async fn check(&self) -> Result<(), Failure> {
        let has_sessions = self.forwards.iter().all(|forward| forward.has_session());
        let target = async { if has_sessions { Ok(()) } else { self.dialer.check_target().await } };
        let probe = || async {
            match *self.dialer {
                Dialer::InstanceConnect(_) => self.aws.probe_ec2().await,
                _ => self.aws.probe_ssm().await,
            }
        };
        tokio::try_join!(self.aws.check_credentials(probe), without_evicting(target)).map(drop)
    }
}

impl Health {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Reconnecting => "reconnecting",
            Self::NeedsLogin => "needs-login",
            Self::Failing => "failing",
        }
    }
}
