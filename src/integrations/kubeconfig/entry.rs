//! What a kubeconfig says about an EKS cluster: its server, and the exec step that gets a token for it.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use url::Url;

use super::{Kubeconfigs, LocalCluster};
use crate::aws::Settings;
use crate::aws::eks::Cluster;
use crate::base::failure::Kind;
use crate::base::parse;
use crate::integrations::own_command::{Arguments, this_binary};

/// The version of the exec step's protocol that the AWS CLI writes.
pub const V1_BETA: &str = "client.authentication.k8s.io/v1beta1";
/// The ports for tunnels: above most servers', and below Kubernetes' node ports and the ephemeral ones.
const LOCAL_PORTS: Range<u16> = 20_000..30_000;

/// A cluster's entry, and that of its user.
pub struct ClusterEntry {
    arn: String,
    server: Value,
    /// The arguments of the exec step.
    pub arguments: Arguments,
}

impl ClusterEntry {
    /// Describes a cluster that kubectl reaches directly or through `proxy`. Fails if it is not ready for use.
    pub fn new(name: &str, cluster: &Cluster, settings: &Settings, proxy: Option<&str>) -> Result<Self> {
        let is_ready = matches!(cluster.status.as_str(), "ACTIVE" | "UPDATING");
        let endpoint = match &cluster.endpoint {
            Some(endpoint) if is_ready => endpoint,
            _ => {
                let why = format!("the cluster {name} can't be used: its status is {}", cluster.status);
                bail!(Kind::Other.because(why).hint("try again once it is ACTIVE"));
            }
        };
        let authority = cluster.certificate_authority().unwrap_or_default();
        let mut server = json!({ "certificate-authority-data": authority, "server": endpoint });
        if let Some(proxy) = proxy {
            server["proxy-url"] = json!(proxy);
        }
        Ok(Self { arn: cluster.arn.clone(), server, arguments: token_arguments(name, cluster, settings)? })
    }

    /// Points kubectl at a local port, the `chosen` one or a free one, and has the exec step forward that.
    pub fn use_tunnel(&mut self, chosen: Option<u16>, files: &Kubeconfigs) -> Result<()> {
        let endpoint = self.server["server"].as_str().unwrap_or_default();
        let (host, port) =
            host_and_port(endpoint).with_context(|| format!("EKS gave {endpoint:?} as a URL"))?;
        let local_port = local_port(chosen, &self.arn, &files.local_clusters())?;
        self.server["server"] = json!(format!("https://127.0.0.1:{local_port}"));
        self.server["tls-server-name"] = json!(host);
        self.arguments.add("--remote-host", [host]);
        self.arguments.add("--port", [port]);
        self.arguments.add("--local-port", [local_port]);
        Ok(())
    }

    /// The item for the list `clusters`.
    pub fn cluster(&self) -> Value {
        json!({ "cluster": self.server, "name": self.arn })
    }

    /// The item for the list `users`.
    pub fn user(&self, name: &str, profile: Option<&str>) -> Result<Value> {
        let mut exec = json!({ "apiVersion": V1_BETA, "args": self.arguments.0, "command": this_binary()? });
        if let Some(profile) = profile {
            exec["env"] = json!([{ "name": "AWS_PROFILE", "value": profile }]);
        }
        Ok(json!({ "name": name, "user": { "exec": exec } }))
    }
}

/// The exec step's command line.
///
/// `--endpoint-url` is left out, as the AWS CLI leaves it: it is EKS's, and the exec step never calls EKS.
fn token_arguments(name: &str, cluster: &Cluster, settings: &Settings) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    let region = cluster.arn.split(':').nth(3).context("the cluster's ARN has no region")?;
    arguments.add("--region", [region]);
    arguments.0.extend(["eks", "get-token"].map(String::from));
    match &cluster.id {
        Some(id) if cluster.is_on_outpost() => arguments.add("--cluster-id", [id]),
        _ => arguments.add("--cluster-name", [name]),
    }
    arguments.add("--output", ["json"]);
    arguments.add("--account", &settings.account);
    arguments.add_roles("--role", settings);
    arguments.add_path("--ca-bundle", settings.ca_bundle.as_deref())?;
    Ok(arguments)
}

fn host_and_port(endpoint: &str) -> Option<(String, u16)> {
    let url = Url::parse(endpoint).ok()?;
    let host = parse::host(url.host_str()?).ok()?;
    let port = url.port_or_known_default()?;
    Some((host, port))
}

/// Chooses the tunnel's port.
///
/// A cluster keeps the port that it has. A new one gets a port from its ARN, so that separate kubeconfigs agree
/// about the same cluster and seldom clash over different ones.
fn local_port(chosen: Option<u16>, arn: &str, in_use: &[LocalCluster]) -> Result<u16> {
    let other_user = |port| in_use.iter().find(|cluster| cluster.name != arn && cluster.port == port);
    if let Some(port) = chosen {
        let Some(other) = other_user(port) else { return Ok(port) };
        let why = format!("the kubeconfig already has port {port} for {}", other.name);
        bail!(Kind::Usage.because(why).hint("choose another --local-port, or leave it out"));
    }
    let hash = digest(&SHA256, arn.as_bytes());
    let start = usize::from(u16::from_be_bytes([hash.as_ref()[0], hash.as_ref()[1]]));
    let present = in_use.iter().filter(|cluster| cluster.name == arn).map(|cluster| cluster.port);
    let from_hash = LOCAL_PORTS.cycle().skip(start).take(LOCAL_PORTS.len());
    let mut candidates = present.chain(from_hash);
    candidates.find(|&port| other_user(port).is_none()).context("no port is left; pass --local-port")
}
