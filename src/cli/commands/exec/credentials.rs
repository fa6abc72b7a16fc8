//! `--export-credentials`: the variables that give a command our keys.

use std::process::Command;

use anyhow::Result;

use crate::aws::Aws;

pub async fn export(aws: &Aws, command: &mut Command) -> Result<()> {
    let credentials = aws.checked_credentials().await?;
    let expiry = credentials.expiry().map(|at| humantime::format_rfc3339_seconds(at).to_string());
    for (name, value) in [
        ("AWS_ACCESS_KEY_ID", Some(credentials.access_key_id())),
        ("AWS_SECRET_ACCESS_KEY", Some(credentials.secret_access_key())),
        ("AWS_SESSION_TOKEN", credentials.session_token()),
        ("AWS_CREDENTIAL_EXPIRATION", expiry.as_deref()),
        ("AWS_REGION", aws.region().ok()),
        ("AWS_DEFAULT_REGION", aws.region().ok()),
        // Some tools would prefer these, and so act as someone else.
        ("AWS_SECURITY_TOKEN", None),
        ("AWS_PROFILE", None),
        ("AWS_DEFAULT_PROFILE", None),
    ] {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(())
}
