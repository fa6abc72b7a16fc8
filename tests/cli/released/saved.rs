//! `ssm-tunnel.toml`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use harness::{Forward, PATIENCE, Rig, Run, assert_echoes, free_port};
use serde_json::{Value, json};
use ssm_sim::{Action, Document, Endpoint, Options, TARGET, Target, servers};

use super::{add_profile_and_authority, assert_assumed_both_roles, assert_extends, fixture, frozen};

const UP: &str = "up --config project/ssm-tunnel.toml";
/// A pause that the file's `linger` must sit out.
const LONG_PAUSE: Duration = Duration::from_secs(3);

/// Returns a rig that has the file, and the local port that the file names.
fn start() -> (Rig, u16) {
    let (rig, port) = (Rig::with(Options { tls: true, ..Options::default() }), free_port());
    add_profile_and_authority(&rig);
    rig.write("project/ssm-tunnel.toml", fixture("ssm-tunnel.toml", &rig, port));
    (rig, port)
}

#[test]
fn each_key_keeps_its_meaning_with_hyphens() {
    assert_each_key_keeps_its_meaning("hyphens", 3);
}

#[test]
fn each_key_keeps_its_meaning_with_underscores() {
    assert_each_key_keeps_its_meaning("underscores", 2);
}

/// Runs the saved tunnel `name`, which has that many `forwards`.
fn assert_each_key_keeps_its_meaning(name: &str, forwards: usize) {
    let slow = servers::serve(|mut stream| {
        stream.read_exact(&mut [0])?;
        std::thread::sleep(LONG_PAUSE);
        stream.write_all(b"reply")
    });
    let (rig, port) = start();
    let closed = servers::closed_port();
    rig.sim.map_port("db.internal", 5432, slow.addr());
    rig.sim.add_document("Team-Forward", Document::PortForwardingToRemoteHost);
    let mut up = rig.tunnel(&format!("{UP} {name} --json"));
    // Only the file can lead to Systems Manager, and only the file trusts it.
    up.env("AWS_ENDPOINT_URL_SSM", format!("https://{}", closed.addr()));
    let mut process = up.env_remove("AWS_CA_BUNDLE").env_remove("SSL_CERT_FILE").start();
    process.wait_for_stderr("Waiting");
    process.stop().succeeds();
    for id in [TARGET, "i-0fedcba9876543210"] {
        rig.sim.add_target(Target::new(id).tag("Role", "bastion"));
    }

    let mut process = up.start();
    let expected = [
        json!({ "name": name, "local_host": "::1", "local_port": port, "remote_host": "db.internal", "remote_port": 5432 }),
        json!({ "local_host": "127.0.0.1", "remote_host": "cache.internal", "remote_port": 6379 }),
        json!({ "local_host": "::1", "remote_host": "fd00::2", "remote_port": 80 }),
    ];
    for expected in &expected[..forwards] {
        assert_extends(&serde_json::from_str(&process.stdout_line()).unwrap(), expected, &[]);
    }
    let mut connection = TcpStream::connect(("::1", port)).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection.write_all(b"?").and_then(|()| connection.shutdown(Shutdown::Write)).unwrap();
    assert_eq!(std::io::read_to_string(connection).unwrap(), "reply");

    let sessions = rig.sim.sessions();
    assert_eq!(sessions.len(), 2 * forwards);
    assert!(sessions.iter().all(|it| it.document == "Team-Forward" && it.reason.as_deref() == Some("1234")));
    assert_assumed_both_roles(&rig);
    let call = rig.sim.view().last(Action::StartSession);
    assert_eq!(call.region, "eu-west-1");
    assert!(call.identity.unwrap().ends_with("assumed-role/second/alex"));
    process.stop().succeeds();
}

#[test]
#[cfg(unix)]
fn a_sockets_path_starts_from_the_file_or_from_the_home() {
    use std::os::unix::net::UnixStream;

    let ((rig, _), echo) = (start(), servers::echo());
    rig.sim.map_target_port(80, echo.addr());
    for (name, path) in [("inline", "project/web.sock"), ("dotted", "web.sock")] {
        let _tunnel = Forward::start(&mut rig.tunnel(&format!("{UP} {name}")));
        let (mut socket, mut echoed) = (UnixStream::connect(rig.home().join(path)).unwrap(), [0; 5]);
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(b"hello").and_then(|()| socket.read_exact(&mut echoed)).unwrap();
        assert_eq!(&echoed, b"hello");
    }
    assert!(rig.sim.view().last(Action::StartSession).identity.unwrap().contains("assumed-role/first"));
}

#[test]
fn instance_connect_uses_the_endpoint_that_is_named() {
    let ((rig, _), echo) = (start(), servers::echo());
    rig.sim.map_target_port(22, echo.addr());
    ["eice-1", "eice-2"].into_iter().for_each(|id| rig.sim.add_endpoint(Endpoint::new(id)));
    for (name, endpoint) in [("ssh.one", "eice-1"), ("ssh.two", "eice-2")] {
        assert_echoes(&Forward::start(&mut rig.tunnel(&format!("{UP} {name}"))).connect(), b"hello");
        assert_eq!(rig.sim.view().last(Action::OpenTunnel).parameters["instanceConnectEndpointId"], endpoint);
    }
}

#[test]
fn a_discovered_file_keeps_its_keys_in_each_encoding() {
    let text = frozen("discovered.toml");
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for content in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.clone().into(), text.into()] {
        let (rig, _) = start();
        rig.write("ssm-tunnel.toml", content);
        let printed = rig.tunnel("exec --tunnel db --json -- true").run().succeeds().text();
        let host = |line| serde_json::from_str::<Value>(line).unwrap()["remote_host"].clone();
        assert_eq!(printed.lines().map(host).collect::<Vec<_>>(), ["db.internal", "cache.internal"]);
        let call = rig.sim.view().last(Action::StartSession);
        assert_eq!((&*call.access_key, &*call.region), ("AKIDSTAGING", "eu-west-1"));
    }
}
