//! EC2 Instance Connect: finding the endpoint that leads to an instance, and opening tunnels through it.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use roxmltree::{Document, Node};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::Aws;
use super::api::Call;
use super::sign::{Signer, escape};
use super::targets::{Candidate, Selector, Target};
use crate::failure::{Failure, Kind};
use crate::net::WebSocket;

const EC2_VERSION: &str = "2016-11-15";
const URL_LIFETIME: Duration = Duration::from_secs(60);
const MAX_MESSAGE: usize = 1 << 20;

#[derive(Debug, Clone)]
pub struct Instance {
    pub id: String,
    /// Its `Name` tag.
    pub name: Option<String>,
    pub state: String,
    /// An instance that has been terminated has none.
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub address: IpAddr,
    vpc: String,
    subnet: String,
}

#[derive(Debug, Clone)]
pub struct Endpoint {
    pub id: String,
    host: String,
    subnet: String,
}

impl Aws {
    /// Asks EC2, because an instance with no agent is unknown to Systems Manager.
    pub async fn find_instance(&self, target: &Target) -> Result<(String, Placement), Failure> {
        let instances = match &target.selector {
            Selector::Id(id) => self.describe_instances("instance-id", id).await?,
            Selector::Tag { key, value } => self.describe_instances(&format!("tag:{key}"), value).await?,
            Selector::Address(address) => {
                self.describe_instances("private-ip-address", &address.to_string()).await?
            }
            Selector::Name(name) => match self.describe_instances("tag:Name", name).await? {
                tagged if tagged.is_empty() => self.describe_instances("private-dns-name", name).await?,
                tagged => tagged,
            },
            Selector::Service { .. } => {
                Err(Kind::Usage.because("Instance Connect can't reach an ECS service"))?
            }
        };
        let candidate = |instance: &Instance| Candidate {
            id: instance.id.clone(),
            is_online: instance.state == "running" && instance.placement.is_some(),
            detail: match &instance.placement {
                Some(Placement { address, vpc, .. }) => format!("{}  {address}  {vpc}", instance.state),
                None => instance.state.clone(),
            },
        };
        let region = self.region()?;
        let id = target.choose(instances.iter().map(candidate).collect(), region).map_err(|failure| {
            // The usual advice is about agents, and these instances need none.
            let why = match (failure.kind, &instances[..]) {
                (Kind::TargetAbsent, []) => format!("there is no instance {target} in {region}"),
                (Kind::TargetAbsent, [only]) => format!("{target} is {} in {region}", only.state),
                (Kind::TargetAbsent, _) => failure.message,
                _ => return failure,
            };
            Kind::TargetAbsent
                .because(why)
                .hint("check the target and the region; --wait allows it time to boot")
        })?;
        let placement = instances.into_iter().find(|instance| instance.id == id).and_then(|it| it.placement);
        Ok((id, placement.expect("only an instance with a placement is online")))
    }

    /// `filter` is one of EC2's, such as `instance-id`.
    pub async fn describe_instances(&self, filter: &str, value: &str) -> Result<Vec<Instance>, Failure> {
        self.instances(&[(filter, value)]).await
    }

    pub async fn all_instances(&self) -> Result<Vec<Instance>, Failure> {
        self.instances(&[]).await
    }

    async fn instances(&self, filters: &[(&str, &str)]) -> Result<Vec<Instance>, Failure> {
        self.list("DescribeInstances", filters, "instancesSet", |item| {
            let text = |name| text_of(item, name);
            let placement = || {
                let address = text("privateIpAddress").or_else(|| text("ipv6Address"))?.parse().ok()?;
                Some(Placement { address, vpc: text("vpcId")?, subnet: text("subnetId")? })
            };
            let is_name = |tag: &Node<'_, '_>| text_of(*tag, "key").is_some_and(|key| key == "Name");
            let name = || text_of(child(item, "tagSet")?.children().find(is_name)?, "value");
            Some(Instance {
                id: text("instanceId")?,
                name: name(),
                state: text_of(child(item, "instanceState")?, "name")?,
                placement: placement(),
            })
        })
        .await
    }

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
            .list("DescribeInstanceConnectEndpoints", &[filter], "instanceConnectEndpointSet", read)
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

    /// Reads the items of every element called `set`, on every page.
    async fn list<T>(
        &self,
        operation: &str,
        filters: &[(&str, &str)],
        set: &str,
        read: impl Fn(Node<'_, '_>) -> Option<T>,
    ) -> Result<Vec<T>, Failure> {
        let mut query = format!("Action={operation}&Version={EC2_VERSION}");
        for ((name, value), number) in filters.iter().zip(1..) {
            // EC2 takes these characters for wildcards.
            let value = value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
            query +=
                &format!("&Filter.{number}.Name={}&Filter.{number}.Value.1={}", escape(name), escape(&value));
        }
        let (action, mut items, mut page) = (&format!("ec2:{operation}"), Vec::new(), String::new());
        let headers = &[("content-type", "application/x-www-form-urlencoded")];
        loop {
            let call =
                Call { action, endpoint: None, path: "/", headers, body: Some(format!("{query}{page}")) };
            let answer = self
                .call(call)
                .await
                .map_err(|failure| failure.context(format_args!("{operation} failed")))?;
            let answer = String::from_utf8_lossy(&answer);
            let xml = Document::parse(&answer).map_err(|error| {
                Kind::Other.because(format!("the answer to {operation} is not XML: {error}"))
            })?;
            let sets = xml.descendants().filter(|node| node.has_tag_name(set));
            items.extend(sets.flat_map(|set| set.children()).filter_map(&read));
            match text_of(xml.root_element(), "nextToken") {
                Some(token) => page = format!("&NextToken={}", escape(&token)),
                None => return Ok(items),
            }
        }
    }
}

fn child<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|node| node.has_tag_name(name))
}

fn text_of(parent: Node<'_, '_>, name: &str) -> Option<String> {
    child(parent, name)?.text().map(str::to_owned)
}
