//! What an EKS cluster asks of a bearer token.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use hyper::Uri;

use crate::Identity;
use crate::sigv4::{Claim, decode_query};
use crate::world::World;

const CLUSTER_HEADER: &str = "x-k8s-aws-id";
const SIGNING_KEYS: [&str; 6] =
    ["Algorithm", "Credential", "Date", "Security-Token", "Signature", "SignedHeaders"];

pub fn verify(world: &World, token: &str, cluster: &str) -> Result<Identity, String> {
    let url = decode(token)?;
    if url.scheme_str() != Some("https") || url.path() != "/" {
        return Err("the URL is not https with the path /".into());
    }
    check_query(url.query().unwrap_or_default())?;

    let host = url.authority().map_or("", |authority| authority.as_str());
    let request = hyper::Request::get(&url).header("host", host).header(CLUSTER_HEADER, cluster);
    let request = request.body(Bytes::new()).map_err(|error| error.to_string())?;
    let claim = Claim::of(&request)?.ok_or("the URL is not signed")?;
    if !claim.signs(CLUSTER_HEADER) {
        return Err(format!("{CLUSTER_HEADER} is not signed"));
    }
    if !is_sts_host(host, &claim.region) {
        return Err(format!("{host} is not a public STS host of {}", claim.region));
    }
    if partition(&claim.region) != partition(&world.options.region) {
        return Err(format!("{host} is not in the partition of {}", world.options.region));
    }
    world.keys.lock().authenticate(&request, "sts").map_err(|refusal| refusal.to_string())
}

fn decode(token: &str) -> Result<Uri, String> {
    if token.len() > 4096 {
        return Err("the token is over 4,096 bytes".into());
    }
    let encoded = token.strip_prefix("k8s-aws-v1.").ok_or("the token lacks its prefix")?;
    let url = URL_SAFE_NO_PAD.decode(encoded).map_err(|error| format!("not unpadded base64url: {error}"))?;
    Uri::try_from(url).map_err(|error| format!("not a URL: {error}"))
}

fn check_query(query: &str) -> Result<(), String> {
    let mut seen = Vec::new();
    for (key, value) in decode_query(query) {
        let allowed = match key.as_str() {
            "Action" => value == "GetCallerIdentity",
            "Version" => value == "2011-06-15",
            "X-Amz-Expires" => value.parse().is_ok_and(|seconds: u32| seconds <= 900),
            other => other.strip_prefix("X-Amz-").is_some_and(|name| SIGNING_KEYS.contains(&name)),
        };
        if !allowed || seen.contains(&key) {
            return Err(format!("the query's {key} is not allowed"));
        }
        seen.push(key);
    }
    match ["Action", "Version", "X-Amz-Expires"].into_iter().find(|key| !seen.iter().any(|s| s == key)) {
        Some(missing) => Err(format!("the query has no {missing}")),
        None => Ok(()),
    }
}

fn is_sts_host(host: &str, region: &str) -> bool {
    let (_, domains) = partition(region);
    let regional = |prefix| domains.iter().any(|domain| host == format!("{prefix}.{region}.{domain}"));
    (host, region) == ("sts.amazonaws.com", "us-east-1") || regional("sts") || regional("sts-fips")
}

/// The prefix that marks the region's partition, and that partition's domains.
fn partition(region: &str) -> (&'static str, &'static [&'static str]) {
    const COMMERCIAL: &[&str] = &["amazonaws.com", "api.aws"];
    const OTHERS: [(&str, &[&str]); 7] = [
        ("cn-", &["amazonaws.com.cn", "api.amazonwebservices.com.cn"]),
        ("us-gov-", COMMERCIAL),
        ("us-iso-", &["c2s.ic.gov"]),
        ("us-isob-", &["sc2s.sgov.gov"]),
        ("us-isof-", &["csp.hci.ic.gov"]),
        ("eu-isoe-", &["cloud.adc-e.uk"]),
        ("eusc-", &["amazonaws.eu"]),
    ];
    OTHERS.into_iter().find(|(prefix, _)| region.starts_with(prefix)).unwrap_or(("", COMMERCIAL))
}
