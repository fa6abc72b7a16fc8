//! Which certificates we trust.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{CertificateError, ClientConfig, OtherError, RootCertStore};
use tracing::debug;

use super::Step;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

/// Makes the TLS configuration. The roots are read on another thread, so that connecting can go on meanwhile.
pub async fn client_config(ca_bundle: Option<PathBuf>) -> Result<Arc<ClientConfig>, Failure> {
    let load = move || match ca_bundle {
        Some(path) => bundle_roots(&path),
        None => Ok(system_roots()),
    };
    let roots =
        tokio::task::spawn_blocking(load).await.map_err(|error| Kind::Other.because(error.to_string()))??;
    let builder =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .expect("the default provider supports the default versions");
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

/// Says why a server's certificate was refused in `step`, and what to try. A bundle mends only an unknown issuer.
pub fn explain(fault: &CertificateError, ca_bundle: Option<&Path>, step: Step<'_>) -> Failure {
    use CertificateError::*;

    const REISSUE: &str = "no bundle can mend that; give the server a version 3 certificate with CA:FALSE and its \
                           name as a subjectAltName, which may be self-signed";
    let invalid = step.failed(format_args!("its certificate is not valid: {fault}"));
    match fault {
        Other(OtherError(error)) if let Some(webpki::Error::CaUsedAsEndEntity) = error.downcast_ref() => step
            .failed("its certificate is marked as an authority's (CA:TRUE), as self-signed ones often are")
            .hint(REISSUE),
        Other(OtherError(error))
            if let Some(webpki::Error::UnsupportedCertVersion) = error.downcast_ref() =>
        {
            step.failed("its certificate is older than X.509 version 3").hint(REISSUE)
        }
        NotValidForName | NotValidForNameContext { .. } => invalid.hint(
            "the URL's host must be one of the certificate's subjectAltNames; its common name doesn't count",
        ),
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
            invalid.hint("check this machine's clock, or renew the server's certificate")
        }
        UnknownIssuer | BadSignature => match ca_bundle {
            Some(bundle) => step
                .failed(format_args!("its certificate is not signed by any in {}", bundle.display()))
                .caused_by(Cause::CertificateNotInBundle),
            None => step
                .failed("its certificate is not signed by a trusted authority")
                .caused_by(Cause::UntrustedCertificate),
        },
        _ => invalid.hint("the server needs another certificate"),
    }
}

fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    // That library passes over a certificate that follows a byte-order mark.
    if let Some(file) = os::variable("SSL_CERT_FILE")
        && let Ok(in_file) = bundle_roots(Path::new(&file))
    {
        let missed: Vec<_> = in_file.roots.into_iter().filter(|root| !roots.roots.contains(root)).collect();
        roots.extend(missed);
    }
    let is_chosen = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().any(|name| os::variable(name).is_some());
    if roots.is_empty() || (os::FETCHES_ROOTS_ON_DEMAND && !is_chosen) {
        debug!("this system has {} root certificates, and the built-in ones are added", roots.len());
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    roots
}

pub fn bundle_roots(bundle: &Path) -> Result<RootCertStore, Failure> {
    let unusable = |why: String| {
        Kind::Usage
            .because(format!("can't use the CA bundle {}: {why}", bundle.display()))
            .hint("it must be a file of PEM certificates")
    };
    let content = os::read_file(bundle).map_err(|error| unusable(error.to_string()))?;
    roots_in(&content).map_err(unusable)
}

/// Parses a bundle of certificates in PEM.
pub fn roots_in(content: &[u8]) -> Result<RootCertStore, String> {
    // A bundle that was joined from several files has the byte-order mark of each.
    let pem = parse::text_file(content).replace('\u{feff}', "\n");
    let certificates = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .map_err(|_| "a certificate in it is cut short or damaged")?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() { Err("it holds no certificate".into()) } else { Ok(roots) }
}
