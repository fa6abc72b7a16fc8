//! Finds the tunnel that a start can share, or claims a name for one that others can.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::record::{StoredKey, VERSION};
use super::registration::name_taken;
use super::{Name, Registration, Registry, TunnelId};
use crate::aws::Aws;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, ProcessId};
use crate::base::scope::Scope;

const PRINCIPAL_TIME: Duration = Duration::from_secs(2);

/// A digest of all that must agree before two starts share a tunnel. Sharing on less could lead a client to another
/// account's database, or leave it on a tunnel that ends with someone else's run.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharingKey {
    digest: String,
    /// Who AWS says the caller is. Where both sides have this, it can stand in for the digest.
    principal: Option<String>,
    /// A digest of the options, which tells a start that shares on less than those whether its own are in effect.
    options: String,
    pub(super) owner: Option<ProcessId>,
    /// Whether the tunnel stops when it is joined and can't get a session, so that a new one can take its place.
    pub makes_way: bool,
}

/// How a shared tunnel gets its name.
#[derive(Clone, Serialize, Deserialize)]
pub enum Naming {
    /// This name or none.
    Exactly(TunnelId),
    /// This name, with a number added if it is taken.
    Generated(Name),
}

/// A running tunnel, as its lock file describes it.
pub struct Holder {
    pub id: TunnelId,
    /// Its process, or 0 if it went before it could be described.
    pub pid: u32,
    key: StoredKey,
    version: Option<String>,
}

impl SharingKey {
    /// Makes the key of a tunnel. `spec` is what must agree of where it listens, where it leads, and how.
    pub async fn new(
        aws: &Aws,
        spec: impl Hash,
        options: impl Hash,
        owner: Option<ProcessId>,
    ) -> Result<Self, Failure> {
        // Another version may mean something else by the same settings.
        let parts = (VERSION, os::network_namespace(), aws.fingerprint().await?, spec, owner);
        Ok(Self {
            digest: digest_of(parts),
            principal: None,
            options: digest_of(options),
            owner,
            makes_way: false,
        })
    }

    pub(super) fn to_store(&self) -> StoredKey {
        let Self { digest, principal, options, .. } = self.clone();
        StoredKey { digest: Some(digest), principal, options: Some(options) }
    }

    /// Lets the key match any tunnel of the same user or role, even with other keys or from another version. That takes
    /// a call to STS, and the key stays as it is if that fails.
    pub async fn widen_to_principal(&mut self, aws: &Aws) {
        if let Ok(Ok(principal)) = timeout(PRINCIPAL_TIME, aws.principal()).await {
            self.principal = Some(principal);
        }
    }
}

impl Holder {
    pub fn has(&self, key: &SharingKey) -> bool {
        let StoredKey { digest, principal, .. } = &self.key;
        digest.as_ref() == Some(&key.digest) || (principal.is_some() && *principal == key.principal)
    }

    /// Whether it is known to have been started with other options than those of `key`.
    pub fn has_other_options(&self, key: &SharingKey) -> bool {
        self.key.options.as_ref().is_some_and(|options| *options != key.options)
    }

    pub fn is_of_this_version(&self) -> bool {
        self.version.as_deref() == Some(VERSION)
    }

    /// Says how the tunnel is running, if that alone can keep a start from sharing it.
    pub fn obstacle(&self) -> Option<&'static str> {
        if !self.is_of_this_version() {
            return Some("under another version of ssm-tunnel");
        }
        if self.key.digest.is_none() {
            return Some("in the foreground");
        }
        None
    }

    /// The error for a start that wants this tunnel's name for a different one.
    pub fn conflict(&self) -> Failure {
        let how = self.obstacle().unwrap_or("with another identity, region, destination or option");
        name_taken(&self.id, &format!(", {how}"))
    }
}

impl Registry {
    /// Describes a running tunnel. One that could not store its record, as on a full disk, is asked for it.
    pub async fn holder(&self, id: &TunnelId) -> Holder {
        let own_id = id.clone();
        let stored = match self.on_disk(move |registry| registry.stored(&own_id)).await {
            Some(stored) => stored,
            None => self.ask_for_record(id).await.unwrap_or_default(),
        };
        Holder { id: id.clone(), pid: stored.record.pid, key: stored.key, version: stored.version }
    }

    /// Finds the tunnel that has the exact name, or for a generated name the one that has the key.
    pub async fn find(&self, naming: &Naming, key: &SharingKey) -> Result<Option<Holder>, Failure> {
        let _lock = self.lock().await?;
        self.find_while_locked(naming, key).await
    }

    /// Claims a name, unless there is now a tunnel to [find](Self::find).
    pub async fn claim_shared(
        &self,
        naming: &Naming,
        key: &SharingKey,
        scope: &Scope,
    ) -> Result<Option<Registration>, Failure> {
        let _lock = self.lock().await?;
        if self.find_while_locked(naming, key).await?.is_some() {
            return Ok(None);
        }
        let wanted = match naming {
            Naming::Exactly(id) => return self.try_claim(id, Some(key), scope).await,
            Naming::Generated(wanted) => wanted,
        };
        for name in wanted.numbered() {
            if let Some(registration) = self.try_claim(&name.into(), Some(key), scope).await? {
                return Ok(Some(registration));
            }
        }
        Err(Kind::Other.because(format!("every name like {wanted} is taken")))
    }

    async fn find_while_locked(&self, naming: &Naming, key: &SharingKey) -> Result<Option<Holder>, Failure> {
        if let Naming::Exactly(id) = naming {
            let own_id = id.clone();
            if !self.on_disk(move |registry| registry.is_running(&own_id)).await {
                return Ok(None);
            }
            return Ok(Some(self.holder(id).await));
        }
        for id in self.ids().await? {
            let holder = self.holder(&id).await;
            if holder.has(key) {
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }

    /// Locks the folder, so that no claim is seen half made. Where that can't be done, the worst is a second tunnel.
    pub(super) async fn lock(&self) -> Result<Option<File>, Failure> {
        let locked = self.on_disk(|registry| {
            os::make_private_folder(&registry.folder)?;
            Ok(os::lock_folder(&registry.folder))
        });
        locked.await.map_err(|error| self.unusable(error))
    }
}

fn digest_of(parts: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(parts))
}
