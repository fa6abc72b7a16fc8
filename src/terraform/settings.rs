//! The provider block. It uses the AWS provider's names, so that its settings can be copied across.

use super::config::{Config, Problem};
use super::schema::Presence::Optional;
use super::schema::{Attribute, Block, Type};
use crate::aws::{Keys, Role, Settings, WebIdentity, WebToken};
use crate::os::{expand_home, variable};
use crate::parse;

const ROLE_ARN: Attribute = Optional.of(Type::String, "role_arn", "The role to assume.");
const SESSION_NAME: Attribute = Optional.of(Type::String, "session_name", "The name of the role's session.");
const DURATION: Attribute =
    Optional.of(Type::String, "duration", "How long each set of keys lasts, such as 1h.");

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
    ],
    blocks: &[("assume_role", ASSUME_ROLE), ("assume_role_with_web_identity", WEB_IDENTITY)],
};

const ASSUME_ROLE: Block = Block {
    description: "A role to assume. Several form a chain, in order.",
    attributes: &[
        ROLE_ARN,
        SESSION_NAME,
        DURATION,
        Optional.of(Type::String, "external_id", "The external id."),
    ],
    blocks: &[],
};

const WEB_IDENTITY: Block = Block {
    description: "A role to assume with an OpenID Connect token, before any assume_role.",
    attributes: &[
        ROLE_ARN,
        SESSION_NAME,
        DURATION,
        Optional.of(Type::String, "web_identity_token", "The token.").sensitive(),
        Optional.of(Type::String, "web_identity_token_file", "A file that holds the token."),
    ],
    blocks: &[],
};

pub fn read(config: &Config) -> Result<Settings, Problem> {
    let files = |name| Ok(config.texts(name)?.iter().map(|path| expand_home(path)).collect());
    let roles: Result<Vec<_>, _> =
        config.blocks("assume_role")?.iter().map(|block| role(block, None)).collect();
    Ok(Settings {
        region: config.parse("region", parse::region)?,
        profile: config.text("profile")?,
        keys: keys(config)?,
        config_files: files("shared_config_files")?,
        credentials_files: files("shared_credentials_files")?,
        web_identity: web_identity(config)?,
        roles: roles?.into_iter().flatten().collect(),
        ..Settings::default()
    })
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
fn role(block: &Config, default_arn: Option<String>) -> Result<Option<Role>, Problem> {
    let (external_id, session_name) = (block.text("external_id")?, block.text("session_name")?);
    let duration = block.parse("duration", parse::duration)?;
    Ok(block.text("role_arn")?.or(default_arn).map(|arn| Role { arn, external_id, session_name, duration }))
}

fn web_identity(config: &Config) -> Result<Option<WebIdentity>, Problem> {
    let block = match &config.blocks("assume_role_with_web_identity")?[..] {
        [] => return Ok(None),
        [block] => block.clone(),
        _ => return Err(config.invalid("assume_role_with_web_identity", "there can be only one")),
    };
    let token = match (block.text("web_identity_token")?, block.text("web_identity_token_file")?) {
        (Some(_), Some(_)) => {
            return Err(block.invalid("web_identity_token", "set this or its file, not both"));
        }
        (Some(token), None) => WebToken::Given(token.into()),
        (None, file) => match file.or_else(|| variable("AWS_WEB_IDENTITY_TOKEN_FILE")) {
            Some(file) => WebToken::File(expand_home(&file)),
            None => {
                return Err(
                    block.invalid("web_identity_token", "this or web_identity_token_file is required")
                );
            }
        },
    };
    let role =
        role(&block, variable("AWS_ROLE_ARN"))?.ok_or_else(|| block.invalid("role_arn", "it is required"))?;
    Ok(Some(WebIdentity { role, token }))
}
