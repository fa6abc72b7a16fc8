//! The authorities against which a database's certificate is checked.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use http::Request;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tracing::debug;

use super::is_proxy;
use crate::aws::Aws;
use crate::aws::api::fetch;
use crate::aws::call::{Repeat, send};
use crate::aws::net::{bundle_roots, roots_in};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, Access, Folder};

/// The name of the user's own bundle in our config folder.
const OWN_BUNDLE: &str = "rds-ca-bundle.pem";
const OWN_ENDPOINT_HINT: &str = "check that the host is the database's own endpoint";
/// How long a bundle that has just been fetched counts as the latest.
const FRESH_TIME: Duration = Duration::from_secs(60);

/// The authorities for one database, which are loaded on first use.
pub struct Authorities {
    aws: Aws,
    is_proxy: bool,
    /// A file that the user chose for this database alone.
    chosen: Option<PathBuf>,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    config: Arc<ClientConfig>,
    origin: Origin,
}

enum Origin {
    User(PathBuf),
    Amazon,
    Cache,
    Fetched(Instant),
}

impl Authorities {
    pub fn new(aws: &Aws, host: &str, chosen: Option<PathBuf>) -> Self {
        Self { aws: aws.clone(), is_proxy: is_proxy(host), chosen, loaded: Mutex::default() }
    }

    /// Fails if the user has supplied a file that can't be used.
    pub fn check_users(chosen: Option<PathBuf>) -> Result<(), Failure> {
        read_users(chosen).map(drop)
    }

    /// Returns the TLS configuration that checks a certificate, and its name, against them.
    pub async fn client_config(&self) -> Result<Arc<ClientConfig>, Failure> {
        let mut loaded = self.loaded.lock().await;
        let current = match loaded.take() {
            Some(current) => current,
            None => self.load().await?,
        };
        Ok(loaded.insert(current).config.clone())
    }

    /// Looks for newer authorities once `refused` has not known an issuer, since RDS adds some with each region. Returns
    /// whether there are any to try.
    pub async fn renew(&self, refused: &Arc<ClientConfig>) -> Result<bool, Failure> {
        let mut loaded = self.loaded.lock().await;
        let Some(current) = loaded.as_ref().filter(|it| Arc::ptr_eq(&it.config, refused)) else {
            return Ok(true);
        };
        match current.origin {
            Origin::User(_) | Origin::Amazon => return Ok(false),
            Origin::Fetched(at) if at.elapsed() < FRESH_TIME => return Ok(false),
            Origin::Fetched(_) | Origin::Cache => *loaded = Some(self.fetch().await?),
        }
        Ok(true)
    }

    /// Says why a certificate was refused. The user's file is read again for the next, since they may correct it.
    pub async fn explain(&self, fault: &CertificateError) -> Failure {
        if let CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } = fault {
            return Kind::Destination.because("its certificate is for another name").hint(OWN_ENDPOINT_HINT);
        }
        if !Self::may_lack_issuer(fault) {
            let invalid = Kind::Destination.because(format!("its certificate is not valid: {fault}"));
            return invalid
                .hint("check this machine's clock, and that the database's certificate has been renewed");
        }
        let unsigned = |by: &str| Kind::Destination.because(format!("its certificate is not signed by {by}"));
        let mut loaded = self.loaded.lock().await;
        match loaded.take_if(|it| matches!(it.origin, Origin::User(_))) {
            Some(Loaded { origin: Origin::User(path), .. }) => {
                unsigned(&format!("any in {}", path.display()))
                    .hint("that file takes the place of RDS's bundle, so add the issuer to it, or remove it")
            }
            _ => unsigned("an authority of RDS's").hint(OWN_ENDPOINT_HINT),
        }
    }

    /// Whether other authorities might accept a certificate that has this fault.
    pub fn may_lack_issuer(fault: &CertificateError) -> bool {
        matches!(fault, CertificateError::UnknownIssuer | CertificateError::BadSignature)
    }

    async fn load(&self) -> Result<Loaded, Failure> {
        let chosen = self.chosen.clone();
        let users = os::off_thread(move || read_users(chosen)).await?;
        if let Some((path, mut roots)) = users {
            // The file is most likely RDS's bundle, which has none of a proxy's.
            if self.is_proxy {
                roots.extend(amazons_roots().roots);
            }
            return Ok(Loaded::new(roots, Origin::User(path)));
        }
        if self.is_proxy {
            return Ok(Loaded::new(amazons_roots(), Origin::Amazon));
        }
        let cache = cache_path(&self.url()?);
        match os::off_thread(move || bundle_roots(&cache?).ok()).await {
            Some(roots) => Ok(Loaded::new(roots, Origin::Cache)),
            None => self.fetch().await,
        }
    }

    /// Fetches the bundle, and keeps it if there is anywhere to.
    async fn fetch(&self) -> Result<Loaded, Failure> {
        let url = self.url()?;
        let bundle = self.download(&url).await.map_err(|failure| unavailable(&url, failure))?;
        let roots = roots_in(&bundle).map_err(|why| unavailable(&url, Kind::Unreachable.because(why)))?;
        if let Some(path) = cache_path(&url)
            && let Err(error) =
                os::off_thread(move || os::write_atomically(&path, &bundle, Access::Private)).await
        {
            debug!("can't keep RDS's certificate bundle: {error}");
        }
        Ok(Loaded::new(roots, Origin::Fetched(Instant::now())))
    }

    async fn download(&self, url: &str) -> Result<bytes::Bytes, Failure> {
        if !url.starts_with("https://") {
            return Err(Kind::Usage.because("it must come over HTTPS"));
        }
        let attempt = || async {
            let request =
                Request::get(url).body("".into()).map_err(|it| Kind::Usage.because(it.to_string()))?;
            fetch(&self.aws.inner.network, request).await?.map_err(|answer| {
                let kind = if answer.status >= 500 { Kind::Unreachable } else { Kind::Other };
                kind.because(format!("the answer was HTTP {}", answer.status))
            })
        };
        send(Repeat::Briefly, None, attempt).await
    }

    fn url(&self) -> Result<String, Failure> {
        let server = match self.aws.any_override("rds_truststore") {
            Some(server) => server,
            None => format!("https://{}", truststore_host(self.aws.region()?)),
        };
        Ok(format!("{}/global/global-bundle.pem", server.trim_end_matches('/')))
    }
}

impl Loaded {
    fn new(roots: RootCertStore, origin: Origin) -> Self {
        let mut provider = default_provider();
        // PostgreSQL before 18 takes only this curve, and offering another first costs a round trip.
        provider.kx_groups.sort_by_key(|group| group.name() != kx_group::SECP256R1.name());
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("the default provider supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Self { config: config.into(), origin }
    }
}

/// The host that has the bundle for a region's partition.
fn truststore_host(region: &str) -> &'static str {
    match region {
        _ if region.starts_with("cn-") => "rds-truststore.s3.cn-north-1.amazonaws.com.cn",
        _ if region.starts_with("us-gov-") => "truststore.pki.us-gov-west-1.rds.amazonaws.com",
        _ => "truststore.pki.rds.amazonaws.com",
    }
}

/// Where the bundle from a URL is kept. Each has its own, so that one partition's or one mirror's never serves another.
fn cache_path(url: &str) -> Option<PathBuf> {
    let name = hex::encode(&digest(&SHA256, url.as_bytes()).as_ref()[..16]);
    Some(Folder::Cache.ours()?.join("rds-bundles").join(name).with_extension("pem"))
}

fn own_bundle() -> Option<PathBuf> {
    Some(Folder::Config.ours()?.join(OWN_BUNDLE))
}

/// Reads the file that the user supplied, if there is one.
fn read_users(chosen: Option<PathBuf>) -> Result<Option<(PathBuf, RootCertStore)>, Failure> {
    let is_there = |path: &PathBuf| path.symlink_metadata().is_ok();
    let Some(path) = chosen.or_else(|| own_bundle().filter(is_there)) else { return Ok(None) };
    let roots = bundle_roots(&path)?;
    Ok(Some((path, roots)))
}

/// The roots of AWS Certificate Manager, which issues the certificates of RDS Proxy.
fn amazons_roots() -> RootCertStore {
    let all = webpki_roots::TLS_SERVER_ROOTS.iter();
    all.filter(|root| memchr::memmem::find(&root.subject, b"Amazon Root CA").is_some()).cloned().collect()
}

fn unavailable(url: &str, failure: Failure) -> Failure {
    let place = own_bundle().unwrap_or_else(|| Path::new("$XDG_CONFIG_HOME/ssm-tunnel").join(OWN_BUNDLE));
    failure
        .context(format_args!("can't fetch RDS's certificate bundle from {url}"))
        .or_try(&format!("save the bundle as {}", place.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_checked_against_amazons_four_roots_and_no_other() {
        assert_eq!(amazons_roots().len(), 4);
        assert!(is_proxy("Shop.Proxy-abc.eu-west-1.rds.amazonaws.com"));
        assert!(is_proxy("reads.endpoint.proxy-abc.eu-west-1.rds.amazonaws.com"));
        assert!(!is_proxy("proxy-logs.abc.eu-west-1.rds.amazonaws.com"));
    }

    #[test]
    fn each_partition_has_a_bundle_of_its_own() {
        assert_eq!(truststore_host("eu-west-1"), "truststore.pki.rds.amazonaws.com");
        assert!(truststore_host("us-gov-east-1").contains("us-gov-west-1"));
        assert!(truststore_host("cn-northwest-1").ends_with(".amazonaws.com.cn"));
    }
}
