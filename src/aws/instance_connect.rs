//! EC2 Instance Connect: finding the endpoint that leads to an instance, and opening tunnels through it.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::call::Repeat;
use super::ec2::VpcPlacement;
use super::errors::ErrorAnswer;
use super::sign::{Signer, contains_secret, escape};
use super::{Aws, Secret};
use crate::aws::net::{Refusal, WebSocket};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::parse;

const SERVICE: &str = "ec2-instance-connect";
const ACTION: &str = "ec2-instance-connect:OpenTunnel";
const URL_LIFETIME: Duration = Duration::from_secs(60);
const MAX_MESSAGE: usize = 1 << 20;
/// The most that EC2 allows.
const ENDPOINTS_PER_PAGE: usize = 50;

/// An Instance Connect Endpoint, as EC2 lists it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    #[serde(rename = "instanceConnectEndpointId")]
    pub id: String,
    state: String,
    dns_name: String,
    fips_dns_name: String,
    subnet_id: String,
}

/// The body of an endpoint's refusal to open a tunnel.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct RefusalBody {
    error_code: Option<String>,
    message: Option<String>,
}

impl Endpoint {
    /// The host name to connect to, which is empty if there is none of that kind.
    fn host(&self, uses_fips: bool) -> &str {
        if uses_fips { &self.fips_dns_name } else { &self.dns_name }
    }
}

/// How long an endpoint may keep one connection open, in whole seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TunnelDuration(u64);

impl TunnelDuration {
    /// The longest duration that AWS allows, and its default.
    const MAX: u64 = 3600;

    /// How long a connection may last, where the user may have set no limit.
    pub fn or_default(chosen: Option<Self>) -> Duration {
        Duration::from_secs(chosen.map_or(Self::MAX, |it| it.0))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if let Ok(duration) = parse::duration(text)
            && duration.subsec_nanos() == 0
            && (1..=Self::MAX).contains(&duration.as_secs())
        {
            return Ok(Self(duration.as_secs()));
        }
        Err(format!("{text:?} is not a whole number of seconds from 1 to {}, such as 900 or 15m", Self::MAX))
    }
}

impl Display for TunnelDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Aws {
    /// The endpoint with this `id`, or else one in the instance's VPC, and if possible in its subnet.
    pub async fn find_endpoint(&self, near: &VpcPlacement, id: Option<&str>) -> Result<Endpoint, Failure> {
        let filter = if id.is_some() { "instance-connect-endpoint-id" } else { "vpc-id" };
        let value = id.unwrap_or(&near.vpc);
        let mut endpoints: Vec<Endpoint> = self
            .list_in_ec2(
                "DescribeInstanceConnectEndpoints",
                ENDPOINTS_PER_PAGE,
                filter,
                &[value],
                Repeat::Briefly,
            )
            .await?;
        // One that is being updated still carries connections.
        endpoints.retain(|it| it.state == "create-complete" || it.state.starts_with("update-"));
        endpoints.retain(|it| !it.host(self.uses_fips()).is_empty());
        if let Some(nearest) = endpoints.into_iter().min_by_key(|endpoint| endpoint.subnet_id != near.subnet)
        {
            return Ok(nearest);
        }
        let usable = if self.uses_fips() { "FIPS" } else { "usable" };
        let which = match id {
            Some(id) => format!("called {id}"),
            None => format!("in {}", near.vpc),
        };
        let why = format!("there is no {usable} EC2 Instance Connect Endpoint {which}");
        Err(Kind::Usage.because(why).caused_by(Cause::NoInstanceConnectEndpoint))
    }

    /// Opens a websocket that carries one TCP connection. That dials the destination, so it is not repeated here.
    pub async fn open_tunnel(
        &self,
        endpoint: &Endpoint,
        address: IpAddr,
        port: u16,
        max_duration: Option<TunnelDuration>,
    ) -> Result<WebSocket, Failure> {
        let host = endpoint.host(self.uses_fips());
        let mut url = format!(
            "wss://{host}/openTunnel?instanceConnectEndpointId={}&remotePort={port}&privateIpAddress={}",
            escape(&endpoint.id),
            escape(&address.to_string())
        );
        if let Some(seconds) = max_duration {
            url += &format!("&maxTunnelDuration={seconds}");
        }
        let url = &url;
        let attempt = |keys| async move {
            let signed = Signer::new(keys, self.region()?, SERVICE).presign(url, &[], URL_LIFETIME)?;
            let Ok(request) = signed.expose().into_client_request() else {
                return Err(Kind::Other.because(format!("{host} is not a usable host name")));
            };
            let answer = self.inner.network.websocket(request, MAX_MESSAGE).await?;
            answer.map_err(|refusal| classify_refusal(&refusal, &signed))
        };
        let socket = self.call(SERVICE, Repeat::Never, attempt).await?;
        self.inner.credentials.forget_refusal();
        Ok(socket)
    }
}

/// Gives AWS's reason for refusing the presigned `url`, as a kind of failure that is retried only if it may pass.
fn classify_refusal(refusal: &Refusal, url: &Secret) -> Failure {
    let status = refusal.status;
    let body: RefusalBody = serde_json::from_slice(&refusal.body).unwrap_or_default();
    let is_safe = |text: &String| !contains_secret(text, url);
    let answer = ErrorAnswer {
        status: status.as_u16(),
        code: Some(body.error_code.filter(is_safe).unwrap_or(format!("HTTP {}", status.as_u16()))),
        message: body.message.filter(is_safe),
    };
    let mut failure = answer.classify(ACTION);
    if failure.kind == Kind::Other {
        failure.kind = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Kind::Denied,
            StatusCode::REQUEST_TIMEOUT => Kind::Unreachable,
            _ if answer.short_code().starts_with("InvalidParameter") => Kind::Usage,
            _ => Kind::Other,
        };
    }
    match failure.kind {
        // That cause must stay, because it has the keys renewed.
        Kind::Denied if failure.cause == Some(Cause::ExplicitDeny) => {
            Failure { hint: Cause::OpenTunnelDenied.hint(), ..failure }
        }
        Kind::Denied => failure.caused_by(Cause::OpenTunnelDenied),
        Kind::Usage => failure.caused_by(Cause::OpenTunnelInvalid),
        _ => failure,
    }
}
