//! Getting credentials from their source.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;

use super::cache::{self, CacheSlot};
use super::instance::InstanceMetadata;
use super::keys::RoleKeys;
use super::renewal::RenewalProgress;
use super::roles::{Mfa, Role};
use super::session_name::PinnedName;
use super::source::{CredentialSource, RoleProfile};
use super::{console, container, process};
use crate::aws::net::Network;
use crate::aws::sso::{Portal, Sso, SsoRole};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::{os, report};

/// The context of one attempt to get credentials.
pub struct Fetcher<'a> {
    pub config: &'a SdkConfig,
    pub network: &'a Network,
    pub pinned_name: &'a PinnedName,
    /// This and the next two are those of the [`RenewalRequest`](super::RenewalRequest).
    pub rejected: Option<&'a str>,
    pub lacks_usable_keys: bool,
    pub may_prompt: bool,
    /// Whether an SSO login may be offered, which is done only once.
    pub offers_login: &'a AtomicBool,
    pub progress: &'a RenewalProgress,
}

impl Fetcher<'_> {
    pub async fn fetch(&self, source: &CredentialSource) -> Result<Credentials, Failure> {
        let fetched = self.fetch_unchecked(source).await.and_then(validate);
        fetched.map_err(|failure| match failure {
            Failure { kind: Kind::Credentials, hint: None, cause: None, .. } => {
                failure.hint(source.how_to_renew())
            }
            _ => failure,
        })
    }

    async fn fetch_unchecked(&self, source: &CredentialSource) -> Result<Credentials, Failure> {
        let in_context =
            |failure: Failure| failure.context(format_args!("can't get credentials from {source}"));

        match source {
            CredentialSource::Keys(credentials, _) => Ok(credentials.clone()),
            CredentialSource::Process { command, .. } => {
                process::run(command, self.may_prompt).await.map_err(|it| it.context(source))
            }
            CredentialSource::Sso { portal, role, .. } => {
                let fetch = async {
                    let credentials = self.fetch_sso_role(portal, role).await?;
                    Ok(RoleKeys { credentials, user: None })
                };
                self.cached(&CacheSlot::for_sso(portal, role), fetch).await.map_err(in_context)
            }
            CredentialSource::Login { session, files, .. } => {
                console::keys(session, files, self.config, self.network).await.map_err(in_context)
            }
            CredentialSource::WebIdentity(identity) => {
                let role = identity.role.with_default_name(self.pinned_name.get());
                let token = identity.token.read()?;
                let assume = role.assume_with_web_identity(self.config, &token);
                self.cached(&CacheSlot::private(&role, &[token.expose()]), assume).await
            }
            CredentialSource::Container => container::keys(self.network).await.map_err(in_context),
            CredentialSource::Instance(profile) => {
                InstanceMetadata::new(self.network, profile)?.keys(in_context).await
            }
            CredentialSource::Role { role, defined_in: Some(profile), caller } => {
                let slot = CacheSlot::for_profile_role(role, profile.mfa_serial.as_deref(), source.depth());
                self.fetch_profile_role(&slot, role, profile, caller).await
            }
            CredentialSource::Role { role, defined_in: None, caller } => {
                let caller = self.fetch_caller(caller).await?;
                let slot = CacheSlot::private(role, &[caller.access_key_id(), caller.secret_access_key()]);
                self.cached(&slot, self.assume(role, caller, None)).await
            }
        }
    }

    async fn cached(
        &self,
        slot: &CacheSlot,
        fetch: impl Future<Output = Result<RoleKeys, Failure>>,
    ) -> Result<Credentials, Failure> {
        Ok(slot.get_or_fetch(self.rejected, None, fetch).await?.credentials)
    }

    async fn fetch_sso_role(&self, portal: &Portal, role: &SsoRole) -> Result<Credentials, Failure> {
        let mut sso = Sso::new(portal.clone(), self.config, self.network);
        let mut outcome = sso.role_keys(role).await;
        let needs_login = outcome.as_ref().is_err_and(|it| it.kind == Kind::Credentials);
        let may_ask = self.may_prompt && self.lacks_usable_keys;
        if !needs_login || !may_ask || !self.offers_login.swap(false, Ordering::Relaxed) {
            return outcome;
        }
        self.progress.on_asking_user();
        // One login may serve several profiles, so whoever is second looks again before asking.
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _turn = match TURN.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                let turn = TURN.lock().await;
                outcome = sso.role_keys(role).await;
                turn
            }
        };
        match outcome {
            Err(why) if why.kind == Kind::Credentials && sso.offer_login(&why).await? => {
                sso.role_keys(role).await
            }
            outcome => outcome,
        }
    }

    /// Assumes a role. If the caller's own role may have been revoked, that leaves the cache.
    async fn assume(
        &self,
        role: &Role,
        caller: Credentials,
        mfa: Option<Mfa<'_>>,
    ) -> Result<RoleKeys, Failure> {
        let assumed = role.assume(self.config, caller.clone(), mfa).await;
        if let Err(Failure { cause: Some(Cause::ExplicitDeny), .. }) = &assumed {
            cache::evict(caller.access_key_id());
        }
        assumed
    }

    /// The keys that a role is assumed with. They own no session, so their name need not be pinned.
    async fn fetch_caller(&self, caller: &CredentialSource) -> Result<Credentials, Failure> {
        Box::pin(Fetcher { pinned_name: &PinnedName::default(), ..*self }.fetch(caller)).await
    }

    /// Gets a profile's role. The cache comes before the caller, whose login may have lapsed or need a prompt.
    async fn fetch_profile_role(
        &self,
        slot: &CacheSlot,
        role: &Role,
        profile: &RoleProfile,
        caller: &CredentialSource,
    ) -> Result<Credentials, Failure> {
        if role.session_name.is_some() {
            return self.cached(slot, self.assume_for_profile(role, profile, caller)).await;
        }
        let pinned = self.pinned_name.get();
        // A new entry takes the name of the one that it replaces, so that tunnels which keep that name can use it.
        let role = role.with_default_name(pinned.clone().or_else(|| slot.session_name()));
        let assume = self.assume_for_profile(&role, profile, caller);
        let entry = match slot.get_or_fetch(self.rejected, pinned.as_ref(), assume).await {
            // With no keys in hand and no way to log in, keys under another name are better than none.
            Err(failure) if failure.kind == Kind::Credentials && self.lacks_usable_keys => {
                slot.get(self.rejected).ok_or(failure)?
            }
            outcome => outcome?,
        };
        self.pinned_name.set(entry.session_name());
        Ok(entry.credentials)
    }

    async fn assume_for_profile(
        &self,
        role: &Role,
        profile: &RoleProfile,
        caller: &CredentialSource,
    ) -> Result<RoleKeys, Failure> {
        let caller = self.fetch_caller(caller).await?;
        let Some(serial) = &profile.mfa_serial else { return self.assume(role, caller, None).await };
        let code = self.ask_for_mfa_code(serial, &profile.name).await?;
        self.assume(role, caller, Some(Mfa { serial, code: &code })).await
    }

    /// Asks on the terminal, and never through stdin or stdout, which may be carrying a connection.
    async fn ask_for_mfa_code(&self, serial: &str, profile: &str) -> Result<String, Failure> {
        if !self.lacks_usable_keys || !self.may_prompt {
            return Err(needs_terminal(profile));
        }
        self.progress.on_asking_user();
        let Some(answer) = report::ask(format!("MFA code for {serial}: ")).await else {
            return Err(needs_terminal(profile));
        };
        // Authenticators show a space in the middle. STS would quote a malformed code, which may be a password.
        let code: String = answer.split_whitespace().collect();
        if code.len() != 6 || !code.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Kind::Credentials.because("an MFA code is six digits").hint("try again"));
        }
        Ok(code)
    }
}

fn needs_terminal(profile: &str) -> Failure {
    let name = os::quote_for_shell(profile);
    let command = format!("ssm-tunnel exec --profile {name} --export-credentials -- true");
    Kind::Credentials
        .because(format!("the profile {name} needs an MFA code, and there is no terminal to ask on"))
        .hint(format!("run `{command}` in a terminal, which caches the role"))
}

/// Checks that keys can sign a request, and have not expired.
fn validate(credentials: Credentials) -> Result<Credentials, Failure> {
    // The signer panics on keys that can't go in a header, and a pasted key often ends in a line break.
    let in_headers = [credentials.access_key_id(), credentials.session_token().unwrap_or_default()];
    if !in_headers.iter().all(|text| text.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Kind::Credentials
            .because(
                "the access key or session token contains a space, a line break or another stray character",
            )
            .hint("check how it was copied; a comment can't follow a value on its line"));
    }
    if credentials.expiry().is_some_and(|expiry| expiry <= SystemTime::now()) {
        return Err(Kind::Credentials.because("the AWS credentials have expired"));
    }
    Ok(credentials)
}
