//! Starts that ask for the same thing get one tunnel between them.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::control::{JOIN, RETRY_PAUSE};
use super::registration::name_taken;
use super::{Name, Record, Registration, Registry};
use crate::aws::Aws;
use crate::failure::Failure;
use crate::os::{self, ProcessId};
use crate::scope::Scope;

/// All that must agree before two starts share a tunnel. Sharing on less could lead a client to another
/// account's database, or leave it on a tunnel that ends with someone else's run.
pub struct Purpose {
    pub(super) digest: String,
    pub(super) owner: Option<ProcessId>,
}

pub enum Naming {
    /// The user chose it.
    Exactly(Name),
    /// It gets a number if it is taken.
    Like(Name),
}

pub enum Place {
    /// The caller is to start the tunnel.
    Claimed(Registration),
    Joined(Joined),
}

/// A tunnel that another process runs.
#[derive(Serialize, Deserialize)]
pub struct Joined {
    pub record: Record,
    /// Whether it has a session, or could get one just now.
    pub readiness: Result<(), Failure>,
}

enum Found {
    Vacancy(Registration),
    Running(Name),
}

impl Purpose {
    /// `forwards` is where it listens, where it leads, and how.
    pub async fn new(aws: &Aws, forwards: impl Hash, owner: Option<ProcessId>) -> Result<Self, Failure> {
        let mut hasher = DefaultHasher::new();
        // With the version in it, only equal versions have to understand each other's `Joined`.
        (env!("CARGO_PKG_VERSION"), os::network_namespace(), aws.fingerprint().await?, forwards, owner)
            .hash(&mut hasher);
        Ok(Self { digest: format!("{:016x}", hasher.finish()), owner })
    }
}

impl Registry {
    /// How long another process may take to start a tunnel. Someone may be typing an MFA code.
    pub const START_TIME: Duration = Duration::from_secs(120);

    /// Of several that start at once, one claims a name and the others wait for its tunnel. If that fails,
    /// the next has its turn. `wait` is the time that the target is allowed on top.
    pub async fn claim_or_join(
        &self,
        naming: &Naming,
        purpose: &Purpose,
        wait: Duration,
        scope: &Scope,
    ) -> Result<Place> {
        loop {
            let name = match self.find_or_claim(naming, purpose, scope).await? {
                Found::Vacancy(registration) => return Ok(Place::Claimed(registration)),
                Found::Running(name) => name,
            };
            let answer = timeout(Self::START_TIME.saturating_add(wait), self.ask(&name, JOIN)).await;
            match answer.map_err(|_| self.unresponsive(&name))? {
                // Its name may have passed to another tunnel since we looked.
                Some(joined) if self.serves(&name, purpose) => return Ok(Place::Joined(joined)),
                _ => sleep(RETRY_PAUSE).await,
            }
        }
    }

    async fn find_or_claim(&self, naming: &Naming, purpose: &Purpose, scope: &Scope) -> Result<Found> {
        let _turn = self.take_turn().await?;
        match naming {
            Naming::Exactly(name) => match self.try_claim(name, Some(purpose), scope)? {
                Some(registration) => Ok(Found::Vacancy(registration)),
                None if self.serves(name, purpose) => Ok(Found::Running(name.clone())),
                None => {
                    let is_shared = self.stored(name).is_some_and(|stored| stored.purpose.is_some());
                    let how = if is_shared {
                        "with another identity, region, destination or option"
                    } else {
                        "in the foreground"
                    };
                    Err(name_taken(name, Some(how)))?
                }
            },
            Naming::Like(wanted) => {
                if let Some(name) = self.names()?.into_iter().find(|name| self.serves(name, purpose)) {
                    return Ok(Found::Running(name));
                }
                let claimed = wanted
                    .numbered()
                    .find_map(|name| self.try_claim(&name, Some(purpose), scope).transpose());
                Ok(Found::Vacancy(claimed.with_context(|| format!("every name like {wanted} is taken"))??))
            }
        }
    }

    /// Makes looking and claiming one step. Where a folder can't be locked, the worst is a second tunnel.
    async fn take_turn(&self) -> Result<Option<File>, Failure> {
        os::make_private_folder(&self.folder).map_err(|error| self.unusable(error))?;
        let folder = self.folder.clone();
        Ok(tokio::task::spawn_blocking(move || os::lock_folder(&folder)).await.unwrap_or_default())
    }

    fn serves(&self, name: &Name, purpose: &Purpose) -> bool {
        self.stored(name).and_then(|stored| stored.purpose).is_some_and(|it| it == purpose.digest)
    }
}
