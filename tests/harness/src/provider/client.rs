//! A stand-in for Terraform: it starts the provider, and makes gRPC calls to it over mutual TLS.

use std::process::{Command, Stdio};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use bytes::Bytes;
use h2::client::SendRequest;
use prost::Message;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;

use super::wire::SchemaResponse;
use crate::{PATIENCE, Process, Rig};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub struct Client {
    pub process: Process,
    /// `unix` or `tcp`.
    pub network: String,
    /// The path of its socket, or its address and port.
    pub address: String,
    sender: SendRequest<Bytes>,
    runtime: Runtime,
}

impl Client {
    pub fn start(rig: &Rig, stderr: impl Into<Stdio>) -> Self {
        let client = Self::of(rig.tunnel("").env("TMPDIR", rig.home()).stderr(stderr));
        assert_eq!(client.network, if cfg!(windows) { "tcp" } else { "unix" });
        client
    }

    /// Starts `command` as a provider, and connects to it.
    pub fn of(command: &mut Command) -> Self {
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let certificate = BASE64_STANDARD.encode(identity.cert.der());
        let pem = format!("-----BEGIN CERTIFICATE-----\n{certificate}\n-----END CERTIFICATE-----\n");
        command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
        command.env("PLUGIN_CLIENT_CERT", pem);
        let mut process = Process::spawn(command.stdout(Stdio::piped()));

        let line = process.stdout_line();
        let ["1", "6", network, address, "grpc", certificate] = line.split('|').collect::<Vec<_>>()[..]
        else {
            panic!("{line:?} is not a plugin's handshake");
        };
        let mut roots = RootCertStore::empty();
        roots.add(BASE64_STANDARD_NO_PAD.decode(certificate).unwrap().into()).unwrap();
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let mut tls =
            ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(roots)
                .with_client_auth_cert(vec![identity.cert.der().clone()], key)
                .unwrap();
        tls.alpn_protocols = vec![b"h2".to_vec()];

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let sender = patiently(&runtime, async {
            let stream = connect(network, address).await;
            let connecting =
                TlsConnector::from(Arc::new(tls)).connect("localhost".try_into().unwrap(), stream);
            let (sender, connection) = h2::client::handshake(connecting.await.unwrap()).await.unwrap();
            tokio::spawn(connection);
            sender
        });
        Self { process, network: network.into(), address: address.into(), sender, runtime }
    }

    pub fn schema(&self) -> SchemaResponse {
        self.call("tfplugin6.Provider/GetProviderSchema", ())
    }

    /// Makes one unary call, whose gRPC status must be OK.
    pub fn call<Response: Message + Default>(&self, method: &str, request: impl Message) -> Response {
        let head = http::Request::post(format!("https://localhost/{method}"));
        let head = head.header("content-type", "application/grpc").header("te", "trailers").body(()).unwrap();
        let received = patiently(&self.runtime, async {
            let (response, mut body) = self.sender.clone().ready().await?.send_request(head, false)?;
            body.send_data(frame(&request.encode_to_vec()).into(), true)?;
            let (mut body, mut received) = (response.await?.into_body(), Vec::new());
            while let Some(chunk) = body.data().await.transpose()? {
                body.flow_control().release_capacity(chunk.len())?;
                received.extend(chunk);
            }
            assert_eq!(body.trailers().await?.expect("trailers")["grpc-status"], "0");
            Ok::<_, h2::Error>(received)
        })
        .unwrap();
        assert_eq!(received, frame(&received[5..]));
        Response::decode(&received[5..]).unwrap()
    }

    /// Asks the provider to exit, closes the connection, and returns the process.
    pub fn shut_down(self) -> Process {
        self.call::<()>("plugin.GRPCController/Shutdown", ());
        self.process
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn connect(network: &str, address: &str) -> Box<dyn Stream> {
    match network {
        #[cfg(unix)]
        "unix" => Box::new(tokio::net::UnixStream::connect(address).await.unwrap()),
        "tcp" if address.starts_with("127.0.0.1:") => {
            Box::new(tokio::net::TcpStream::connect(address).await.unwrap())
        }
        _ => panic!("a provider must not listen on {network} {address}"),
    }
}

/// Puts gRPC's compression flag and length in front of a message.
fn frame(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn patiently<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    runtime
        .block_on(async { tokio::time::timeout(PATIENCE, work).await })
        .expect("an answer from the provider")
}
