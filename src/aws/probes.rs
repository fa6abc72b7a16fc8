//! Calls that only check something: the way to a service, or who the caller is.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::call::Repeat;
use super::{Aws, optional_calls};
use crate::base::failure::{Failure, Kind};

/// The smallest page that Systems Manager gives.
const MIN_PAGE_SIZE: i32 = 5;
/// How long STS, which needs no permission, has to answer before another service is asked too.
const STS_HEAD_START: Duration = Duration::from_secs(1);

impl Aws {
    /// Tries the proxy on the way to `service`, if there is one, and returns its address.
    pub async fn probe_proxy(&self, service: &str) -> Result<Option<String>, Failure> {
        let url = match &self.inner.settings.endpoint_url {
            Some(url) if service == "ssm" => url.clone(),
            _ => self.endpoint(service).await?,
        };
        self.inner.network.probe_proxy(&url).await
    }

    /// Makes one cheap call to Systems Manager, which changes nothing.
    pub async fn probe_ssm(&self) -> Result<(), Failure> {
        self.page_of_nodes(MIN_PAGE_SIZE, None, None, Repeat::Never).await?;
        Ok(())
    }

    /// Makes one cheap call to EC2. A filter that matches nothing is no error.
    pub async fn probe_ec2(&self) -> Result<(), Failure> {
        self.instances("instance-id", &["i-00000000000000000"], Repeat::Never).await?;
        Ok(())
    }

    /// The caller's ARN, which takes no permission to ask for.
    pub async fn caller(&self) -> Result<String, Failure> {
        Ok(self.caller_identity(Repeat::Never).await?.arn)
    }

    /// Checks that AWS can be reached, and doesn't turn the credentials down. Only it knows when those from a file or
    /// the environment expire. A private network may have no way to STS, and then the service's own `probe` decides.
    pub async fn check_credentials<Probe>(&self, probe: impl Fn() -> Probe) -> Result<(), Failure>
    where
        Probe: Future<Output = Result<(), Failure>>,
    {
        self.check_for_refusal().await?;
        self.checked_credentials().await?;
        let sts_has_failed = Notify::new();
        let ask_sts = async {
            match self.caller().await {
                Ok(_) => Ok(()),
                Err(failure) if failure.kind == Kind::Credentials => Err(failure),
                Err(_) => {
                    sts_has_failed.notify_one();
                    std::future::pending().await
                }
            }
        };
        let ask_service = async {
            let _ = timeout(STS_HEAD_START, sts_has_failed.notified()).await;
            match probe().await {
                // AWS checks the signature first, so these show as much as an answer.
                Err(Failure { kind: Kind::Denied | Kind::Throttled, .. }) => Ok(()),
                outcome => outcome,
            }
        };
        tokio::select! {
            outcome = optional_calls(ask_sts) => outcome,
            outcome = optional_calls(ask_service) => outcome,
        }
    }

    /// Checks that the source of the credentials doesn't hang. A renewal that is under way has until `deadline`.
    pub async fn check_credentials_source(&self, deadline: Instant) -> Result<(), Failure> {
        self.inner.credentials.check_source(deadline).await
    }

    /// Explains a call that has run out of time, which may still be waiting for its credentials.
    pub fn no_answer(&self) -> Failure {
        let hold_up = self.inner.credentials.hold_up();
        hold_up.unwrap_or_else(|| Kind::Unreachable.because("AWS did not answer in time"))
    }

    /// Fails if the only keys to be had are those that a needed call was refused for.
    async fn check_for_refusal(&self) -> Result<(), Failure> {
        let provider = &self.inner.credentials;
        let keys = self.credentials().await?;
        if provider.refusal_of(&keys).is_none() {
            return Ok(());
        }
        provider.mark_rejected(&keys).await;
        match provider.refusal_of(&self.credentials().await?) {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }

    /// Asks STS for the caller's user or role, without a role's session name, and adds the region.
    pub async fn principal(&self) -> Result<String, Failure> {
        let arn = self.caller().await?;
        let principal = match arn.rsplit_once('/') {
            Some((role, _)) if arn.contains(":assumed-role/") => role,
            _ => &arn,
        };
        Ok(format!("{principal} in {}", self.region()?))
    }
}
