//! Where each service is.

use aws_config::SdkConfig;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_types::service_config::ServiceConfigKey;

use super::Aws;
use crate::base::failure::{Failure, Kind, root_cause};
use crate::base::os::variable;

impl Aws {
    /// The override for one service alone: `AWS_ENDPOINT_URL_<ID>`, or its entry in the profile's `services`.
    /// `id` is in lower case, with underscores.
    pub(super) fn service_override(&self, id: &str) -> Option<String> {
        if self.ignores_overrides() {
            return None;
        }
        service_variable(id).or(self.in_services(id))
    }

    /// The override that applies to a service. Variables come before files, and then its own before the general.
    pub(super) fn any_override(&self, id: &str) -> Option<String> {
        let general = self.inner.config.endpoint_url().map(str::to_owned);
        if self.ignores_overrides() {
            return general;
        }
        service_variable(id).or(variable("AWS_ENDPOINT_URL")).or(self.in_services(id)).or(general)
    }

    fn in_services(&self, id: &str) -> Option<String> {
        Some(self.inner.services.as_ref()?.nested(id, "endpoint_url")?.to_owned())
    }

    fn ignores_overrides(&self) -> bool {
        let in_profile = self.inner.profile.get("ignore_configured_endpoint_urls").unwrap_or_default();
        let in_environment = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
        in_environment.as_deref().or(in_profile).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// The URL of a service that we call without its SDK, named as in its host.
    pub(super) async fn endpoint(&self, service: &str) -> Result<String, Failure> {
        if let Some(url) = self.any_override(&service.replace('-', "_")) {
            return Ok(url);
        }
        public_endpoint(&self.inner.config, service, self.region_of(service)?).await
    }

    pub(super) fn uses_fips(&self) -> bool {
        self.inner.config.use_fips().unwrap_or_default()
    }
}

/// The URL of a service that is named as in its host, with FIPS and dual-stack as configured, and no override.
pub(super) async fn public_endpoint(
    config: &SdkConfig,
    service: &str,
    region: &str,
) -> Result<String, Failure> {
    let uses_fips = config.use_fips().unwrap_or_default();
    if service == "sts" {
        return resolve_sts(config, region, uses_fips).await;
    }
    // The SDK knows each partition's domain, which follows the region in STS's host when FIPS is off.
    let sts = resolve_sts(config, region, false).await?;
    let domain = sts.trim_start_matches("https://sts.").trim_start_matches(&format!("{region}."));
    let name = if uses_fips { fips_name(service, region, domain) } else { service.to_owned() };
    Ok(format!("https://{name}.{region}.{domain}"))
}

async fn resolve_sts(config: &SdkConfig, region: &str, uses_fips: bool) -> Result<String, Failure> {
    let unknown = |why: String| Kind::Usage.because(format!("there is no such endpoint in {region}: {why}"));
    let parameters = Params::builder()
        .region(region)
        .use_fips(uses_fips)
        .use_dual_stack(config.use_dual_stack().unwrap_or_default())
        .build()
        .map_err(|error| unknown(error.to_string()))?;
    match DefaultResolver::new().resolve_endpoint(&parameters).await {
        Ok(endpoint) => Ok(endpoint.url().to_owned()),
        Err(error) => Err(unknown(root_cause(&*error))),
    }
}

/// Turns off FIPS and dual-stack if the service has an endpoint set, as the AWS CLI does. The SDK refuses both at once.
pub(super) fn prefer_endpoint_override(config: SdkConfig, id: &str) -> SdkConfig {
    if configured_endpoint(&config, id).is_none() {
        return config;
    }
    config.into_builder().use_fips(false).use_dual_stack(false).build()
}

/// The endpoint that is set for the service that the SDK calls `id`, by itself or with all the others.
pub(super) fn configured_endpoint(config: &SdkConfig, id: &str) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
    if let Ok(key) = key.build()
        && let Some(services) = config.service_config()
        && let Some(url) = services.load_config(key)
    {
        return Some(url);
    }
    config.endpoint_url().map(str::to_owned)
}

/// The labels before the region in a service's FIPS host, by the AWS CLI's endpoint rules.
fn fips_name(service: &str, region: &str, domain: &str) -> String {
    match (service, domain) {
        ("ec2" | "eks" | "oidc" | "portal.sso" | "rds" | "ssm", "amazonaws.com")
            if region.starts_with("us-gov-") =>
        {
            service.to_owned()
        }
        ("eks", "amazonaws.com") => "fips.eks".to_owned(),
        _ => format!("{service}-fips"),
    }
}

fn service_variable(id: &str) -> Option<String> {
    variable(&format!("AWS_ENDPOINT_URL_{}", id.to_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hosts are those in the tests of each service's own SDK.
    #[tokio::test]
    async fn a_host_follows_the_partition_fips_and_dual_stack() {
        for (service, region, uses_fips, is_dual_stack, host) in [
            ("kms", "us-east-1", false, false, "kms.us-east-1.amazonaws.com"),
            ("kms", "us-gov-west-1", true, false, "kms-fips.us-gov-west-1.amazonaws.com"),
            ("kms", "cn-north-1", false, true, "kms.cn-north-1.api.amazonwebservices.com.cn"),
            ("kms", "us-iso-east-1", true, false, "kms-fips.us-iso-east-1.c2s.ic.gov"),
            ("oidc", "cn-north-1", false, false, "oidc.cn-north-1.amazonaws.com.cn"),
            ("oidc", "us-gov-east-1", true, false, "oidc.us-gov-east-1.amazonaws.com"),
            ("oidc", "us-gov-east-1", true, true, "oidc-fips.us-gov-east-1.api.aws"),
            ("portal.sso", "us-east-1", true, false, "portal.sso-fips.us-east-1.amazonaws.com"),
            ("portal.sso", "us-gov-east-1", true, false, "portal.sso.us-gov-east-1.amazonaws.com"),
            ("portal.sso", "us-east-1", false, true, "portal.sso.us-east-1.api.aws"),
        ] {
            let config = SdkConfig::builder().use_fips(uses_fips).use_dual_stack(is_dual_stack).build();
            assert_eq!(public_endpoint(&config, service, region).await.unwrap(), format!("https://{host}"));
        }
    }
}
