//! The authorities against which a client checks a database's certificate.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tracing::warn;

use super::{ClientFiles, DatabaseLogin};
use crate::aws::rds;
use crate::base::os::{self, Folder};

/// The name of RDS's certificate bundle in our config folder.
const BUNDLE: &str = "rds-ca-bundle.pem";
const PEM_LINE_BYTES: usize = 48;

/// Returns the file to check against, which is the client's `own` or else our bundle. For an RDS Proxy, Amazon's public
/// roots are added.
///
/// A bundle that is missing is named all the same, so that the client refuses to connect unless it is given another.
pub fn choose(login: &DatabaseLogin, own: Option<PathBuf>, files: &mut ClientFiles) -> Result<PathBuf> {
    let path = match own.or_else(|| Some(Folder::Config.ours()?.join(BUNDLE))) {
        Some(path) => path,
        None => files.folder()?.join(BUNDLE),
    };
    if rds::is_proxy(&login.host) {
        let mut certificates = amazons_roots().into_bytes();
        certificates.extend(fs::read(path).unwrap_or_default());
        return files.write("authorities.pem", &certificates);
    }
    warn_if_missing(&path, login.aws.region()?);
    Ok(path)
}

/// Says how to get the bundle, if there is none at `path`.
pub fn warn_if_missing(path: &Path, region: &str) {
    if path.exists() {
        return;
    }
    let host = match region {
        _ if region.starts_with("cn-") => "rds-truststore.s3.cn-north-1.amazonaws.com.cn",
        _ if region.starts_with("us-gov-") => "truststore.pki.us-gov-west-1.rds.amazonaws.com",
        _ => "truststore.pki.rds.amazonaws.com",
    };
    warn!(
        "RDS's certificate bundle is missing, so unless the command names one, its client will refuse to connect\n\
         hint: run `curl --fail --create-dirs -o {} https://{host}/global/global-bundle.pem`",
        os::quote_for_shell(&path.to_string_lossy())
    );
}

/// Returns the roots of AWS Certificate Manager, in PEM. Other public ones are left out, since MySQL's clients check no
/// name.
fn amazons_roots() -> String {
    let mut pem = String::new();
    for root in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        if memchr::memmem::find(root, b"Amazon Root CA").is_none() {
            continue;
        }
        pem += "-----BEGIN CERTIFICATE-----\n";
        for line in root.chunks(PEM_LINE_BYTES) {
            BASE64_STANDARD.encode_string(line, &mut pem);
            pem.push('\n');
        }
        pem += "-----END CERTIFICATE-----\n";
    }
    pem
}
