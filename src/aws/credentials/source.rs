//! Where credentials are to come from. Deciding that reads files and variables, and asks nobody.

use std::fmt::{self, Display};
use std::time::Duration;

use aws_credential_types::Credentials;
use aws_runtime::env_config::file::EnvConfigFiles;
use serde_json::{Value, json};

use super::cache::sso_key;
use super::container;
use super::roles::{Role, WebIdentity, WebToken};
use crate::aws::Settings;
use crate::aws::config::{ConfigFiles, MAX_CHAIN, Profile};
use crate::aws::sso::{Portal, SsoRole};
use crate::aws::timestamp::parse_time;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, variable};

/// A way to get credentials. Roles nest, to form a chain.
pub enum CredentialSource {
    Keys(Credentials, KeyOrigin),
    Process {
        profile: String,
        command: Vec<String>,
    },
    Sso {
        profile: String,
        portal: Portal,
        role: SsoRole,
    },
    Login {
        profile: String,
        session: String,
        files: EnvConfigFiles,
    },
    WebIdentity(WebIdentity),
    Container,
    /// The EC2 instance's role, which is also the fallback when nothing is configured.
    Instance(Profile),
    Role {
        role: Role,
        defined_in: Option<RoleProfile>,
        caller: Box<CredentialSource>,
    },
}

pub enum KeyOrigin {
    Environment,
    Profile(String),
    Settings,
}

/// The profile that defines a role.
pub struct RoleProfile {
    pub name: String,
    pub mfa_serial: Option<String>,
}

impl CredentialSource {
    pub fn choose(settings: &Settings, files: &ConfigFiles) -> Result<Self, Failure> {
        let mut source = match (&settings.web_identity, &settings.keys) {
            (Some(identity), _) => Self::WebIdentity(identity.clone()),
            (None, Some(keys)) => Self::Keys(keys.into(), KeyOrigin::Settings),
            (None, None) => Self::default_chain(settings, files)?,
        };
        for role in &settings.roles {
            source = Self::Role { role: role.clone(), defined_in: None, caller: Box::new(source) };
        }
        Ok(source)
    }

    /// The first source that the environment or the profile configures. `--profile` puts the environment out of play,
    /// and `AWS_PROFILE` doesn't.
    fn default_chain(settings: &Settings, files: &ConfigFiles) -> Result<Self, Failure> {
        let uses_environment = settings.profile.is_none();
        if uses_environment && let Some(keys) = Self::environment_keys()? {
            return Ok(keys);
        }
        let profile = files.chosen_profile(settings)?;
        if is_role(&profile) {
            return Self::role(files, &profile, &mut Vec::new());
        }

        Ok(match Self::in_profile(files, &profile, uses_environment)? {
            Some(source) => source,
            None if container::is_configured() => Self::Container,
            None => Self::Instance(profile),
        })
    }

    fn environment_keys() -> Result<Option<Self>, Failure> {
        let Some(id) = variable("AWS_ACCESS_KEY_ID") else { return Ok(None) };
        let secret = variable("AWS_SECRET_ACCESS_KEY").ok_or_else(|| {
            Kind::Credentials
                .because("AWS_ACCESS_KEY_ID is set without AWS_SECRET_ACCESS_KEY")
                .hint("set both or neither")
        })?;
        let token = variable("AWS_SECURITY_TOKEN").or_else(|| variable("AWS_SESSION_TOKEN"));
        let expiry = variable("AWS_CREDENTIAL_EXPIRATION").as_deref().and_then(parse_time);
        Ok(Some(Self::Keys(
            Credentials::new(id, secret, token, expiry, "the environment"),
            KeyOrigin::Environment,
        )))
    }

    /// The source that a profile offers by itself, leaving aside a role that it assumes through another.
    fn in_profile(
        files: &ConfigFiles,
        profile: &Profile,
        uses_environment: bool,
    ) -> Result<Option<Self>, Failure> {
        let name = profile.name.clone();
        let source = if let Some(identity) = web_identity(profile, uses_environment)? {
            Self::WebIdentity(identity)
        } else if profile.has("sso_account_id") || profile.has("sso_role_name") {
            Self::sso(files, profile)?
        } else if profile.has_keys_in_credentials_file {
            Self::keys(profile)?
        } else if let Some(session) = profile.get("login_session")? {
            let files = files.for_sdk(profile, &profile.lines(&["login_session"])?)?;
            Self::Login { profile: name, session: session.into(), files }
        } else if let Some(command) = profile.command("credential_process")? {
            Self::Process { profile: name, command }
        } else if profile.has("aws_access_key_id") {
            Self::keys(profile)?
        } else {
            return Ok(None);
        };
        Ok(Some(source))
    }

    fn keys(profile: &Profile) -> Result<Self, Failure> {
        for key in ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"] {
            if profile.get(key)?.is_some_and(|value| value.starts_with(['"', '\''])) {
                return Err(profile.invalid(key, "remove the quotes, which count as part of the value"));
            }
        }
        let id = profile.require("aws_access_key_id", "aws_secret_access_key")?;
        let secret = profile.require("aws_secret_access_key", "aws_access_key_id")?;
        let token =
            profile.get("aws_security_token")?.or(profile.get("aws_session_token")?).map(str::to_owned);
        Ok(Self::Keys(
            Credentials::new(id, secret, token, None, "a profile"),
            KeyOrigin::Profile(profile.name.clone()),
        ))
    }

    fn sso(files: &ConfigFiles, profile: &Profile) -> Result<Self, Failure> {
        let account = profile.require("sso_account_id", "sso_role_name")?;
        let role = profile.require("sso_role_name", "sso_account_id")?;
        let role = SsoRole { account_id: account.into(), name: role.into() };
        Ok(Self::Sso {
            profile: profile.name.clone(),
            portal: Portal::of_profile(files, profile, "sso_account_id")?,
            role,
        })
    }

    fn role(files: &ConfigFiles, profile: &Profile, visited: &mut Vec<String>) -> Result<Self, Failure> {
        visited.push(profile.name.clone());
        let text = |key| Ok::<_, Failure>(profile.get(key)?.map(str::to_owned));
        // The CLI passes over what is not a number, such as one with a comment after it.
        let seconds = profile.get("duration_seconds")?.and_then(|text| text.parse().ok());
        let role = Role {
            external_id: text("external_id")?,
            session_name: text("role_session_name")?,
            duration: seconds.map(Duration::from_secs),
            ..Role::new(profile.require("role_arn", "role_arn")?.into())
        };
        let caller = match (profile.get("source_profile")?, profile.get("credential_source")?) {
            (Some(name), None) => Self::source_profile(files, profile, name, visited)?,
            (None, Some(name)) => Self::named_source(profile, name)?,
            _ => {
                return Err(
                    profile.invalid("role_arn", "it needs one of source_profile and credential_source")
                );
            }
        };
        let defined_in = Some(RoleProfile { name: profile.name.clone(), mfa_serial: text("mfa_serial")? });
        Ok(Self::Role { role, defined_in, caller: Box::new(caller) })
    }

    /// The source that a profile's `credential_source` names.
    fn named_source(profile: &Profile, name: &str) -> Result<Self, Failure> {
        let invalid = |why| profile.invalid("credential_source", why);
        match name.to_lowercase().as_str() {
            "environment" => Self::environment_keys()?.ok_or_else(|| invalid("AWS_ACCESS_KEY_ID is not set")),
            "ecscontainer" => Ok(Self::Container),
            "ec2instancemetadata" => Ok(Self::Instance(profile.clone())),
            _ => Err(invalid("expected Environment, EcsContainer or Ec2InstanceMetadata")),
        }
    }

    /// The source that `source_profile` names. Its own keys come before its role, which lets a profile be its own
    /// source.
    fn source_profile(
        files: &ConfigFiles,
        user: &Profile,
        name: &str,
        visited: &mut Vec<String>,
    ) -> Result<Self, Failure> {
        let invalid = |why: &str| user.invalid("source_profile", format_args!("the profile {name:?} {why}"));
        let profile = files.profile(name)?.ok_or_else(|| invalid("does not exist"))?;
        let has_keys = profile.has("aws_access_key_id") || profile.has("aws_secret_access_key");
        if visited.contains(&profile.name) && !(has_keys && name == user.name) {
            return Err(invalid("leads back to itself"));
        }
        if is_role(&profile) && !has_keys {
            if visited.len() == MAX_CHAIN {
                return Err(invalid(&format!("makes a chain of over {MAX_CHAIN} roles, which is the limit")));
            }
            return Self::role(files, &profile, visited);
        }
        Self::in_profile(files, &profile, false)?.ok_or_else(|| invalid("has no credentials"))
    }

    /// How many roles are assumed on the way to these credentials.
    pub fn depth(&self) -> usize {
        if let Self::Role { caller, .. } = self { caller.depth() + 1 } else { 0 }
    }

    /// The owner of these credentials, in terms that outlast a refresh. `None` if only the keys can tell: a
    /// `credential_process`, for one, may answer for any account.
    pub fn identity(&self) -> Option<Value> {
        let as_role = |role: &Role, caller| {
            role.options.added_to(json!([role.arn, role.external_id, role.session_name, caller]))
        };
        match self {
            Self::Keys(keys, _) => Some(json!(keys.access_key_id())),
            Self::Sso { portal, role, .. } => Some(sso_key(portal, role)),
            Self::Login { session, .. } => Some(json!(session)),
            Self::WebIdentity(identity) => Some(as_role(&identity.role, Value::Null)),
            Self::Role { role, caller, .. } => {
                Some(as_role(role, caller.identity().unwrap_or_else(|| json!(caller.to_string()))))
            }
            Self::Process { .. } | Self::Container | Self::Instance(_) => None,
        }
    }

    /// A hint for renewing these credentials, with the exact command where there is one.
    pub fn how_to_renew(&self) -> String {
        let run =
            |command, profile: &str| format!("run `{command} --profile {}`", os::quote_for_shell(profile));
        match self {
            Self::Role { caller, .. } => caller.how_to_renew(),
            Self::Sso { profile, .. } => run("ssm-tunnel login", profile),
            Self::Login { profile, .. } => run("aws login", profile),
            Self::Keys(_, KeyOrigin::Profile(name)) => {
                format!("renew them by writing new keys to the profile {name}")
            }
            Self::Keys(..) => format!(
                "renew {self} and start again; keys in a profile can be renewed under a running tunnel"
            ),
            _ => format!("check {self}"),
        }
    }
}

fn is_role(profile: &Profile) -> bool {
    profile.has("role_arn") && !profile.has("web_identity_token_file")
}

fn web_identity(profile: &Profile, uses_environment: bool) -> Result<Option<WebIdentity>, Failure> {
    let setting = |key| {
        if uses_environment { profile.variable_or_key(key) } else { Ok(profile.get(key)?.map(str::to_owned)) }
    };
    let Some(file) = setting("web_identity_token_file")? else { return Ok(None) };
    let arn = setting("role_arn")?.ok_or_else(|| {
        Kind::Usage.because("a web identity token needs a role").hint("set AWS_ROLE_ARN or role_arn")
    })?;
    let role = Role { session_name: setting("role_session_name")?, ..Role::new(arn) };
    Ok(Some(WebIdentity { role, token: WebToken::File(os::expand_home(&file)) }))
}

impl Display for CredentialSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keys(_, KeyOrigin::Environment) => write!(f, "the keys in the environment"),
            Self::Keys(_, KeyOrigin::Settings) => write!(f, "the keys in the provider block"),
            Self::Keys(_, KeyOrigin::Profile(profile)) => write!(f, "the keys of the profile {profile}"),
            Self::Process { profile, .. } => write!(f, "the credential_process of the profile {profile}"),
            Self::Sso { profile, .. } => write!(f, "the SSO login of the profile {profile}"),
            Self::Login { profile, .. } => write!(f, "the `aws login` of the profile {profile}"),
            Self::WebIdentity(identity) => write!(f, "the web identity token for {}", identity.role.arn),
            Self::Container => write!(f, "the container's role"),
            Self::Instance(_) => write!(f, "the instance's role"),
            Self::Role { role, caller, .. } => write!(f, "the role {}, assumed with {caller}", role.arn),
        }
    }
}
