//! Signature Version 4, from the verifier's side.

use std::collections::BTreeMap;
use std::time::SystemTime;

use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use hyper::Request;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::server::header;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// What a request says about its own signature.
#[derive(Debug, Clone)]
pub struct Claim {
    pub access_key: String,
    pub region: String,
    pub service: String,
    /// As in `20150830T123600Z`.
    pub timestamp: String,
    pub signed_headers: Vec<String>,
    pub token: Option<String>,
    pub signature: String,
}

impl Claim {
    /// Reads the `Authorization` header, or the query of a presigned URL. `None` means unsigned.
    pub fn of(request: &Request<Bytes>) -> Result<Option<Self>, String> {
        let query: BTreeMap<_, _> = decode_query(request.uri().query().unwrap_or("")).collect();
        match (header(request, "authorization"), query.contains_key("X-Amz-Signature")) {
            (None, false) => Ok(None),
            (Some(_), true) => Err("both the header and the query are signed".into()),
            (None, true) => Self::read(|name| query.get(&format!("X-Amz-{name}")).cloned()).map(Some),
            (Some(authorization), false) => {
                let (algorithm, rest) = authorization.split_once(' ').unwrap_or_default();
                let fields: BTreeMap<_, _> =
                    rest.split(',').filter_map(|field| field.trim().split_once('=')).collect();
                let field = |name: &str| match name {
                    "Algorithm" => Some(algorithm),
                    "Date" | "Security-Token" => header(request, &format!("x-amz-{name}")),
                    _ => fields.get(name).copied(),
                };
                Self::read(|name| field(name).map(String::from)).map(Some)
            }
        }
    }

    fn read(field: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let required = |name| field(name).ok_or(format!("the signature has no {name}"));
        if required("Algorithm")? != ALGORITHM {
            return Err(format!("the algorithm is not {ALGORITHM}"));
        }
        let (credential, timestamp) = (required("Credential")?, required("Date")?);
        let [access_key, day, region, service, "aws4_request"] = *credential.split('/').collect::<Vec<_>>()
        else {
            return Err(format!("malformed credential {credential}"));
        };
        if timestamp.get(..8) != Some(day) {
            return Err(format!("the credential is for {day}, but the date is {timestamp}"));
        }
        Ok(Self {
            access_key: access_key.into(),
            region: region.into(),
            service: service.into(),
            timestamp,
            signed_headers: required("SignedHeaders")?.split(';').map(String::from).collect(),
            token: field("Security-Token"),
            signature: required("Signature")?,
        })
    }

    pub fn signed_at(&self) -> Option<SystemTime> {
        let part = |range| self.timestamp.get(range);
        let (year, month, day, hour) = (part(0..4)?, part(4..6)?, part(6..8)?, part(8..11)?);
        humantime::parse_rfc3339(&format!("{year}-{month}-{day}{hour}:{}:{}", part(11..13)?, part(13..16)?))
            .ok()
    }

    pub fn signs(&self, header: &str) -> bool {
        self.signed_headers.iter().any(|name| name == header)
    }

    /// The signature that the holder of `secret` would have made.
    pub fn expected_signature(&self, request: &Request<Bytes>, secret: &str) -> String {
        let day = self.timestamp.get(..8).unwrap_or_default();
        let scope = [day, &self.region, &self.service, "aws4_request"];
        let request = sha256_hex(self.canonical(request).as_bytes());
        let text = format!("{ALGORITHM}\n{}\n{}\n{request}", self.timestamp, scope.join("/"));
        let key = scope.into_iter().fold(format!("AWS4{secret}").into_bytes(), mac);
        hex::encode(mac(key, &text))
    }

    fn canonical(&self, request: &Request<Bytes>) -> String {
        let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
        let mut query: Vec<_> = decode_query(request.uri().query().unwrap_or(""))
            .filter(|(name, _)| name != "X-Amz-Signature")
            .map(|(name, value)| (encode(&name), encode(&value)))
            .collect();
        query.sort();
        let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let headers = self.signed_headers.iter().map(|name| {
            let values = request.headers().get_all(name).iter().filter_map(|value| value.to_str().ok());
            let values: Vec<_> = values.map(|v| v.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
            format!("{name}:{}\n", values.join(","))
        });
        [
            request.method().to_string(),
            utf8_percent_encode(request.uri().path(), RESERVED_IN_PATH).to_string(),
            query.join("&"),
            headers.collect(),
            self.signed_headers.join(";"),
            sha256_hex(request.body()),
        ]
        .join("\n")
    }
}

/// A raw `+` is a space, which is why the one in a stream URL is signed as `%20`.
pub(crate) fn decode_query(query: &str) -> impl Iterator<Item = (String, String)> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    query.split('&').filter(|pair| !pair.is_empty()).map(move |pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (decode(name), decode(value))
    })
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}

fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}
