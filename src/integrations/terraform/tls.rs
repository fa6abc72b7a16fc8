//! Mutual TLS with Terraform. Each side makes a certificate for the occasion, and tells it to the other.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

/// A TLS acceptor that trusts only Terraform's certificate, with a new one of our own.
#[derive(Clone)]
pub struct MutualTls {
    acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
}

impl MutualTls {
    pub fn new(client_pem: &str) -> Result<Self> {
        let provider = aws_lc_rs::default_provider();
        let client = Pinned {
            certificate: CertificateDer::from_pem_slice(client_pem.as_bytes())
                .context("bad PLUGIN_CLIENT_CERT")?,
            algorithms: provider.signature_verification_algorithms,
        };
        let ours = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let certificate = ours.cert.der().clone();
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(Arc::new(client))
            .with_single_cert(
                vec![certificate.clone()],
                PrivateKeyDer::Pkcs8(ours.signing_key.serialize_der().into()),
            )?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), certificate })
    }

    /// Encodes our certificate for the first line of stdout. Terraform rejects padding.
    pub fn announcement(&self) -> String {
        BASE64_STANDARD_NO_PAD.encode(&self.certificate)
    }

    pub async fn accept<T: AsyncRead + AsyncWrite + Unpin>(&self, connection: T) -> io::Result<TlsStream<T>> {
        self.acceptor.accept(connection).await
    }
}

/// A verifier that accepts exactly one certificate. The stock one can't, because Terraform's is marked as a CA.
#[derive(Debug)]
struct Pinned {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *presented != self.certificate {
            return Err(CertificateError::UnknownIssuer.into());
        }
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
