//! The steps that need no target, from the configuration to the API.

use std::time::Duration;

use anyhow::Result;
use humantime::format_rfc3339_seconds;

use super::checklist::{API, CONFIG, CREDENTIALS, IDENTITY, PROXY, REGION};
use crate::aws::{Aws, Settings, optional_calls};
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::Via;

/// Checks that the API of the transport can be called, and returns the identity that calls it.
pub async fn check_access(settings: Settings, via: &Via) -> Result<Aws> {
    let aws = CONFIG.require(Aws::load(settings).await)?;
    match aws.profile() {
        Some(name) => CONFIG.passed(format_args!("the profile {name}"))?,
        None => CONFIG.passed("no profile is chosen")?,
    }
    check_credentials(&aws).await?;
    let region = REGION.require(aws.region())?;
    REGION.passed(region)?;
    IDENTITY.require(aws.checked_credentials().await)?;
    check_api(&aws, via.has_sessions()).await?;

    // A tunnel doesn't need STS, but the wrong account explains many a missing target.
    match aws.caller().await {
        Ok(arn) => IDENTITY.passed(arn)?,
        Err(failure) => IDENTITY.unsure(failure.context("STS can't say"))?,
    }
    Ok(aws)
}

async fn check_credentials(aws: &Aws) -> Result<()> {
    let credentials = CREDENTIALS.require(aws.credentials().await)?;
    let source = CREDENTIALS.require(aws.credentials_source().await)?;
    match credentials.expiry() {
        Some(time) => CREDENTIALS.passed(format_args!("{source}, until {}", format_rfc3339_seconds(time))),
        None => CREDENTIALS.passed(source),
    }
}

/// Checks any proxy on the way to the API, and then the API.
async fn check_api(aws: &Aws, uses_ssm: bool) -> Result<()> {
    let service = if uses_ssm { "ssm" } else { "ec2" };
    let proxy = PROXY.require(aws.probe_proxy(service).await)?;
    PROXY.passed(proxy.as_deref().unwrap_or("none is used"))?;

    let probe = || async { if uses_ssm { aws.probe_ssm().await } else { aws.probe_ec2().await } };
    match optional_calls(retry(Duration::ZERO, probe)).await {
        // AWS checks the signature first, so a denial shows as much as an answer.
        Err(Failure { kind: Kind::Denied, .. }) => {}
        outcome => API.require(outcome)?,
    }
    let name = if uses_ssm { "Systems Manager" } else { "EC2" };
    API.passed(format_args!("{name} answers, and knows the credentials"))
}
