//! The provider block. It uses the AWS provider's names, so that its settings can be copied across.

use std::path::PathBuf;

use super::accounts::{ALLOWED, FORBIDDEN};
use super::config::{Config, Problem};
use super::schema::SetBy::Optional;
use super::schema::{Attribute, Block, Type};
use crate::aws::{Keys, Role, SessionOptions, Settings, WebIdentity, WebToken};
use crate::base::os::{expand_path, variable};
use crate::base::parse;

const ROLE_ARN: Attribute = Optional.of(Type::String, "role_arn", "The role to assume.");
const SESSION_NAME: Attribute = Optional.of(Type::String, "session_name", "The name of the role's session.");
const DURATION: Attribute =
    Optional.of(Type::String, "duration", "How long each set of keys lasts, such as 1h.");
const POLICY: Attribute =
    Optional.of(Type::String, "policy", "A policy in JSON that narrows the session's permissions.");
const POLICY_ARNS: Attribute =
    Optional.of(Type::StringSet, "policy_arns", "Managed policies that narrow the session's permissions.");

pub const SCHEMA: Block = Block {
    description: "Tunnels and tokens that last as long as the run. What is not set here comes from the environment.",
    attributes: &[
        Optional.of(Type::String, "region", "The AWS region."),
        Optional.of(Type::String, "profile", "The AWS profile."),
        Optional.of(Type::String, "access_key", "An access key id."),
        Optional.of(Type::String, "secret_key", "Its secret key.").sensitive(),
        Optional.of(Type::String, "token", "Its session token, for temporary keys.").sensitive(),
        Optional.of(Type::Strings, "shared_config_files", "Read in place of ~/.aws/config."),
        Optional.of(Type::Strings, "shared_credentials_files", "Read in place of ~/.aws/credentials."),
        Optional.of(Type::StringSet, ALLOWED, "The only accounts to act in."),
        Optional.of(Type::StringSet, FORBIDDEN, "Accounts never to act in."),
        Optional.of(Type::String, "sts_region", "The region for STS, in place of region."),
        Optional.of(Type::Bool, "use_fips_endpoint", "Whether to use FIPS endpoints."),
        Optional.of(Type::String, "custom_ca_bundle", "A file of the only PEM certificates to trust."),
    ],
    blocks: &[("assume_role", ASSUME_ROLE), ("assume_role_with_web_identity", WEB_IDENTITY)],
};

pub const ASSUME_ROLE: Block = Block {
    description: "A role to assume. Several form a chain, in order.",
    attributes: &[
        ROLE_ARN,
        SESSION_NAME,
        DURATION,
        Optional.of(Type::String, "external_id", "The external id."),
        Optional.of(Type::String, "source_identity", "Who is behind the session, for AWS's audit log."),
        Optional.of(Type::StringMap, "tags", "The session's tags."),
        Optional.of(Type::StringSet, "transitive_tag_keys", "The tags that pass on to later roles."),
        POLICY,
        POLICY_ARNS,
    ],
    blocks: &[],
};

const WEB_IDENTITY: Block = Block {
    description: "A role to assume with an OpenID Connect token, before any assume_role.",
    attributes: &[
        ROLE_ARN,
        SESSION_NAME,
        DURATION,
        POLICY,
        POLICY_ARNS,
        Optional.of(Type::String, "web_identity_token", "The token.").sensitive(),
        Optional.of(Type::String, "web_identity_token_file", "A file that holds the token."),
    ],
    blocks: &[],
};

pub fn read(config: &Config) -> Result<Settings, Problem> {
    let sts_region = config.parse("sts_region", parse::region)?;
    let mut roles = Vec::new();
    for block in config.blocks("assume_role")? {
        roles.extend(role(&block, None, sts_region.as_deref())?);
    }
    Ok(Settings {
        region: config.parse("region", parse::region)?,
        profile: config.text("profile")?,
        keys: keys(config)?,
        config_files: paths(config, "shared_config_files")?,
        credentials_files: paths(config, "shared_credentials_files")?,
        web_identity: web_identity(config, sts_region.as_deref())?,
        roles,
        ca_bundle: config.text("custom_ca_bundle")?.map(|path| expand_path(&path).into()),
        uses_fips: config.parse("use_fips_endpoint", parse::boolean)?.unwrap_or_default(),
        sts_region,
        ..Settings::default()
    })
}

fn paths(config: &Config, name: &str) -> Result<Vec<PathBuf>, Problem> {
    let written: Vec<_> = config.texts(name)?;
    Ok(written.iter().map(|path| expand_path(path)).collect())
}

fn keys(config: &Config) -> Result<Option<Keys>, Problem> {
    match (config.text("access_key")?, config.text("secret_key")?, config.text("token")?) {
        (Some(id), Some(secret), token) => Ok(Some(Keys {
            access_key_id: id,
            secret_access_key: secret.into(),
            session_token: token.map(Into::into),
            expiration: None,
        })),
        (None, None, None) => Ok(None),
        (None, ..) => Err(config.invalid("access_key", "it is required with secret_key or token")),
        (_, None, _) => Err(config.invalid("secret_key", "it is required with access_key")),
    }
}

/// Reads a role. A block with an empty `role_arn` has none, which modules use to make a role optional.
fn role(
    block: &Config,
    default_arn: Option<String>,
    sts_region: Option<&str>,
) -> Result<Option<Role>, Problem> {
    let external_id = block.text("external_id")?;
    let session_name = block.text("session_name")?;
    let duration = block.parse("duration", parse::duration)?;
    let options = SessionOptions {
        source_identity: block.text("source_identity")?,
        tags: block.text_map("tags")?,
        transitive_tag_keys: block.texts("transitive_tag_keys")?,
        policy: block.parse("policy", policy)?,
        policy_arns: block.texts("policy_arns")?,
    };
    let Some(arn) = block.text("role_arn")?.or(default_arn) else { return Ok(None) };
    let sts_region = sts_region.map(str::to_owned);
    Ok(Some(Role { arn, external_id, session_name, duration, options, sts_region }))
}

fn policy(text: &str) -> Result<String, String> {
    serde_json::from_str::<serde::de::IgnoredAny>(text)
        .map_err(|error| format!("it is not JSON: {error}"))?;
    Ok(text.to_owned())
}

fn web_identity(config: &Config, sts_region: Option<&str>) -> Result<Option<WebIdentity>, Problem> {
    let block = match &config.blocks("assume_role_with_web_identity")?[..] {
        [] => return Ok(None),
        [block] => block.clone(),
        _ => return Err(config.invalid("assume_role_with_web_identity", "there can be only one")),
    };
    let token = web_token(&block)?;
    let role = role(&block, variable("AWS_ROLE_ARN"), sts_region)?
        .ok_or_else(|| block.invalid("role_arn", "it is required"))?;
    Ok(Some(WebIdentity { role, token }))
}

fn web_token(block: &Config) -> Result<WebToken, Problem> {
    let token = block.text("web_identity_token")?;
    let file = block.text("web_identity_token_file")?;
    if let Some(token) = token {
        if file.is_some() {
            return Err(block.invalid("web_identity_token", "set this or its file, not both"));
        }
        return Ok(WebToken::Given(token.into()));
    }
    match file.or_else(|| variable("AWS_WEB_IDENTITY_TOKEN_FILE")) {
        Some(file) => Ok(WebToken::File(expand_path(&file))),
        None => Err(block.invalid("web_identity_token", "this or web_identity_token_file is required")),
    }
}
