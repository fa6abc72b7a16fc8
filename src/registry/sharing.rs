//! Finds the tunnel that a start can share, or claims a name for one that others can.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::registration::name_taken;
use super::{Name, Registration, Registry};
use crate::aws::Aws;
use crate::failure::{Failure, Kind};
use crate::os::{self, ProcessId};
use crate::scope::Scope;

/// A digest of all that must agree before two starts share a tunnel. Sharing on less could lead a client to another
/// account's database, or leave it on a tunnel that ends with someone else's run.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharingKey {
    pub(super) digest: String,
    pub(super) owner: Option<ProcessId>,
}

/// How a shared tunnel gets its name.
#[derive(Clone, Serialize, Deserialize)]
pub enum Naming {
    /// This name or none.
    Exactly(Name),
    /// This name, with a number added if it is taken.
    Generated(Name),
}

/// A running tunnel, as its lock file describes it.
pub struct Holder {
    pub name: Name,
    /// The digest of its [`SharingKey`]. A tunnel in the foreground has none.
    digest: Option<String>,
}

impl SharingKey {
    /// Makes the key of a tunnel. `spec` is where it listens, where it leads, and how.
    pub async fn new(aws: &Aws, spec: impl Hash, owner: Option<ProcessId>) -> Result<Self, Failure> {
        let mut hasher = DefaultHasher::new();
        // With the version in it, only equal versions have to understand each other's `Joined`.
        (env!("CARGO_PKG_VERSION"), os::network_namespace(), aws.fingerprint().await?, spec, owner)
            .hash(&mut hasher);
        Ok(Self { digest: format!("{:016x}", hasher.finish()), owner })
    }
}

impl Holder {
    pub fn has(&self, key: &SharingKey) -> bool {
        self.digest.as_ref() == Some(&key.digest)
    }

    /// The error for a start that wants this tunnel's name for a different one.
    pub fn conflict(&self) -> Failure {
        let how = match self.digest {
            Some(_) => ", with another identity, region, destination or option",
            None => ", in the foreground",
        };
        name_taken(&self.name, how)
    }
}

impl Registry {
    pub fn holder(&self, name: &Name) -> Holder {
        Holder { name: name.clone(), digest: self.stored(name).and_then(|stored| stored.digest) }
    }

    /// Finds the tunnel that has the exact name, or for a generated name the one that has the key.
    pub async fn find(&self, naming: &Naming, key: &SharingKey) -> Result<Option<Holder>, Failure> {
        let _lock = self.lock().await?;
        self.find_while_locked(naming, key)
    }

    /// Claims a name, unless there is now a tunnel to [find](Self::find).
    pub async fn claim_shared(
        &self,
        naming: &Naming,
        key: &SharingKey,
        scope: &Scope,
    ) -> Result<Option<Registration>, Failure> {
        let _lock = self.lock().await?;
        match naming {
            _ if self.find_while_locked(naming, key)?.is_some() => Ok(None),
            Naming::Exactly(name) => self.try_claim(name, Some(key), scope),
            Naming::Generated(wanted) => {
                let claimed =
                    wanted.numbered().find_map(|name| self.try_claim(&name, Some(key), scope).transpose());
                claimed
                    .ok_or_else(|| Kind::Other.because(format!("every name like {wanted} is taken")))?
                    .map(Some)
            }
        }
    }

    fn find_while_locked(&self, naming: &Naming, key: &SharingKey) -> Result<Option<Holder>, Failure> {
        Ok(match naming {
            Naming::Exactly(name) => self.is_running(name).then(|| self.holder(name)),
            Naming::Generated(_) => self.names()?.iter().map(|name| self.holder(name)).find(|it| it.has(key)),
        })
    }

    /// Locks the folder, so that no claim is seen half made. Where that can't be done, the worst is a second tunnel.
    async fn lock(&self) -> Result<Option<File>, Failure> {
        os::make_private_folder(&self.folder).map_err(|error| self.unusable(error))?;
        let folder = self.folder.clone();
        Ok(tokio::task::spawn_blocking(move || os::lock_folder(&folder)).await.unwrap_or_default())
    }
}
