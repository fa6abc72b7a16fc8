//! The two ways to log in: an authorization code with PKCE, and a device code.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::info;
use url::Url;
use uuid::Uuid;

use super::callback::{Callback, REDIRECT_URI};
use super::errors::too_late;
use super::oidc::DevicePoll;
use super::{Sso, browser};
use crate::aws::sign::escape;
use crate::base::failure::Failure;
use crate::base::{os, report};

pub const DEFAULT_SCOPE: &str = "sso:account:access";

/// The pause between polls if AWS names none, which is also what it grows by when AWS asks us to slow down.
const POLL_STEP: Duration = Duration::from_secs(5);

/// How a login is made.
#[derive(Debug, Clone, Copy)]
pub struct LoginOptions {
    pub opens_browser: bool,
    pub uses_device_code: bool,
    pub time_limit: Duration,
}

impl Default for LoginOptions {
    fn default() -> Self {
        Self { opens_browser: true, uses_device_code: false, time_limit: Duration::from_secs(10 * 60) }
    }
}

impl Sso {
    /// Has the user log in, and saves the result. The old login stays until then.
    pub async fn log_in(&mut self, options: LoginOptions) -> Result<(), Failure> {
        let _hidden = report::hide_footers();
        let log_in = async {
            let issuer = self.follow_start_url().await?;
            self.check_room()?;
            // As in the AWS CLI, a profile with no sso-session always uses the device code.
            if options.uses_device_code || self.portal.session.is_none() {
                self.log_in_with_device_code(&issuer, options).await
            } else {
                self.log_in_with_redirect(&issuer, options).await
            }
        };
        let outcome = timeout(options.time_limit, log_in).await.unwrap_or_else(|_| Err(too_late()));
        let start_url = &self.portal.start_url;
        outcome.map_err(|failure| failure.context(format_args!("can't log in to {start_url}")))?;
        self.portal.save_region().await?;
        info!("Logged in to {start_url}.");
        Ok(())
    }

    /// Asks on the terminal whether to log in, and does so. Returns false if there is no terminal, or the answer is no.
    pub(in crate::aws) async fn offer_login(&mut self, why: &Failure) -> Result<bool, Failure> {
        let question = format!("{}: {why}. Log in now? [Y/n] ", self.portal.start_url);
        if !report::confirm(question).await {
            return Ok(false);
        }
        // A browser on the user's own machine can't be redirected to this one.
        let uses_device_code = os::variable("SSH_CONNECTION").is_some();
        self.log_in(LoginOptions { uses_device_code, ..LoginOptions::default() }).await?;
        Ok(true)
    }

    async fn log_in_with_redirect(&self, issuer: &str, options: LoginOptions) -> Result<(), Failure> {
        let callback = Callback::bind()?;
        let mut scopes = self.portal.scopes.clone();
        if scopes.is_empty() {
            scopes.push(DEFAULT_SCOPE.into());
        }
        let registration = json!({
            "issuerUrl": issuer,
            "redirectUris": [REDIRECT_URI],
            "grantTypes": ["authorization_code", "refresh_token"],
            "scopes": scopes,
        });
        let client = self.register_client(registration).await?;

        let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        let query = [
            ("response_type", "code"),
            ("client_id", &client.client_id),
            ("redirect_uri", &callback.uri),
            ("state", &callback.state),
            ("code_challenge_method", "S256"),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
            ("scopes", &scopes.join(" ")),
        ]
        .map(|(name, value)| format!("{name}={}", escape(value)));
        let url = self.oidc_url(&format!("/authorize?{}", query.join("&"))).await?;
        let _browser = show(
            &url,
            "If your browser is on another machine, run `ssm-tunnel login --use-device-code` instead.",
            options,
        );

        let redirect_uri = callback.uri.clone();
        let redeem = |code: String| async move {
            let issued = self.redeem_code(&client, &code, &redirect_uri, &verifier).await?;
            self.save(client, issued).await
        };
        callback.receive(redeem).await
    }

    async fn log_in_with_device_code(&self, issuer: &str, options: LoginOptions) -> Result<(), Failure> {
        let mut registration = json!({});
        if !self.portal.scopes.is_empty() {
            registration["scopes"] = json!(self.portal.scopes);
        }
        let client = self.register_client(registration).await?;
        let device = self.start_device_authorization(&client, issuer).await?;
        let check = format!("Check that it shows the code {}.", device.user_code);
        let _browser = show(&device.verification_uri_complete, &check, options);

        let mut interval = match device.interval {
            Some(seconds @ 1..) => Duration::from_secs(seconds.into()),
            _ => POLL_STEP,
        };
        loop {
            sleep(interval).await;
            match self.poll_device(&client, &device).await? {
                DevicePoll::Allowed(issued) => return self.save(client, issued).await,
                DevicePoll::Pending => {}
                DevicePoll::SlowDown => interval += POLL_STEP,
            }
        }
    }
}

/// Prints the page at which to log in, even under `--quiet`, and tries to open it until the result is dropped.
fn show(url: &str, advice: &str, options: LoginOptions) -> Option<AbortOnDropHandle<()>> {
    report::write_stderr(report::printable(&format!("To log in, open this page:\n\n{url}\n\n{advice}\n")));
    // The URL may be a server's, and the program that opens it would as readily run a file.
    let page = Url::parse(url).ok()?;
    if !options.opens_browser || !matches!(page.scheme(), "https" | "http") {
        return None;
    }
    Some(AbortOnDropHandle::new(tokio::spawn(browser::open(page))))
}
