//! Where a login is made, as AWS's config file describes it.

use http::header::LOCATION;
use http::{Request, Response};
use tracing::info;
use url::Url;

use crate::aws::Settings;
use crate::aws::config::{ConfigEntry, ConfigFiles, MAX_CHAIN, Profile};
use crate::aws::lock::Lock;
use crate::aws::net::Network;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::parse;

/// The domains under which AWS hosts portals.
const AWS_DOMAINS: [&str; 8] = [
    ".awsapps.com",
    ".awsapps.cn",
    ".app.aws",
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".amazonaws.eu",
    ".amazonwebservices.com.cn",
    ".amazonwebservices.eu",
];

/// An AWS access portal, from an `[sso-session]` or from an older profile's own keys.
#[derive(Debug, Clone)]
pub struct Portal {
    /// The name of the `[sso-session]`, if there is one.
    pub session: Option<String>,
    pub start_url: String,
    pub region: String,
    pub scopes: Vec<String>,
    /// Its `sso_region` in the config file, if it is there.
    pub(super) region_entry: Option<ConfigEntry>,
}

/// A portal as AWS knows it.
pub(super) struct Issuer {
    pub url: String,
    pub region: String,
}

impl Portal {
    /// Finds the portal of the named session, or else of the profile that `settings` choose. If they choose none and
    /// the default has none, the file's only session will do.
    pub fn find(session: Option<&str>, settings: &Settings) -> Result<Self, Failure> {
        let files = ConfigFiles::read(settings)?;
        let sessions = files.names("sso-session");
        let choices = Cause::NoSsoSession { sessions: sessions.clone() };
        let named = |name: &str| {
            let missing = || {
                Kind::Usage
                    .because(format!("there is no sso-session called {name:?}"))
                    .caused_by(choices.clone())
            };
            Self::of_session(&files.section("sso-session", name)?.ok_or_else(missing)?)
        };
        if let Some(name) = session {
            return named(name);
        }
        let chosen = files.chosen_profile(settings)?;
        match (Self::behind(&files, &chosen)?, &sessions[..]) {
            (Some(portal), _) => Ok(portal),
            (None, [only]) if settings.profile_name().is_none() => named(only),
            (None, _) => Err(Kind::Usage
                .because(format!("the profile {} doesn't use IAM Identity Center", chosen.name))
                .caused_by(choices)),
        }
    }

    /// The portal that a profile itself names. `beside` is the key that calls for one.
    pub(in crate::aws) fn of_profile(
        files: &ConfigFiles,
        profile: &Profile,
        beside: &str,
    ) -> Result<Self, Failure> {
        match files.linked_section(profile, "sso_session")? {
            Some(session) => Self::of_session(&session),
            None => Self::read(profile, beside),
        }
    }

    pub(super) fn of_session(section: &Profile) -> Result<Self, Failure> {
        let scopes = section.get("sso_registration_scopes")?.unwrap_or_default().split(',').map(str::trim);
        Ok(Self {
            session: Some(section.name.clone()),
            scopes: scopes.filter(|scope| !scope.is_empty()).map(str::to_owned).collect(),
            ..Self::read(section, "sso_region")?
        })
    }

    fn read(section: &Profile, beside: &str) -> Result<Self, Failure> {
        let start_url = section.require("sso_start_url", beside)?.to_owned();
        let region = parse::region(section.require("sso_region", "sso_start_url")?);
        let region = region.map_err(|why| section.invalid("sso_region", why))?;
        let region_entry = section.entry("sso_region").cloned();
        Ok(Self { session: None, start_url, region, scopes: Vec::new(), region_entry })
    }

    /// The portal of a profile, or of the nearest that its role is assumed through.
    fn behind(files: &ConfigFiles, profile: &Profile) -> Result<Option<Self>, Failure> {
        let mut profile = profile.clone();
        let mut roles_passed = 0;
        while !profile.has("sso_session") && !profile.has("sso_start_url") {
            if roles_passed == MAX_CHAIN {
                return Ok(None);
            }
            let Some(name) = profile.get("source_profile")? else { return Ok(None) };
            let Some(source) = files.profile(name)? else { return Ok(None) };
            profile = source;
            roles_passed += 1;
        }
        Self::of_profile(files, &profile, "sso_start_url").map(Some)
    }

    /// Corrects `sso_region` in the config file, as the AWS CLI does. A login is good only in its own region.
    pub(super) async fn save_region(&self) -> Result<(), Failure> {
        let region = &self.region;
        let Some(entry) = self.region_entry.as_ref().filter(|entry| entry.value != *region) else {
            return Ok(());
        };
        let location = &entry.location;
        let _lock = Lock::take("config").await;
        entry.replace("sso_region", region).map_err(|error| {
            Kind::Other
                .because(format!(
                    "the portal is in {region}, but sso_region in {location} can't be changed: {error}"
                ))
                .hint(format!("set it to {region} yourself; the login is saved"))
        })?;
        info!("Changed sso_region to {region} in {location}, since the portal is there.");
        Ok(())
    }

    /// Finds the portal as AWS knows it. A start URL on a company's own domain redirects to that, in any region.
    pub(super) async fn issuer(&self, network: &Network) -> Result<Issuer, Failure> {
        let unusable = |why: &str| {
            Kind::Usage.because(format!("the start URL {} {why}", self.start_url)).hint(
                "it is the address of your AWS access portal, such as https://example.awsapps.com/start",
            )
        };
        let url = Url::parse(&self.start_url).ok().filter(|url| url.scheme() == "https");
        let url = url.ok_or_else(|| unusable("is not an https URL"))?;
        if is_aws_portal(&url) {
            return Ok(Issuer { url: self.start_url.clone(), region: self.region.clone() });
        }
        let request = Request::get(url.as_str()).body("".into()).map_err(|_| unusable("is malformed"))?;
        let response = network.fetch(request).await?;
        let real = redirection(&url, &response).filter(is_aws_portal);
        let real = real.ok_or_else(|| unusable("is not AWS's, and doesn't redirect to one that is"))?;
        Ok(Issuer {
            url: real[..url::Position::AfterPath].trim_end_matches('/').to_owned(),
            region: region_in(&real).unwrap_or(self.region.clone()),
        })
    }
}

/// The URL that the `response` to a request for `url` redirects to, if it does.
fn redirection<Body>(url: &Url, response: &Response<Body>) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    url.join(location).ok()
}

/// The region in the host of a portal of AWS's, for the forms that have one.
fn region_in(url: &Url) -> Option<String> {
    let labels: Vec<_> = url.domain()?.trim_end_matches('.').split('.').collect();
    match labels[..] {
        [_, "portal", region, "app" | "api", ..] | [_, region, "portal", "amazonaws", ..] => {
            parse::region(region).ok()
        }
        _ => None,
    }
}

pub(super) fn is_aws_portal(url: &Url) -> bool {
    let host = url.domain().unwrap_or_default().trim_end_matches('.');
    url.scheme() == "https" && AWS_DOMAINS.iter().any(|domain| host.ends_with(domain))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_portals_region_is_read_from_each_form_of_host_that_has_one() {
        for (host, expected) in [
            ("ssoins-1.portal.us-west-2.app.aws", Some("us-west-2")),
            ("ssoins-1.eu-west-1.portal.amazonaws.com.", Some("eu-west-1")),
            ("ssoins-1.cn-north-1.portal.amazonaws.com.cn", Some("cn-north-1")),
            ("ssoins-1.portal.cn-north-1.app.amazonwebservices.com.cn", Some("cn-north-1")),
            ("ssoins-1.eusc-de-east-1.portal.amazonaws.eu", Some("eusc-de-east-1")),
            ("ssoins-1.portal.eusc-de-east-1.api.amazonwebservices.eu", Some("eusc-de-east-1")),
            ("example.awsapps.com", None),
            ("identitycenter.us-gov.amazonaws.com", None),
        ] {
            let url = format!("https://{host}/start").parse().unwrap();
            assert_eq!(super::region_in(&url).as_deref(), expected);
        }
    }
}
