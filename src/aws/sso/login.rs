//! The two ways to log in: an authorization code with PKCE, and a device code.

use std::time::{Duration, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use aws_sdk_ssooidc::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sdk_ssooidc::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_ssooidc::operation::create_token::builders::CreateTokenFluentBuilder;
use aws_sdk_ssooidc::operation::register_client::builders::RegisterClientFluentBuilder;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::info;
use url::Url;
use uuid::Uuid;

use super::callback::{Callback, REDIRECT_URI};
use super::token::Client;
use super::{OIDC, Sso, browser, patiently, required};
use crate::aws::credentials::format_time;
use crate::aws::sign::escape;
use crate::aws::{endpoints, errors};
use crate::base::failure::{Failure, Kind, root_cause};
use crate::base::{os, report};

pub const DEFAULT_SCOPE: &str = "sso:account:access";
const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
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
            match options.uses_device_code || self.portal.session.is_none() {
                true => self.log_in_with_device_code(&issuer, options).await,
                false => self.log_in_with_redirect(&issuer, options).await,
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
        self.log_in(LoginOptions { uses_device_code, ..LoginOptions::default() }).await.map(|()| true)
    }

    async fn log_in_with_redirect(&self, issuer: &str, options: LoginOptions) -> Result<(), Failure> {
        let callback = Callback::bind()?;
        let scopes = Some(self.portal.scopes.clone()).filter(|it| !it.is_empty());
        let scopes = scopes.unwrap_or(vec![DEFAULT_SCOPE.into()]);
        let call = self.oidc_client().register_client().issuer_url(issuer).redirect_uris(REDIRECT_URI);
        let call = call.grant_types("authorization_code").grant_types("refresh_token");
        let client = register(call.set_scopes(Some(scopes.clone()))).await?;

        let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        let query = [
            ("response_type", "code"),
            ("client_id", &client.client_id),
            ("redirect_uri", &callback.uri),
            ("state", &callback.state),
            ("code_challenge_method", "S256"),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))),
            ("scopes", &scopes.join(" ")),
        ]
        .map(|(name, value)| format!("{name}={}", escape(value)));
        let url =
            format!("{}/authorize?{}", self.oidc_endpoint().await?.trim_end_matches('/'), query.join("&"));
        let _browser = show(
            &url,
            "If your browser is on another machine, run `ssm-tunnel login --use-device-code` instead.",
            options,
        );

        let call = self
            .create_token(&client, "authorization_code")
            .redirect_uri(&callback.uri)
            .code_verifier(verifier);
        let redeem = |code: String| async {
            let call = call.code(code);
            self.save(client, send(|| call.clone().send()).await?).await
        };
        callback.receive(redeem).await
    }

    async fn log_in_with_device_code(&self, issuer: &str, options: LoginOptions) -> Result<(), Failure> {
        let scopes = Some(self.portal.scopes.clone()).filter(|it| !it.is_empty());
        let client = register(self.oidc_client().register_client().set_scopes(scopes)).await?;
        let call = self.oidc_client().start_device_authorization().start_url(issuer);
        let call = call.client_id(&client.client_id).client_secret(client.client_secret.expose());
        let started = send(|| call.clone().send()).await?;
        let check = format!("Check that it shows the code {}.", required(started.user_code)?);
        let _browser = show(&required(started.verification_uri_complete)?, &check, options);

        let poll = self.create_token(&client, DEVICE_GRANT).set_device_code(started.device_code);
        let mut interval =
            if started.interval > 0 { Duration::from_secs(started.interval as u64) } else { POLL_STEP };
        loop {
            sleep(interval).await;
            match poll.clone().send().await {
                Ok(issued) => return self.save(client, issued).await,
                Err(error) if error.code() == Some("AuthorizationPendingException") => {}
                Err(error) => match classify(error) {
                    Failure { kind: Kind::Throttled, .. } => interval += POLL_STEP,
                    failure => return Err(failure),
                },
            }
        }
    }

    pub(super) fn create_token(&self, client: &Client, grant: &str) -> CreateTokenFluentBuilder {
        let call = self.oidc_client().create_token().grant_type(grant);
        call.client_id(&client.client_id).client_secret(client.client_secret.expose())
    }

    /// The URL of the token service, whose page for logging in the SDK has no call for.
    async fn oidc_endpoint(&self) -> Result<String, Failure> {
        if let Some(url) = endpoints::configured_endpoint(&self.config, OIDC) {
            return Ok(url);
        }
        let parameters = Params::builder()
            .region(&self.portal.region)
            .set_use_fips(self.config.use_fips())
            .set_use_dual_stack(self.config.use_dual_stack())
            .build()
            .map_err(|error| Kind::Usage.because(error.to_string()))?;
        let endpoint =
            DefaultResolver::new().resolve_endpoint(&parameters).await.map(|it| it.url().to_owned());
        endpoint.map_err(|error| Kind::Usage.because(root_cause(&*error)))
    }
}

async fn register(call: RegisterClientFluentBuilder) -> Result<Client, Failure> {
    let call = call.client_name("ssm-tunnel").client_type("public");
    let registered = send(|| call.clone().send()).await?;
    let seconds = u32::try_from(registered.client_secret_expires_at).unwrap_or(u32::MAX);
    Ok(Client {
        client_id: required(registered.client_id)?,
        client_secret: required(registered.client_secret)?.into(),
        registration_expires_at: format_time(UNIX_EPOCH + Duration::from_secs(seconds.into())),
    })
}

/// Prints the page at which to log in, even under `--quiet`, and tries to open it until the result is dropped.
fn show(url: &str, advice: &str, options: LoginOptions) -> Option<AbortOnDropHandle<()>> {
    report::write_stderr(report::printable(&format!("To log in, open this page:\n\n{url}\n\n{advice}\n")));
    // The URL may be a server's, and the program that opens it would as readily run a file.
    let page = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "https" | "http"))?;
    options.opens_browser.then(|| AbortOnDropHandle::new(tokio::spawn(browser::open(page))))
}

/// Makes a call on the way to a new login, and repeats it if the token service asks us to slow down.
async fn send<T, E, Call>(call: impl Fn() -> Call) -> Result<T, Failure>
where
    Call: Future<Output = Result<T, SdkError<E>>>,
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    patiently(Duration::ZERO, async || call().await.map_err(classify)).await
}

/// Converts an error on the way to a new login.
fn classify<E: ProvideErrorMetadata + std::error::Error + 'static>(error: SdkError<E>) -> Failure {
    let failure = errors::classify("IAM Identity Center", &error);
    match error.code().unwrap_or_default().trim_end_matches("Exception") {
        "AccessDenied" => refused(errors::oauth_description(&error).as_deref().unwrap_or("access_denied")),
        "ExpiredToken" => too_late(),
        "InvalidRequest"
        | "InvalidClientMetadata"
        | "InvalidScope"
        | "InvalidRequestRegion"
        | "InvalidRedirectUri" => {
            Kind::Usage.because(failure.message).hint("check the start URL, its region and any scopes")
        }
        _ => failure,
    }
}

/// The error for a login that the user or the portal turned down, with OAuth's word for why.
pub(super) fn refused(reason: &str) -> Failure {
    Kind::Credentials.because(format!("the request was refused ({reason})")).hint("try again, and allow it")
}

fn too_late() -> Failure {
    Kind::Credentials.because("the request was not approved in time").hint("try again")
}
