//! A token goes only to a server whose certificate was checked, against a bundle that needs no step from the user.

use std::fs;
use std::io::{Read, Write};

use harness::rds::{HOST, StandIn, log_in};
use harness::{Forward, Run};
use ssm_sim::{Action, Database, Fault, TARGET, servers};

use super::login::{LOGIN, Site};

const OWN_BUNDLE: &str = ".config/ssm-tunnel/rds-ca-bundle.pem";

impl Site {
    /// Starts a tunnel, and logs in once.
    fn visit(&self) -> Result<(), String> {
        log_in(self.rig.forward(LOGIN).port(), "app", &self.apps_password()).map(drop)
    }

    fn fetches(&self) -> usize {
        self.rig.sim.view().count(Action::GetRdsBundle)
    }
}

#[track_caller]
fn assert_refused(outcome: Result<(), String>, complaint: &str) {
    let error = outcome.unwrap_err();
    assert!(error.contains(complaint), "{error}");
}

fn stranger(host: &str) -> StandIn {
    StandIn::start(host, |_, _| true)
}

#[test]
fn the_bundle_is_fetched_once_and_again_only_if_it_is_damaged_or_lacks_the_issuer() {
    let site = Site::start();
    site.visit().unwrap();
    site.visit().unwrap();
    assert_eq!(site.fetches(), 1);

    let cache =
        site.rig.home().join(".cache/ssm-tunnel/rds-bundles").read_dir().unwrap().next().unwrap().unwrap();
    fs::write(cache.path(), "-----BEGIN CERT").unwrap();
    site.visit().unwrap();
    assert_eq!(site.fetches(), 2);

    let moved = stranger(HOST);
    site.rig.sim.map_host(HOST, moved.server.addr());
    site.rig.sim.publish_rds_bundle(&moved.certificate);
    site.visit().unwrap();
    site.visit().unwrap();
    assert_eq!(site.fetches(), 3);
}

#[test]
fn a_bundle_that_cant_be_kept_is_used_all_the_same() {
    let site = Site::start();
    site.rig.write(".cache", "a file in place of the folder");
    site.visit().unwrap();
}

#[test]
fn with_no_bundle_nothing_is_dialled_and_the_next_connection_tries_again() {
    let site = Site::start();
    let forward = site.rig.forward(LOGIN);
    let visit = |forward: &Forward| log_in(forward.port(), "app", &site.apps_password()).map(drop);
    site.rig.sim.fault(Action::GetRdsBundle, Fault::Fail(404, "NoSuchKey"));
    assert_refused(visit(&forward), "rds-ca-bundle.pem");
    site.rig.sim.clear_fault(Action::GetRdsBundle);
    site.rig.sim.publish_rds_bundle("<html>Sign in to this network</html>");
    assert_refused(visit(&forward), "holds no certificate");

    let in_clear = servers::closed_port();
    let not_trusted = harness::rds::account("postgres", 5432);
    not_trusted.sim.publish_rds_bundle(&site.database.certificate);
    for (url, complaint) in
        [(format!("http://{}", in_clear.addr()), "over HTTPS"), (not_trusted.sim.endpoint(), "is not signed")]
    {
        let mut command = site.rig.tunnel(&format!("forward --target {TARGET} --local-port 0 {LOGIN}"));
        assert_refused(
            visit(&Forward::start(command.env("AWS_ENDPOINT_URL_RDS_TRUSTSTORE", url))),
            complaint,
        );
    }
    assert_eq!(site.database.server.connections(), 0);

    site.rig.sim.publish_rds_bundle(&site.database.certificate);
    visit(&forward).unwrap();
}

#[test]
fn the_users_file_wins_however_it_was_saved_and_may_be_corrected_while_the_tunnel_runs() {
    let site = Site::start();
    let forward = site.rig.forward(LOGIN);
    let visit = || log_in(forward.port(), "app", &site.apps_password()).map(drop);
    site.rig.write(OWN_BUNDLE, "");
    assert_refused(visit(), "holds no certificate");
    site.rig
        .tunnel(&format!("forward --target {TARGET} --local-port 0 {LOGIN}"))
        .run()
        .exits(2, &["holds no"]);
    site.rig.write(OWN_BUNDLE, &stranger(HOST).certificate);
    assert_refused(visit(), "not signed by any in");
    site.rig.write(OWN_BUNDLE, format!("\u{feff}{}", site.database.certificate.replace('\n', "\r\n")));
    visit().unwrap();
    assert_eq!(site.fetches(), 0);
}

#[test]
fn a_server_with_another_issuer_or_another_name_hears_nothing() {
    let site = Site::start();
    let elsewhere = stranger("other.abc.us-east-1.rds.amazonaws.com");
    site.rig.sim.publish_rds_bundle(&elsewhere.certificate);
    for (impostor, complaint) in
        [(elsewhere, "is for another name"), (stranger(HOST), "not signed by an authority")]
    {
        site.rig.sim.map_host(HOST, impostor.server.addr());
        assert_refused(site.visit(), complaint);
        assert!(impostor.heard().is_empty());
    }
}

#[test]
fn a_server_that_avoids_tls_hears_only_the_request_for_it() {
    let site = Site::start();
    for (answer, complaint) in [
        (&b"NR\0\0\0\x08\0\0\0\x03"[..], "offers no TLS"),
        (b"SR\0\0\0\x08\0\0\0\x03", "its TLS failed"),
        (b"E\0\0\0\x0aMpay\0\0", "could not take another connection"),
        (b"HTTP/1.1 400", "engine is postgres"),
    ] {
        let (report, heard) = std::sync::mpsc::channel();
        let server = servers::serve(move |mut stream| {
            stream.read_exact(&mut [0; 8])?;
            stream.write_all(answer)?;
            let mut rest = Vec::new();
            let _ = stream.read_to_end(&mut rest);
            report.send(rest).map_err(std::io::Error::other)
        });
        site.rig.sim.map_host(HOST, server.addr());
        assert_refused(site.visit(), complaint);
        assert!(!String::from_utf8_lossy(&heard.recv().unwrap()).contains("X-Amz-"));
    }
}

#[test]
fn a_proxy_is_checked_against_public_roots_and_fetches_nothing() {
    const PROXY: &str = "pool.proxy-abc.us-east-1.rds.amazonaws.com";
    let site = Site::start();
    let proxy = stranger(PROXY);
    site.rig.sim.add_database(Database::new("pool", "POSTGRESQL", PROXY, 5432));
    site.rig.sim.map_host(PROXY, proxy.server.addr());
    site.rig.sim.publish_rds_bundle(&proxy.certificate);
    let forward = site.rig.forward("--rds pool --rds-user app --rds-login");
    let outcome = log_in(forward.port(), "app", &site.password("--rds pool --username app"));
    assert_refused(outcome.map(drop), "not signed by");
    assert_eq!(site.fetches(), 0);
}
