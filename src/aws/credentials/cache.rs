//! Temporary credentials kept on disk, so that many processes make one call and need one MFA code.
//!
//! What a profile defines goes in the AWS CLI's cache, under its keys and in its format. Those keys say
//! nothing of who asked, so other roles are kept apart, under keys that do. A cache that can't be read or
//! written only costs a call.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracing::debug;

use super::keys::{JsonKeys, RoleKeys, RoleUser};
use super::roles::Role;
use super::session_name::SessionName;
use crate::aws::lock::Lock;
use crate::aws::sso::{Portal, SsoRole};
use crate::base::failure::Failure;
use crate::base::os;

/// The least time that cached credentials must have left to be used, as in the CLI.
const MIN_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// How long an expired entry is kept, for the sake of its session name.
const KEEP_EXPIRED_FOR: Duration = Duration::from_secs(24 * 3600);
/// The label by which logging out finds the entries of SSO roles.
const SSO: &str = "sso";

/// The place in a cache for one role's credentials.
pub struct CacheSlot {
    /// The cache's folder, or `None` if there is no home folder.
    folder: Option<PathBuf>,
    name: String,
    /// The role's position in its chain, which is part of the lock's name. A chain holds a role's lock while it gets
    /// the role before, which may be the same one; taking locks in order of depth keeps any chain from waiting for
    /// itself or for its reverse.
    depth: usize,
    min_lifetime: Duration,
    provider_type: Option<&'static str>,
}

/// An entry in the AWS CLI's format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CacheFile<'a> {
    credentials: JsonKeys,
    #[serde(skip_serializing_if = "Option::is_none")]
    assumed_role_user: Option<RoleUser>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    provider_type: Option<&'a str>,
}

impl CacheSlot {
    pub fn for_profile_role(role: &Role, mfa_serial: Option<&str>, depth: usize) -> Self {
        let arguments = [
            ("DurationSeconds", json!(role.duration.map(|duration| duration.as_secs()))),
            ("ExternalId", json!(role.external_id)),
            ("RoleArn", json!(role.arn)),
            ("RoleSessionName", json!(role.session_name)),
            ("SerialNumber", json!(mfa_serial)),
        ];
        // Sorted and spaced as Python's `json.dumps` writes them.
        let mut members = Vec::new();
        for (name, value) in arguments {
            if !value.is_null() {
                members.push(format!("\"{name}\": {value}"));
            }
        }
        let key = format!("{{{}}}", members.join(", "));
        Self { depth, min_lifetime: min_lifetime(role), ..Self::shared(&key) }
    }

    pub fn for_sso(portal: &Portal, role: &SsoRole) -> Self {
        // Python's `json.dumps` escapes all that is not ASCII.
        let escape = |unit: u16| match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        let key: String = sso_key(portal, role).to_string().encode_utf16().map(escape).collect();
        Self { provider_type: Some(SSO), ..Self::shared(&key) }
    }

    /// A slot in our own cache. `proof` is what the role is assumed with, so only its holder finds the entry.
    pub fn private(role: &Role, proof: &[&str]) -> Self {
        let key = role.options.added_to(json!([
            proof,
            role.arn,
            role.external_id,
            role.session_name,
            role.duration.map(|it| it.as_secs())
        ]));
        let name = hex::encode(Sha256::digest(key.to_string()));
        Self { min_lifetime: min_lifetime(role), ..Self::new(private_folder(), name) }
    }

    fn shared(key: &str) -> Self {
        Self::new(shared_folder(), hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes())))
    }

    fn new(folder: Option<PathBuf>, name: String) -> Self {
        Self { folder, name, depth: 0, min_lifetime: MIN_LIFETIME, provider_type: None }
    }

    /// The cached entry if it is usable and has any `name` that is asked for, and otherwise a fetched one.
    pub async fn get_or_fetch(
        &self,
        rejected: Option<&str>,
        name: Option<&SessionName>,
        fetch: impl Future<Output = Result<RoleKeys, Failure>>,
    ) -> Result<RoleKeys, Failure> {
        let cached = || {
            let entry = self.get(rejected)?;
            match name {
                Some(name) if entry.session_name() != *name => None,
                _ => Some(entry),
            }
        };
        if let Some(entry) = cached() {
            return Ok(entry);
        }
        let _lock = Lock::take(&format!("{}-{}", self.name, self.depth)).await;
        if let Some(entry) = cached() {
            return Ok(entry);
        }
        let entry = fetch.await?;
        // Others may have started sessions under the name of a usable entry, so that stays.
        if self.get(rejected).is_none() {
            self.write(&entry);
            remove_expired();
        }
        Ok(entry)
    }

    /// The cached entry, if it is usable.
    pub fn get(&self, rejected: Option<&str>) -> Option<RoleKeys> {
        let entry = read_entry(&self.path()?)?;
        let keys = &entry.credentials;
        let parts = [keys.access_key_id(), keys.secret_access_key(), keys.session_token()?];
        let is_intact = parts.iter().all(|part| part.bytes().all(|byte| byte.is_ascii_graphic()));
        let is_fresh = keys.expiry()? > SystemTime::now() + self.min_lifetime;
        let is_rejected = Some(keys.access_key_id()) == rejected;
        if is_intact && is_fresh && !is_rejected { Some(entry) } else { None }
    }

    /// The session name of the cached entry, even if that has expired.
    pub fn session_name(&self) -> Option<SessionName> {
        Some(read_entry(&self.path()?)?.session_name())
    }

    fn path(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.json", self.name)))
    }

    fn write(&self, RoleKeys { credentials, user }: &RoleKeys) {
        let Some(path) = self.path() else { return };
        let Some(credentials) = JsonKeys::new(credentials) else { return };
        let file =
            CacheFile { credentials, assumed_role_user: user.clone(), provider_type: self.provider_type };
        if let Err(error) =
            os::write_atomically(&path, json!(file).to_string().as_bytes(), os::Access::Private)
        {
            debug!("can't cache credentials in {}: {error}", path.display());
        }
    }
}

/// The AWS CLI's key for an SSO role.
pub fn sso_key(portal: &Portal, SsoRole { account_id, name }: &SsoRole) -> Value {
    match &portal.session {
        Some(session) => json!({ "accountId": account_id, "roleName": name, "sessionName": session }),
        None => json!({ "accountId": account_id, "roleName": name, "startUrl": portal.start_url }),
    }
}

/// Removes any entry with a key that AWS has turned down, which would otherwise fail every run until it expired.
pub fn evict(access_key: &str) {
    remove_where(|_, entry| entry.credentials.access_key_id() == access_key);
}

/// Removes the entries of SSO roles, whichever program has written them.
pub fn evict_sso_roles() {
    remove_where(|path, _| is_of_sso_role(path));
}

fn is_of_sso_role(path: &Path) -> bool {
    let content = std::fs::read(path).unwrap_or_default();
    serde_json::from_slice::<Value>(&content).is_ok_and(|file| file["ProviderType"] == SSO)
}

/// Removes what has long expired, since every new set of source keys makes new files.
fn remove_expired() {
    let is_long_past = |time: SystemTime| time.elapsed().is_ok_and(|age| age > KEEP_EXPIRED_FOR);
    remove_where(|_, entry| entry.credentials.expiry().is_some_and(is_long_past));
    Lock::remove_unused();
}

fn remove_where(is_unwanted: impl Fn(&Path, &RoleKeys) -> bool) {
    for path in cache_files() {
        if read_entry(&path).is_some_and(|entry| is_unwanted(&path, &entry)) {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// The files in both caches.
fn cache_files() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in [shared_folder(), private_folder()].into_iter().flatten() {
        let Ok(files) = std::fs::read_dir(folder) else { continue };
        paths.extend(files.flatten().map(|file| file.path()));
    }
    paths
}

fn read_entry(path: &Path) -> Option<RoleKeys> {
    let file: CacheFile = serde_json::from_slice(&os::read_file(path).ok()?).ok()?;
    if !file.credentials.are_complete() {
        return None;
    }
    let credentials = file.credentials.into_credentials()?;
    Some(RoleKeys { credentials, user: file.assumed_role_user })
}

fn min_lifetime(role: &Role) -> Duration {
    role.duration.map_or(MIN_LIFETIME, |duration| MIN_LIFETIME.min(duration / 2))
}

fn shared_folder() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".aws/cli/cache"))
}

fn private_folder() -> Option<PathBuf> {
    Some(os::Folder::Cache.ours()?.join("roles"))
}
