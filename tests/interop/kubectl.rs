//! kubectl, with `eks get-token` as its credential plugin.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness::{Finished, Rig, Run, binary};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;
use ssm_sim::servers::{self, Server};

use crate::programs::program;

const ROLE: &str = "arn:aws:iam::123456789012:role/admin";

/// Stands in for the EKS cluster `prod`. It answers any request with the ARN behind its bearer token.
struct Cluster {
    server: Server,
    certificate: String,
    rig: Arc<Rig>,
}

impl Cluster {
    fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
        let rig = Arc::new(Rig::start());
        // The simulator must be dropped by the test's own thread, where its checks can fail the test.
        let weak_rig = Arc::downgrade(&rig);
        let server = servers::serve(move |socket| {
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
            let token = bearer_token(&mut stream)?;
            let verdict = weak_rig.upgrade().unwrap().sim.verify_eks_token(&token, "prod");
            let (status, body) = match verdict {
                Ok(identity) => ("200 OK", identity.arn),
                Err(why) => ("401 Unauthorized", why),
            };
            write!(stream, "HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
            stream.flush()
        });
        Self { server, certificate: identity.cert.pem(), rig }
    }

    fn kubectl(&self, api_version: &str, arguments: &str) -> Finished {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "eks",
            "contexts": [{ "name": "eks", "context": { "cluster": "eks", "user": "eks" } }],
            "clusters": [{ "name": "eks", "cluster": {
                "server": format!("https://{}", self.server.addr()),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.certificate),
            }}],
            "users": [{ "name": "eks", "user": { "exec": {
                "apiVersion": format!("client.authentication.k8s.io/{api_version}"),
                "command": binary(),
                "args": arguments.split(' ').collect::<Vec<_>>(),
                "interactiveMode": "Never",
            }}}],
        });
        self.rig.write(".kube/config", config.to_string());
        self.rig.command(program("kubectl")).args(["get", "--raw", "/whoami"]).run()
    }
}

fn bearer_token(request: impl Read) -> io::Result<String> {
    let mut token = String::new();
    for line in BufReader::new(request).lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        token.extend(line.strip_prefix("Authorization: Bearer "));
    }
    Ok(token)
}

#[test]
fn kubectl_logs_in_with_our_token_in_both_api_versions() {
    let cluster = Cluster::start();
    let arguments =
        format!("--region us-east-1 eks get-token --cluster-name prod --output json --role {ROLE}");
    for api_version in ["v1beta1", "v1"] {
        let caller = cluster.kubectl(api_version, &arguments).succeeds().text();
        assert_eq!(caller, "arn:aws:sts::123456789012:assumed-role/admin/EKSGetTokenAuth");
    }
}

#[test]
fn a_token_for_another_cluster_is_refused() {
    Cluster::start()
        .kubectl("v1", "eks get-token --cluster-name staging")
        .exits(1, &["You must be logged in"]);
}
