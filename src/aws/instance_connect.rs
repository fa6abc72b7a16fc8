//! EC2 Instance Connect: finding the endpoint that leads to an instance, and opening tunnels through it.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::time::Duration;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::ec2::Placement;
use super::errors::may_be_revoked;
use super::sign::{contains_secret, escape};
use super::{Aws, Secret, errors};
use crate::aws::net::{Refusal, WebSocket};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::parse;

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
        let seconds = parse::duration(text).ok().filter(|it| it.subsec_nanos() == 0).map(|it| it.as_secs());
        seconds.filter(|seconds| (1..=Self::MAX).contains(seconds)).map(Self).ok_or_else(|| {
            format!("{text:?} is not a whole number of seconds from 1 to {}, such as 900 or 15m", Self::MAX)
        })
    }
}

impl Display for TunnelDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Aws {
    /// The endpoint with this `id`, or else one in the instance's VPC, and if possible in its subnet.
    pub async fn find_endpoint(&self, near: &Placement, id: Option<&str>) -> Result<Endpoint, Failure> {
        let filter = if id.is_some() { "instance-connect-endpoint-id" } else { "vpc-id" };
        let value = id.unwrap_or(&near.vpc);
        let mut endpoints: Vec<Endpoint> = self
            .list_in_ec2("DescribeInstanceConnectEndpoints", ENDPOINTS_PER_PAGE, filter, &[value])
            .await?;
        // One that is being updated still carries connections.
        endpoints.retain(|it| it.state == "create-complete" || it.state.starts_with("update-"));
        endpoints.retain(|it| !it.host(self.uses_fips()).is_empty());
        endpoints.into_iter().min_by_key(|endpoint| endpoint.subnet_id != near.subnet).ok_or_else(|| {
            let usable = if self.uses_fips() { "FIPS" } else { "usable" };
            let which = id.map_or_else(|| format!("in {}", near.vpc), |id| format!("called {id}"));
            Kind::Usage
                .because(format!("there is no {usable} EC2 Instance Connect Endpoint {which}"))
                .caused_by(Cause::NoInstanceConnectEndpoint)
        })
    }

    /// Opens a websocket that carries one TCP connection.
    pub async fn open_tunnel(
        &self,
        endpoint: &Endpoint,
        address: IpAddr,
        port: u16,
        max_duration: Option<TunnelDuration>,
    ) -> Result<WebSocket, Failure> {
        let (host, id, address) =
            (endpoint.host(self.uses_fips()), escape(&endpoint.id), address.to_string());
        let mut url = format!(
            "wss://{host}/openTunnel?instanceConnectEndpointId={id}&remotePort={port}&privateIpAddress={}",
            escape(&address)
        );
        url.extend(max_duration.map(|seconds| format!("&maxTunnelDuration={seconds}")));
        let keys = self.require_credentials_and_region().await?;
        let url = super::Signer::new(keys.clone(), self.region()?, "ec2-instance-connect").presign(
            &url,
            &[],
            URL_LIFETIME,
        )?;
        let request = url.expose().into_client_request();
        let request =
            request.map_err(|_| Kind::Other.because(format!("{host} is not a usable host name")))?;
        match self.inner.network.websocket(request, MAX_MESSAGE).await? {
            Ok(socket) => {
                self.inner.credentials.forget_refusal();
                Ok(socket)
            }
            Err(refusal) => Err(self.invalidate_if_rejected(&keys, classify_refusal(&refusal, &url)).await),
        }
    }
}

/// Gives AWS's reason for refusing the presigned `url`, as a kind of failure that is retried only if it may pass.
fn classify_refusal(Refusal { status, body, .. }: &Refusal, url: &Secret) -> Failure {
    let body: RefusalBody = serde_json::from_slice(body).unwrap_or_default();
    let text = |text: Option<String>| text.filter(|text| !contains_secret(text, url));
    let code = text(body.error_code).unwrap_or_else(|| format!("HTTP {}", status.as_u16()));
    let failure =
        errors::classify_response(ACTION, status.as_u16(), Some(&code), text(body.message).as_deref());
    let kind = match (failure.kind, *status) {
        (Kind::Other, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Kind::Denied,
        (Kind::Other, StatusCode::REQUEST_TIMEOUT) => Kind::Unreachable,
        (Kind::Other, _) if code.starts_with("InvalidParameter") => Kind::Usage,
        (kind, _) => kind,
    };
    let failure = Failure { kind, ..failure };
    match kind {
        Kind::Denied if may_be_revoked(&failure) => {
            Failure { hint: Cause::OpenTunnelDenied.hint(), ..failure }
        }
        Kind::Denied => failure.caused_by(Cause::OpenTunnelDenied),
        Kind::Usage => failure.caused_by(Cause::OpenTunnelInvalid),
        _ => failure,
    }
}
