//! Where each service is.

use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};

use super::{Aws, variable};
use crate::failure::{Failure, Kind, root_cause};

impl Aws {
    /// The override for one service alone: `AWS_ENDPOINT_URL_<ID>`, or its entry in the profile's `services`.
    /// `id` is in lower case, with underscores.
    pub(super) fn service_override(&self, id: &str) -> Option<String> {
        let is_true = |text: &str| text.eq_ignore_ascii_case("true");
        let is_ignored = match variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS") {
            Some(text) => is_true(&text),
            None => {
                self.inner.profile.get("ignore_configured_endpoint_urls").ok().flatten().is_some_and(is_true)
            }
        };
        let in_profile = || Some(self.inner.services.as_ref()?.nested(id, "endpoint_url")?.to_owned());
        variable(&format!("AWS_ENDPOINT_URL_{}", id.to_uppercase()))
            .or_else(in_profile)
            .filter(|_| !is_ignored)
    }

    /// For a service that we call without its SDK, named as in its host.
    pub(super) async fn endpoint(&self, service: &str) -> Result<String, Failure> {
        let general = || self.inner.config.endpoint_url().map(str::to_owned);
        if let Some(url) = self.service_override(&service.replace('-', "_")).or_else(general) {
            return Ok(url);
        }
        // Every service's host is built like STS's, from which the SDK knows each partition's domain.
        let sts = self.public_sts_endpoint(self.region()?).await?;
        Ok(match (service, sts.strip_prefix("https://sts-fips.")) {
            ("eks", Some(rest)) if rest.ends_with(".amazonaws.com") => format!("https://fips.eks.{rest}"),
            _ => sts.replacen("https://sts", &format!("https://{service}"), 1),
        })
    }

    /// With FIPS and dual-stack as configured, and no override.
    pub(super) async fn public_sts_endpoint(&self, region: &str) -> Result<String, Failure> {
        let unknown =
            |why: String| Kind::Usage.because(format!("there is no such endpoint in {region}: {why}"));
        let parameters = Params::builder()
            .region(region)
            .use_fips(self.inner.config.use_fips().unwrap_or_default())
            .use_dual_stack(self.inner.config.use_dual_stack().unwrap_or_default())
            .build()
            .map_err(|error| unknown(error.to_string()))?;
        let endpoint =
            DefaultResolver::new().resolve_endpoint(&parameters).await.map(|it| it.url().to_owned());
        endpoint.map_err(|error| unknown(root_cause(&*error)))
    }
}
