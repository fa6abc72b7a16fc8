//! The role of the ECS task or the EKS pod that we run in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::time::Duration;

use aws_credential_types::Credentials;
use http::header::{ACCEPT, AUTHORIZATION};
use http::{Request, Uri};

use super::machine::{ask, read_keys};
use crate::aws::Secret;
use crate::aws::call::{Repeat, send};
use crate::aws::net::{self, Network};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, variable};
use crate::base::parse;

const RELATIVE_URI: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
const FULL_URI: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

const ECS_AGENT: IpAddr = IpAddr::V4(Ipv4Addr::new(169, 254, 170, 2));
const EKS_AGENT: IpAddr = IpAddr::V4(Ipv4Addr::new(169, 254, 170, 23));
const EKS_AGENT_IPV6: IpAddr = IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23));

const TIME_LIMIT: Duration = Duration::from_secs(5);

/// Whether the environment says where a container's keys are.
pub fn is_configured() -> bool {
    variable(RELATIVE_URI).is_some() || variable(FULL_URI).is_some()
}

pub async fn keys(network: &Network) -> Result<Credentials, Failure> {
    let url = url().await?;
    let token = authorization()?;
    let network = network.without_proxy();
    let attempt = || async {
        let mut request = Request::get(&url).header(ACCEPT, "application/json");
        if let Some(token) = &token {
            request = request.header(AUTHORIZATION, token.expose().trim());
        }
        read_keys(&ask(&network, request, TIME_LIMIT).await?)
    };
    send(Repeat::Briefly, None, attempt).await
}

/// The URL of the keys. Without TLS it must be on this machine or one of AWS's agents, since they come in the clear.
async fn url() -> Result<Uri, Failure> {
    let text = match variable(RELATIVE_URI) {
        Some(path) => format!("http://{ECS_AGENT}/{}", path.trim_start_matches('/')),
        None => variable(FULL_URI).ok_or_else(|| {
            Kind::Credentials.because(format!("neither {RELATIVE_URI} nor {FULL_URI} is set"))
        })?,
    };
    let url: Uri = text.parse().map_err(|_| Kind::Credentials.because("its URL is malformed"))?;
    if url.scheme_str() != Some("https") && !net::addresses_of(&url).await?.into_iter().all(is_local) {
        let why = format!("{FULL_URI} must use https, or lead to loopback or to the agent of ECS or EKS");
        return Err(Kind::Credentials.because(why));
    }
    Ok(url)
}

fn is_local(address: IpAddr) -> bool {
    address.is_loopback() || [ECS_AGENT, EKS_AGENT, EKS_AGENT_IPV6].contains(&address)
}

/// The token that the agent asks for, if any. A file is read for each use, because such files are rotated.
fn authorization() -> Result<Option<Secret>, Failure> {
    let Some(path) = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") else {
        return Ok(variable("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(Secret::from));
    };
    match os::read_file(Path::new(&path)) {
        Ok(content) => Ok(Some(parse::text_file(&content).into())),
        Err(error) => Err(Kind::Credentials.because(format!("can't read its token in {path}: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_and_the_agents_may_give_keys_in_the_clear() {
        for address in ["127.0.0.1", "127.8.8.8", "::1", "169.254.170.2", "169.254.170.23", "fd00:ec2::23"] {
            assert!(super::is_local(address.parse().unwrap()), "{address}");
        }
        for address in ["10.0.0.1", "169.254.170.3", "192.0.2.1", "fd00:ec2::24"] {
            assert!(!super::is_local(address.parse().unwrap()), "{address}");
        }
    }
}
