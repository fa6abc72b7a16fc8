//! Commands that carry bytes.

use std::fs::File;
use std::net::TcpListener;
use std::process::Stdio;

use harness::daemons::Sshd;
use harness::{Forward, Process, Run, Signal, assert_echoes, assert_reset, random_bytes};
use ssm_sim::{TARGET, View, servers};

use super::{BINARY, TO_ECHO, Wine};
use crate::{assert_forwards_through_a_cut, guest};

/// Every byte value, then what a stream in text mode would change or stop at, then noise.
fn awkward_bytes() -> Vec<u8> {
    [(0..=255).collect(), b"\r\n\n\r\x1a\r\n\xef\xbb\xbf".to_vec(), random_bytes(1, 200_000)].concat()
}

#[test]
fn a_forward_carries_on_through_a_cut_and_stops_for_ctrl_c() {
    let wine = Wine::start();
    assert_forwards_through_a_cut(&wine.rig, wine.tunnel(""));
}

/// Most of these clients come to read only after the reset.
#[test]
fn connections_that_are_refused_or_lose_their_session_are_reset() {
    let (wine, closed) = (Wine::start(), servers::closed_port());
    let start = || Forward::start(&mut wine.tunnel(&format!("forward {TO_ECHO}")));
    let forward = start();
    let connections = [(); 20].map(|()| forward.connect());
    connections.iter().for_each(|connection| assert_echoes(connection, b"hello"));
    wine.rig.sim.all_sessions().end("The target is rebooting");
    connections.iter().for_each(|connection| drop(assert_reset(connection)));

    wine.rig.sim.map_port("db.internal", 80, closed.addr());
    let forward = start();
    [(); 20].map(|()| forward.connect()).iter().for_each(|connection| drop(assert_reset(connection)));
}

#[test]
fn stdio_that_is_stopped_in_a_long_input_says_that_it_was_cut_off() {
    let wine = Wine::start();
    let sink = servers::serve(|mut stream| std::io::copy(&mut stream, &mut std::io::sink()).map(drop));
    let mut process = wine.tunnel(&format!("stdio --target {TARGET} --port {}", sink.port())).start();
    let mut stdin = process.take_stdin();
    std::thread::spawn(move || std::io::copy(&mut std::io::repeat(0), &mut stdin));
    wine.rig.sim.wait_for("the upload", |view| view.sessions.iter().any(|it| it.from_client.bytes > 50_000));
    process.signal(Signal::SIGINT);
    process.wait().exits(7, &["the input was cut off"]);
}

#[test]
fn stdio_is_byte_exact_from_a_pipe_and_from_a_file() {
    let (wine, data) = (Wine::start(), awkward_bytes());
    let len = data.len() as u64;
    let server = servers::serve(move |stream| {
        std::io::copy(&mut std::io::Read::take(&stream, len), &mut &stream).map(drop)
    });
    let stdio = || wine.tunnel(&format!("stdio --target {TARGET} --port {} --linger 1h -vv", server.port()));
    assert!(stdio().feed(data.clone()).succeeds().stdout == data);

    let file = File::open(wine.rig.write("input", &data)).unwrap();
    let mut process = Process::spawn(stdio().stdin(file).stdout(Stdio::piped()).stderr(Stdio::piped()));
    assert!(process.wait().succeeds().stdout == data);
    assert!(wine.rig.sim.view().all_ended());
}

#[test]
fn ssh_uses_it_as_its_proxy_command() {
    let (wine, sshd, data) = (Wine::start(), Sshd::start(), awkward_bytes());
    wine.rig.sim.map_target_port(22, sshd.addr());
    // Linux's ssh hangs up on its proxy, which Wine would die of. So the binary learns of the end from its stdin.
    let config =
        sshd.client_config(&format!("nohup wine '{}' stdio --target %h --port %p", guest(BINARY).display()));
    let finished =
        wine.host_command("ssh").arg("-F").arg(config).args([TARGET, "cat; exit 42"]).feed(data.clone());
    assert!(finished.exits(42, &[]).stdout == data);
    let view = wine.rig.sim.wait_for("the session to end", View::all_ended);
    assert_eq!(view.sessions[0].document, "AWS-StartSSHSession");
}

/// Linux refuses the second bind whatever the binary asks for, so this shows the error and not Windows's own rule.
#[test]
fn a_port_in_use_is_exit_6_even_under_a_wildcard() {
    let wine = Wine::start();
    for address in ["127.0.0.1:0", "0.0.0.0:0"] {
        let taken = TcpListener::bind(address).unwrap();
        let port = taken.local_addr().unwrap().port();
        let finished = wine.tunnel(&format!("forward {TO_ECHO} --local-port {port}")).run();
        finished.exits(6, &[&format!("127.0.0.1:{port}"), "hint:"]);
    }
    assert!(wine.rig.sim.calls().is_empty());
}

#[test]
fn a_local_socket_is_refused_before_any_call() {
    let wine = Wine::start();
    wine.tunnel(&format!("forward {TO_ECHO} --local-socket db.sock"))
        .run()
        .exits(2, &["Windows", "--local-port"]);
    assert!(wine.rig.sim.calls().is_empty() && !wine.rig.home().join("db.sock").exists());
}
