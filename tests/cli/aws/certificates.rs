//! Servers with a self-signed certificate, which is given as the bundle.

use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness::{Rig, Run};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use ssm_sim::servers;

/// What a call says of a server whose certificate is good until `change` is made. The server hangs up on a request.
fn complaint(change: fn(&mut CertificateParams)) -> String {
    let (mut params, key) =
        (CertificateParams::new(["127.0.0.1".into()]).unwrap(), KeyPair::generate().unwrap());
    change(&mut params);
    let certificate = params.self_signed(&key).unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
    let config = Arc::new(config.unwrap());
    let server = servers::serve(move |stream| {
        StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream).read_exact(&mut [0])
    });

    let (rig, base64) = (Rig::start(), BASE64_STANDARD.encode(certificate.der()));
    rig.write("own.pem", format!("-----BEGIN CERTIFICATE-----\n{base64}\n-----END CERTIFICATE-----\n"));
    let flags = format!("--endpoint-url https://{} --ca-bundle own.pem", server.addr());
    let said = rig.tunnel(&format!("eks update-kubeconfig --name prod {flags}")).run().exits(7, &[]).stderr;
    assert!(!said.contains("--ca-bundle"), "it has been passed already: {said}");
    said
}

#[track_caller]
fn assert_says(said: String, fragment: &str) {
    assert!(said.contains(fragment), "{fragment:?} is not in: {said}");
}

#[test]
fn a_servers_own_certificate_passes_the_handshake() {
    assert_says(complaint(|_| {}), "the request to 127.0.0.1");
}

#[test]
fn one_that_is_an_authoritys_is_named_as_such() {
    assert_says(complaint(|it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained)), "CA:TRUE");
}

#[test]
fn one_without_the_host_or_out_of_date_has_its_own_hint() {
    assert_says(complaint(|it| it.subject_alt_names.clear()), "subjectAltName");
    assert_says(complaint(|it| it.not_after = date_time_ymd(2001, 1, 1)), "clock");
}
