//! EC2 Instance Connect: finding the endpoint that leads to an instance, and opening tunnels through it.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use roxmltree::Node;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::Aws;
use super::ec2::{Placement, text_of};
use super::sign::{Signer, escape};
use crate::failure::{Failure, Kind};
use crate::net::WebSocket;

const URL_LIFETIME: Duration = Duration::from_secs(60);
const MAX_MESSAGE: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Endpoint {
    pub id: String,
    host: String,
    subnet: String,
}

impl Aws {
    /// The endpoint with this `id`, or else one in the instance's VPC, and if possible in its subnet.
    pub async fn find_endpoint(&self, near: &Placement, id: Option<&str>) -> Result<Endpoint, Failure> {
        let filter = id.map_or(("vpc-id", near.vpc.as_str()), |id| ("instance-connect-endpoint-id", id));
        let (host_field, usable) = match self.inner.config.use_fips() {
            Some(true) => ("fipsDnsName", "FIPS"),
            _ => ("dnsName", "usable"),
        };
        let read = |item: Node<'_, '_>| {
            let text = |name| text_of(item, name);
            // One that is being updated still carries connections.
            text("state").filter(|state| state == "create-complete" || state.starts_with("update-"))?;
            Some(Endpoint {
                id: text("instanceConnectEndpointId")?,
                host: text(host_field)?,
                subnet: text("subnetId")?,
            })
        };
        let endpoints = self
            .list_in_ec2("DescribeInstanceConnectEndpoints", &[filter], "instanceConnectEndpointSet", read)
            .await?;
        endpoints.into_iter().min_by_key(|endpoint| endpoint.subnet != near.subnet).ok_or_else(|| {
            let which = id.map_or_else(|| format!("in {}", near.vpc), |id| format!("called {id}"));
            Kind::Usage
                .because(format!("there is no {usable} EC2 Instance Connect Endpoint {which}"))
                .hint("create one in the instance's VPC, or name one with --endpoint-id")
        })
    }

    /// One websocket is one TCP connection.
    pub async fn open_tunnel(
        &self,
        endpoint: &Endpoint,
        address: IpAddr,
        port: u16,
    ) -> Result<WebSocket, Failure> {
        let Endpoint { id, host, .. } = endpoint;
        let (id, address) = (escape(id), address.to_string());
        let url = format!(
            "wss://{host}/openTunnel?instanceConnectEndpointId={id}&remotePort={port}&privateIpAddress={}",
            escape(&address)
        );
        let (credentials, region) = (&self.prepare().await?, self.region()?);
        let signer = Signer { credentials, region, service: "ec2-instance-connect", time: SystemTime::now() };
        let request = signer.presign(&url, &[], URL_LIFETIME)?.into_client_request();
        let request =
            request.map_err(|_| Kind::Other.because(format!("{host} is not a usable host name")))?;
        self.inner.network.websocket(request, MAX_MESSAGE).await.map_err(|failure| match failure.kind {
            Kind::Denied => {
                failure.hint("the caller needs permission for ec2-instance-connect:OpenTunnel, for this port")
            }
            _ => failure,
        })
    }
}
