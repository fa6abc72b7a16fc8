//! A login's tokens, in the cache that the AWS CLI and SDKs share.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_sdk_ssooidc::operation::create_token::CreateTokenOutput;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::{debug, warn};

use super::{Portal, Sso, classify, expired, required};
use crate::aws::credentials::{evict_sso_roles, format_time, parse_time};
use crate::aws::lock::Lock;
use crate::aws::reserved_file::ReservedFile;
use crate::aws::threads::uninterrupted;
use crate::aws::{Secret, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

/// How long before its expiry a token is refreshed, as in the CLI.
const REFRESH_AHEAD: Duration = Duration::from_secs(15 * 60);

/// A file of the cache.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    start_url: Option<String>,
    region: Option<String>,
    access_token: Secret,
    expires_at: String,
    #[serde(flatten)]
    client: Option<Client>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refresh_token: Option<Secret>,
}

/// The registration of a program with a portal, which a refresh must present again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    pub client_id: String,
    pub client_secret: Secret,
    pub registration_expires_at: String,
}

impl Sso {
    /// The cached access token, which is first refreshed if it is near its expiry.
    pub(super) async fn access_token(&self) -> Result<Secret, Failure> {
        let path = self.portal.token_path()?;
        let token = Token::read(&path)?;
        if token.lasts(REFRESH_AHEAD) {
            return Ok(token.access_token);
        }
        // A refresh token works once, so whoever is second must use what the first has saved.
        let _lock = lock(&path).await;
        let token = Token::read(&path)?;
        if token.lasts(REFRESH_AHEAD) {
            return Ok(token.access_token);
        }
        match uninterrupted(self.refresh(&token, &path)).await {
            Ok(fresh) => Ok(fresh.access_token),
            // The token may have minutes left, or the AWS CLI, which takes no lock, may have refreshed it.
            Err(failure) => {
                debug!("can't refresh the login: {failure}");
                let latest = Token::read(&path)?;
                latest.lasts(Duration::ZERO).then_some(latest.access_token).ok_or(failure)
            }
        }
    }

    /// Replaces the cached login with a new one.
    pub(super) async fn save(&self, client: Client, issued: CreateTokenOutput) -> Result<(), Failure> {
        let path = self.portal.token_path()?;
        let _lock = lock(&path).await;
        Token::new(&self.portal, client, issued)?.write(ReservedFile::for_login(&path)?)
    }

    /// Checks that a login could be saved, before the user is put to the trouble of making one.
    pub(super) fn check_room(&self) -> Result<(), Failure> {
        ReservedFile::for_login(&self.portal.token_path()?).map(drop)
    }

    /// Whether an earlier `login --start-url` left a good login here, and stopped before it added the portal.
    pub async fn has_unfinished_set_up(&mut self) -> Result<bool, Failure> {
        let Ok(token) = Token::read(&self.portal.token_path()?) else { return Ok(false) };
        let is_new = self.portal.region_entry.is_none();
        if !is_new || !token.lasts(REFRESH_AHEAD) || token.start_url.as_ref() != Some(&self.portal.start_url)
        {
            return Ok(false);
        }
        self.follow_start_url().await?;
        Ok(token.region.as_ref() == Some(&self.portal.region))
    }

    /// Spends the refresh token, and saves the new login at `path`.
    async fn refresh(&self, old: &Token, path: &Path) -> Result<Token, Failure> {
        let (client, refresh_token) =
            old.client.clone().zip(old.refresh_token.clone()).ok_or_else(expired)?;
        let file = ReservedFile::for_refresh(path)?;
        let call = self.create_token(&client, "refresh_token").refresh_token(refresh_token.expose());
        let mut token = Token::new(&self.portal, client, call.send().await.map_err(classify)?)?;
        token.refresh_token.get_or_insert(refresh_token);
        if let Err(failure) = token.write(file) {
            warn!("{failure}; you will have to log in again");
        }
        Ok(token)
    }
}

/// Ends the login at one portal, or else every login, and returns how many there were. The cached keys of SSO roles go
/// too. It fails if AWS could not be told, but only after all of that is removed.
pub async fn log_out(only: Option<Portal>, settings: &Settings) -> Result<usize, Failure> {
    let paths = match &only {
        Some(portal) => vec![portal.token_path()?],
        None => fs::read_dir(folder()?).into_iter().flatten().flatten().map(|file| file.path()).collect(),
    };
    let mut removed = Vec::new();
    for path in paths.iter().filter(|path| Token::read(path).is_ok()) {
        let _lock = lock(path).await;
        removed.extend(Token::read(path));
        fs::remove_file(path)
            .map_err(|error| Kind::Other.because(format!("can't remove {}: {error}", path.display())))?;
    }
    evict_sso_roles();

    let mut outcome = Ok(removed.len());
    for token in removed {
        let region = only.as_ref().map(|portal| portal.region.clone()).or(token.region);
        let Some(region) = region.filter(|region| parse::region(region).is_ok()) else { continue };
        let start_url = token.start_url.unwrap_or_default();
        let portal = Portal { session: None, start_url, region, scopes: Vec::new(), region_entry: None };
        let sso = Sso::load(portal, settings).await?;
        let call = sso.portal_client().logout().access_token(token.access_token.expose());
        if let Err(failure) = call.send().await.map_err(classify)
            && failure.kind != Kind::Credentials
        {
            outcome =
                Err(failure.context("the login is gone from this machine, but AWS may still accept it"));
        }
    }
    outcome
}

impl Token {
    fn new(portal: &Portal, client: Client, issued: CreateTokenOutput) -> Result<Self, Failure> {
        let lifetime = Duration::from_secs(issued.expires_in.try_into().unwrap_or_default());
        Ok(Self {
            start_url: Some(portal.start_url.clone()),
            region: Some(portal.region.clone()),
            access_token: required(issued.access_token)?.into(),
            expires_at: format_time(SystemTime::now() + lifetime),
            client: Some(client),
            refresh_token: issued.refresh_token.map(Secret::from),
        })
    }

    fn read(path: &Path) -> Result<Self, Failure> {
        let content = os::read_file(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Kind::Credentials.because("you are not logged in"),
            _ => Kind::Credentials.because(format!("can't read {}: {error}", path.display())),
        })?;
        // The parser's error is dropped, because it may quote a token.
        let token = serde_json::from_str::<Self>(&parse::text_file(&content)).ok();
        token
            .filter(|it| {
                parse_time(&it.expires_at).is_some() && parse::word(it.access_token.expose()).is_ok()
            })
            .ok_or_else(|| Kind::Credentials.because(format!("the login in {} is damaged", path.display())))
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
