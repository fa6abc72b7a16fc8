//! A login's tokens, in the cache that the AWS CLI and SDKs share.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{debug, warn};

use super::errors::expired;
use super::oidc::{ClientRegistration, IssuedTokens};
use super::{Portal, Sso};
use crate::aws::call::Repeat;
use crate::aws::lock::Lock;
use crate::aws::reserved_file::ReservedFile;
use crate::aws::threads::uninterrupted;
use crate::aws::timestamp::{format_time, parse_time};
use crate::aws::{Secret, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

/// How long before its expiry a token is refreshed, as in the CLI.
const REFRESH_AHEAD: Duration = Duration::from_secs(15 * 60);

/// A file of the cache.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CachedLogin {
    start_url: Option<String>,
    region: Option<String>,
    access_token: Secret,
    expires_at: String,
    #[serde(flatten)]
    client: Option<ClientRegistration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<Secret>,
}

/// A login that is gone from the cache, and that its portal may still accept.
pub struct RemovedLogin {
    token: CachedLogin,
    /// The portal's region, if it is known.
    region: Option<String>,
}

impl Sso {
    /// The cached access token, which is first refreshed if it is near its expiry.
    pub(super) async fn access_token(&self) -> Result<Secret, Failure> {
        let path = self.portal.token_path()?;
        let token = CachedLogin::read(&path)?;
        if token.lasts(REFRESH_AHEAD) {
            return Ok(token.access_token);
        }
        // A refresh token works once, so whoever is second must use what the first has saved.
        let _lock = lock(&path).await;
        let token = CachedLogin::read(&path)?;
        if token.lasts(REFRESH_AHEAD) {
            return Ok(token.access_token);
        }
        match uninterrupted(self.refresh(&token, &path)).await {
            Ok(fresh) => Ok(fresh.access_token),
            // The token may have minutes left, or the AWS CLI, which takes no lock, may have refreshed it.
            Err(failure) => {
                debug!("can't refresh the login: {failure}");
                let latest = CachedLogin::read(&path)?;
                if latest.lasts(Duration::ZERO) { Ok(latest.access_token) } else { Err(failure) }
            }
        }
    }

    /// Replaces the cached login with a new one.
    pub(super) async fn save(&self, client: ClientRegistration, issued: IssuedTokens) -> Result<(), Failure> {
        let path = self.portal.token_path()?;
        let _lock = lock(&path).await;
        CachedLogin::new(&self.portal, client, issued).write(ReservedFile::for_login(&path)?)
    }

    /// Checks that a login could be saved, before the user is put to the trouble of making one.
    pub(super) fn check_room(&self) -> Result<(), Failure> {
        ReservedFile::for_login(&self.portal.token_path()?)?;
        Ok(())
    }

    /// Whether an earlier `login --start-url` left a good login here, and stopped before it added the portal.
    pub async fn has_unfinished_set_up(&mut self) -> Result<bool, Failure> {
        let Ok(token) = CachedLogin::read(&self.portal.token_path()?) else { return Ok(false) };
        let is_new = self.portal.region_entry.is_none();
        if !is_new || !token.lasts(REFRESH_AHEAD) || token.start_url.as_ref() != Some(&self.portal.start_url)
        {
            return Ok(false);
        }
        self.follow_start_url().await?;
        Ok(token.region.as_ref() == Some(&self.portal.region))
    }

    /// Spends the refresh token, and saves the new login at `path`.
    async fn refresh(&self, old: &CachedLogin, path: &Path) -> Result<CachedLogin, Failure> {
        let client = old.client.clone().ok_or_else(expired)?;
        let refresh_token = old.refresh_token.clone().ok_or_else(expired)?;
        let file = ReservedFile::for_refresh(path)?;
        // While the old token works, going on with it is better than waiting.
        let repeat = if old.lasts(Duration::ZERO) { Repeat::Never } else { Repeat::Briefly };
        let issued = self.redeem_refresh_token(&client, &refresh_token, repeat).await?;
        let mut token = CachedLogin::new(&self.portal, client, issued);
        token.refresh_token.get_or_insert(refresh_token);
        if let Err(failure) = token.write(file) {
            warn!("{failure}; you will have to log in again");
        }
        Ok(token)
    }
}

/// Removes the login at one portal from the cache, or else every login.
pub async fn remove_logins(only: Option<&Portal>) -> Result<Vec<RemovedLogin>, Failure> {
    let paths = match only {
        Some(portal) => vec![portal.token_path()?],
        None => fs::read_dir(folder()?).into_iter().flatten().flatten().map(|file| file.path()).collect(),
    };
    let mut removed = Vec::new();
    for path in paths.iter().filter(|path| CachedLogin::read(path).is_ok()) {
        let _lock = lock(path).await;
        // Another process may have refreshed the login while this one waited for the lock.
        if let Ok(token) = CachedLogin::read(path) {
            let region = only.map(|portal| portal.region.clone()).or(token.region.clone());
            removed.push(RemovedLogin { token, region });
        }
        fs::remove_file(path)
            .map_err(|error| Kind::Other.because(format!("can't remove {}: {error}", path.display())))?;
    }
    Ok(removed)
}

impl RemovedLogin {
    /// Tells the portal that the login is over, if its region is known. A login that has ended already is no failure.
    pub async fn revoke(self, settings: &Settings) -> Result<(), Failure> {
        let Some(region) = self.region.filter(|region| parse::region(region).is_ok()) else { return Ok(()) };
        let start_url = self.token.start_url.unwrap_or_default();
        let portal = Portal { session: None, start_url, region, scopes: Vec::new(), region_entry: None };
        match Sso::load(portal, settings).await?.revoke(&self.token.access_token).await {
            Err(Failure { kind: Kind::Credentials, .. }) => Ok(()),
            outcome => outcome,
        }
    }
}

impl CachedLogin {
    fn new(portal: &Portal, client: ClientRegistration, issued: IssuedTokens) -> Self {
        let lifetime = Duration::from_secs(issued.expires_in.into());
        Self {
            start_url: Some(portal.start_url.clone()),
            region: Some(portal.region.clone()),
            access_token: issued.access_token,
            expires_at: format_time(SystemTime::now() + lifetime),
            client: Some(client),
            refresh_token: issued.refresh_token,
        }
    }

    fn read(path: &Path) -> Result<Self, Failure> {
        let content = os::read_file(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Kind::Credentials.because("you are not logged in"),
            _ => Kind::Credentials.because(format!("can't read {}: {error}", path.display())),
        })?;
        // The parser's error is dropped, because it may quote a token.
        match serde_json::from_str::<Self>(&parse::text_file(&content)) {
            Ok(token) if token.is_intact() => Ok(token),
            _ => Err(Kind::Credentials.because(format!("the login in {} is damaged", path.display()))),
        }
    }

    fn is_intact(&self) -> bool {
        parse_time(&self.expires_at).is_some() && parse::word(self.access_token.expose()).is_ok()
    }

    fn write(&self, file: ReservedFile) -> Result<(), Failure> {
        file.save(json!(self).to_string().as_bytes())
    }

    fn lasts(&self, time: Duration) -> bool {
        parse_time(&self.expires_at).is_some_and(|expiry| expiry > SystemTime::now() + time)
    }
}

impl Portal {
    fn token_path(&self) -> Result<PathBuf, Failure> {
        let key = self.session.as_ref().unwrap_or(&self.start_url);
        Ok(folder()?.join(hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, key.as_bytes())) + ".json"))
    }
}

fn folder() -> Result<PathBuf, Failure> {
    os::in_home(Path::new(".aws/sso/cache"))
        .ok_or_else(|| Kind::Usage.because("there is no home folder for a login"))
}

async fn lock(token_path: &Path) -> Option<Lock> {
    Lock::take(&format!("sso-{}", token_path.file_stem()?.display())).await
}
