//! An office network: a real proxy with a password, and a private certificate authority.

use std::process::Command;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness::daemons::Tinyproxy;
use harness::{Forward, Rig, Run, assert_echoes, random_bytes};
use ssm_sim::{ACCESS_KEY, Action, Key, Options, SECRET_KEY, TARGET, View, servers};

const SESSION_TOKEN: &str = "dummy-session-token";
const WRONG_PASSWORD: &str = "last-years-password";

fn secure_rig() -> Rig {
    let rig = Rig::with(Options { tls: true, host: "localhost".into(), ..Options::default() });
    let key = Key::user("tester", ACCESS_KEY, SECRET_KEY);
    rig.sim.add_key(key.temporary(SESSION_TOKEN, Duration::from_secs(3600)));
    rig
}

fn forward(rig: &Rig, proxy: &str) -> Command {
    let mut command = rig.tunnel(&format!(
        "-vv forward --target {TARGET} --remote-host db.internal --port 5432 --local-port 0 --sessions 1"
    ));
    command.env_remove("SSL_CERT_FILE").envs([("HTTPS_PROXY", proxy), ("AWS_SESSION_TOKEN", SESSION_TOKEN)]);
    command
}

#[track_caller]
fn assert_no_secret(stderr: &str) {
    let passwords = [Tinyproxy::PASSWORD, WRONG_PASSWORD];
    let logins = passwords.map(|it| BASE64_STANDARD.encode(format!("{}:{it}", Tinyproxy::USER)));
    let others = [SECRET_KEY, SESSION_TOKEN, "Signature=", "TokenValue", "/v1/data-channel"];
    for secret in logins.iter().map(String::as_str).chain(passwords).chain(others) {
        assert!(!stderr.contains(secret), "{secret} is in:\n{stderr}");
    }
}

#[test]
fn calls_the_websocket_and_a_resume_all_go_through_it() {
    let (rig, echo) = (secure_rig(), servers::echo());
    let proxy = Tinyproxy::start(&rig);
    rig.sim.map_host("db.internal", echo.addr());
    let mut forward = Forward::start(&mut forward(&rig, &proxy.url(Tinyproxy::PASSWORD)));
    let connection = forward.connect();
    assert_echoes(&connection, &random_bytes(1, 100_000));
    rig.sim.all_sessions().cut();
    assert_echoes(&connection, &random_bytes(2, 100_000));
    drop(connection);

    assert_no_secret(&forward.process.stop().stderr);
    let view = rig.sim.wait_for("the session to end", View::all_ended);
    let actions = [Action::StartSession, Action::ResumeSession, Action::OpenDataChannel];
    assert_eq!(actions.map(|action| view.count(action)), [1, 1, 2]);
    assert_eq!(proxy.requests(), rig.sim.connections());
}

#[test]
fn a_wrong_password_is_tried_once() {
    let rig = secure_rig();
    let proxy = Tinyproxy::start(&rig);
    let output = forward(&rig, &proxy.url(WRONG_PASSWORD)).run();
    assert_no_secret(&output.exits(2, &["wants a valid user name and password"]).stderr);
    assert_eq!((proxy.requests(), rig.sim.calls().len()), (1, 0));
}

#[test]
fn an_untrusted_certificate_is_refused() {
    let rig = secure_rig();
    let proxy = Tinyproxy::start(&rig);
    let output = forward(&rig, &proxy.url(Tinyproxy::PASSWORD)).env_remove("AWS_CA_BUNDLE").run();
    assert_no_secret(
        &output.exits(7, &["TLS handshake with localhost", "certificate", "--ca-bundle"]).stderr,
    );
    assert!(proxy.requests() > 0 && rig.sim.calls().is_empty());
}
