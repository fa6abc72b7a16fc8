//! Where each service is.

use aws_config::SdkConfig;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_types::service_config::ServiceConfigKey;

use super::{Aws, variable};
use crate::base::failure::{Failure, Kind, root_cause};

impl Aws {
    /// The override for one service alone: `AWS_ENDPOINT_URL_<ID>`, or its entry in the profile's `services`.
    /// `id` is in lower case, with underscores.
    pub(super) fn service_override(&self, id: &str) -> Option<String> {
        service_variable(id).or_else(|| self.in_services(id)).filter(|_| !self.ignores_overrides())
    }

    /// The override that applies to a service. Variables come before files, and then its own before the general.
    fn any_override(&self, id: &str) -> Option<String> {
        service_variable(id)
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .or_else(|| self.in_services(id))
            .filter(|_| !self.ignores_overrides())
            .or_else(|| self.inner.config.endpoint_url().map(str::to_owned))
    }

    fn in_services(&self, id: &str) -> Option<String> {
        Some(self.inner.services.as_ref()?.nested(id, "endpoint_url")?.to_owned())
    }

    fn ignores_overrides(&self) -> bool {
        let in_profile = || Some(self.inner.profile.get("ignore_configured_endpoint_urls").ok()??.to_owned());
        variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
            .or_else(in_profile)
            .is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// The URL of a service that we call without its SDK, named as in its host.
    pub(super) async fn endpoint(&self, service: &str) -> Result<String, Failure> {
        if let Some(url) = self.any_override(&service.replace('-', "_")) {
            return Ok(url);
        }
        let region = self.region_of(service)?;
        if service == "sts" {
            return self.public_sts_endpoint(region).await;
        }
        // The SDK knows each partition's domain, which follows the region in STS's host when FIPS is off.
        let sts = self.resolve_sts(region, false).await?;
        let domain = sts.trim_start_matches("https://sts.").trim_start_matches(&format!("{region}."));
        let name = if self.uses_fips() { fips_name(service, region, domain) } else { service.to_owned() };
        Ok(format!("https://{name}.{region}.{domain}"))
    }

    /// The URL of STS, with FIPS and dual-stack as configured, and no override.
    pub(super) async fn public_sts_endpoint(&self, region: &str) -> Result<String, Failure> {
        self.resolve_sts(region, self.uses_fips()).await
    }

    pub(super) fn uses_fips(&self) -> bool {
        self.inner.config.use_fips().unwrap_or_default()
    }

    async fn resolve_sts(&self, region: &str, uses_fips: bool) -> Result<String, Failure> {
        let unknown =
            |why: String| Kind::Usage.because(format!("there is no such endpoint in {region}: {why}"));
        let parameters = Params::builder()
            .region(region)
            .use_fips(uses_fips)
            .use_dual_stack(self.inner.config.use_dual_stack().unwrap_or_default())
            .build()
            .map_err(|error| unknown(error.to_string()))?;
        let endpoint =
            DefaultResolver::new().resolve_endpoint(&parameters).await.map(|it| it.url().to_owned());
        endpoint.map_err(|error| unknown(root_cause(&*error)))
    }
}

/// Turns off FIPS and dual-stack if the service has an endpoint set, as the AWS CLI does. The SDK refuses both at once.
pub(super) fn prefer_endpoint_override(config: SdkConfig, id: &str) -> SdkConfig {
    if configured_endpoint(&config, id).is_none() {
        return config;
    }
    config.into_builder().use_fips(false).use_dual_stack(false).build()
}

/// The endpoint that is set for a service that we call through its SDK, by itself or with all the others.
pub(super) fn configured_endpoint(config: &SdkConfig, id: &str) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
    let own = || config.service_config()?.load_config(key.build().ok()?);
    own().or(config.endpoint_url().map(str::to_owned))
}

/// The labels before the region in a service's FIPS host, by the AWS CLI's endpoint rules.
fn fips_name(service: &str, region: &str, domain: &str) -> String {
    match (service, domain) {
        ("ec2" | "eks" | "rds" | "ssm", "amazonaws.com") if region.starts_with("us-gov-") => {
            service.to_owned()
        }
        ("eks", "amazonaws.com") => "fips.eks".to_owned(),
        _ => format!("{service}-fips"),
    }
}

fn service_variable(id: &str) -> Option<String> {
    variable(&format!("AWS_ENDPOINT_URL_{}", id.to_uppercase()))
}
