//! Kubernetes' API server on etcd, checking tokens as an EKS cluster does.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Weak};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use ssm_sim::Cluster;
use ssm_sim::servers::{self, Server};
use tempfile::TempDir;

use crate::programs::program;
use crate::{Finished, Process, Rig, Run, eventually, free_port};

const ADMIN_TOKEN: &str = "not-a-secret";

/// Whoever has a good token for it is an administrator, named by their ARN.
pub struct Kubernetes {
    _api_server: Process,
    _etcd: Process,
    _webhook: Server,
    port: u16,
    certificate: String,
    directory: TempDir,
    rig: Arc<Rig>,
}

impl Kubernetes {
    pub const NAME: &str = "prod";
    /// The only name in its certificate, so a client that checks any other fails.
    pub const HOST: &str = "0123456789abcdef.gr7.eks.example";

    pub fn start(rig: &Arc<Rig>) -> Self {
        let directory = TempDir::new().unwrap();
        let (etcd, etcd_url) = start_etcd(directory.path());
        // The simulator must be dropped by the test's own thread, where its checks can fail the test.
        let weak_rig = Arc::downgrade(rig);
        let webhook = servers::serve(move |stream| review_token(&stream, &weak_rig));

        let identity = rcgen::generate_simple_self_signed([Self::HOST.into()]).unwrap();
        let webhook_config = kubeconfig(json!({ "server": format!("http://{}", webhook.addr()) }), json!({}));
        let port = free_port();
        let mut command = Command::new(program("kube-apiserver"));
        for (flag, content) in [
            ("tls-cert-file", identity.cert.pem()),
            ("tls-private-key-file", identity.signing_key.serialize_pem()),
            ("service-account-key-file", identity.signing_key.public_key_pem()),
            ("service-account-signing-key-file", identity.signing_key.serialize_pem()),
            ("token-auth-file", format!("{ADMIN_TOKEN},admin,admin,system:masters\n")),
            ("authentication-token-webhook-config-file", webhook_config),
        ] {
            fs::write(directory.path().join(flag), content).unwrap();
            command.arg(format!("--{flag}={flag}"));
        }
        let api_server = command
            .env_clear()
            .current_dir(&directory)
            .args([format!("--etcd-servers={etcd_url}"), format!("--secure-port={port}")])
            .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"])
            .args(["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"])
            .args(["--service-account-issuer=https://issuer.example", "--authorization-mode=RBAC"])
            .args([
                "--authentication-token-webhook-version=v1",
                "--authentication-token-webhook-cache-ttl=0s",
            ])
            .start();
        api_server.wait_for_stderr("Serving securely");

        let cluster = Self {
            _api_server: api_server,
            _etcd: etcd,
            _webhook: webhook,
            port,
            certificate: identity.cert.pem(),
            directory,
            rig: rig.clone(),
        };
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            eventually(path, || (cluster.admin(&format!("get --raw {path}")).code == Some(0)).then_some(()));
        }
        cluster
    }

    pub fn addr(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// In base64, as EKS gives it.
    pub fn certificate_authority(&self) -> String {
        BASE64_STANDARD.encode(&self.certificate)
    }

    /// Makes it an EKS cluster that the target can reach.
    pub fn add_to_eks(&self) {
        let (sim, certificate_authority) = (&self.rig.sim, self.certificate_authority());
        sim.add_cluster(Cluster { certificate_authority, ..Cluster::new(Self::NAME, Self::HOST) });
        sim.map_port(Self::HOST, 443, self.addr());
    }

    /// kubectl, straight to the server. `user` is that part of a kubeconfig.
    pub fn kubectl(&self, user: Value, arguments: &str) -> Finished {
        let cluster = json!({
            "server": format!("https://{}", self.addr()),
            "tls-server-name": Self::HOST,
            "certificate-authority-data": self.certificate_authority(),
        });
        let config = self.directory.path().join("kubeconfig");
        fs::write(&config, kubeconfig(cluster, user)).unwrap();
        self.rig.command(program("kubectl")).env("KUBECONFIG", config).args(arguments.split(' ')).run()
    }

    /// kubectl, with a login that owes nothing to AWS.
    pub fn admin(&self, arguments: &str) -> Finished {
        self.kubectl(json!({ "token": ADMIN_TOKEN }), arguments)
    }
}

fn start_etcd(directory: &Path) -> (Process, String) {
    let url = format!("http://127.0.0.1:{}", free_port());
    let process = Command::new(program("etcd"))
        .env_clear()
        .current_dir(directory)
        .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
        .args(["--listen-peer-urls=http://127.0.0.1:0", "--unsafe-no-fsync"])
        .start();
    process.wait_for_stderr("ready to serve client requests");
    (process, url)
}

fn kubeconfig(cluster: Value, user: Value) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "only",
        "contexts": [{ "name": "only", "context": { "cluster": "only", "user": "only" } }],
        "clusters": [{ "name": "only", "cluster": cluster }],
        "users": [{ "name": "only", "user": user }],
    })
    .to_string()
}

/// Answers one `TokenReview`.
fn review_token(mut stream: &TcpStream, rig: &Weak<Rig>) -> io::Result<()> {
    let mut review: Value = serde_json::from_slice(&request_body(stream)?)?;
    let token = review["spec"]["token"].as_str().unwrap_or_default();
    let verdict =
        rig.upgrade().ok_or(io::ErrorKind::NotConnected)?.sim.verify_eks_token(token, Kubernetes::NAME);
    review["status"] = match verdict {
        Ok(caller) => {
            json!({ "authenticated": true, "user": { "username": caller.arn, "groups": ["system:masters"] } })
        }
        Err(why) => json!({ "authenticated": false, "error": why }),
    };
    write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{review}")
}

fn request_body(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut request, mut body) = (BufReader::new(stream), Vec::new());
    for line in request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        if let Some(len) = line.strip_prefix("Content-Length: ") {
            body.resize(len.parse().map_err(io::Error::other)?, 0);
        }
    }
    request.read_exact(&mut body)?;
    Ok(body)
}
