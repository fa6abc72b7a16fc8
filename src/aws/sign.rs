//! SigV4 for the requests that the SDK doesn't make for us.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::Request;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Secret;
use crate::base::failure::{Failure, Kind};

/// Signs requests to one service in one region, dated when it was made.
pub struct Signer<'a> {
    credentials: Credentials,
    region: &'a str,
    service: &'a str,
    time: SystemTime,
}

impl<'a> Signer<'a> {
    pub fn new(credentials: Credentials, region: &'a str, service: &'a str) -> Self {
        Self { credentials, region, service, time: SystemTime::now() }
    }

    /// When a presigned request that is meant to last for `lifetime` stops working. It can't outlast its credentials.
    pub fn expiry(&self, lifetime: Duration) -> SystemTime {
        let intended = self.time + lifetime;
        match self.credentials.expiry() {
            Some(expiry) => expiry.min(intended),
            None => intended,
        }
    }

    /// Adds the signature's headers to a request. `signed` are the headers that it covers, besides its own.
    pub fn sign<B>(
        &self,
        request: &mut Request<B>,
        signed: &[(&str, &str)],
        body: &[u8],
    ) -> Result<(), Failure> {
        self.apply(request, signed, body, SigningSettings::default())
    }

    /// Signs a GET of `url` that anyone may make for a while, if they send the `signed` headers with it.
    pub fn presign(&self, url: &str, signed: &[(&str, &str)], lifetime: Duration) -> Result<Secret, Failure> {
        let mut request = Request::get(url).body(()).map_err(unsignable)?;
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(lifetime);
        self.apply(&mut request, signed, b"", settings)?;
        Ok(with_signature_last(&request.uri().to_string()).into())
    }

    fn apply<B>(
        &self,
        request: &mut Request<B>,
        signed: &[(&str, &str)],
        body: &[u8],
        settings: SigningSettings,
    ) -> Result<(), Failure> {
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(self.region)
            .name(self.service)
            .time(self.time)
            .settings(settings)
            .build()
            .map_err(unsignable)?;
        let method = request.method().as_str();
        let url = request.uri().to_string();
        let signable = SignableRequest::new(method, url, signed.iter().copied(), SignableBody::Bytes(body))
            .map_err(unsignable)?;
        let (instructions, _) = sign(signable, &parameters.into()).map_err(unsignable)?.into_parts();
        instructions.apply_to_request_http1x(request);
        Ok(())
    }
}

/// Makes text safe in a path or a query, in the one spelling that SigV4 signs.
pub fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// Whether `text` has any sizeable part of a presigned URL's session token or signature, however it is escaped.
pub fn contains_secret(text: &str, url: &Secret) -> bool {
    const MIN_MATCH_LEN: usize = 12;
    let text = letters_and_digits(text);
    for pair in url.expose().split(['?', '&']) {
        let Some(("X-Amz-Security-Token" | "X-Amz-Signature", secret)) = pair.split_once('=') else {
            continue;
        };
        let secret = letters_and_digits(secret);
        let len = secret.len().clamp(1, MIN_MATCH_LEN);
        let parts: HashSet<_> = secret.windows(len).collect();
        if text.windows(len).any(|part| parts.contains(part)) {
            return true;
        }
    }
    false
}

/// The letters and digits of a text, unescaped twice. A canonical request escapes once more what the URL had escaped.
fn letters_and_digits(text: &str) -> Vec<u8> {
    let once = percent_decode_str(text).decode_utf8_lossy();
    percent_decode_str(&once).filter(u8::is_ascii_alphanumeric).collect()
}

/// Moves the signature to the end, so that our URLs equal the AWS CLI's. The SDK ends with the session token.
fn with_signature_last(url: &str) -> String {
    let mut parts: Vec<_> = url.split('&').collect();
    parts.sort_by_key(|part| part.starts_with("X-Amz-Signature="));
    parts.join("&")
}

fn unsignable(error: impl std::fmt::Display) -> Failure {
    Kind::Usage.because(format!("can't sign the request: {error}"))
}
