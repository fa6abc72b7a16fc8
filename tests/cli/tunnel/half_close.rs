//! Whether a client that has stopped sending is still there to read, as each kind of real socket and pipe shows it.
#![cfg(unix)]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;

use harness::ends::{Destination, Tunnel, Via, assert_receives};
use harness::{Rig, Run};
use ssm_sim::TARGET;

/// It comes after 3 s of silence, which is more than a client that has left is given.
const WAITING: &str = "to reply or close";

fn read_all(mut stream: impl Read) -> Vec<u8> {
    let mut received = Vec::new();
    stream.read_to_end(&mut received).unwrap();
    received
}

fn ask(mut client: &TcpStream, server: &TcpStream) {
    client.write_all(b"query").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_receives(server, b"query");
}

fn answer(mut server: &TcpStream) {
    server.write_all(b"reply").unwrap();
    server.shutdown(Shutdown::Both).unwrap();
}

#[test]
fn stdio_waits_for_a_slow_reply_and_says_so() {
    let Tunnel { ends, process, .. } = &mut Tunnel::open(Via::Stdio, "");
    ask(&ends.client, &ends.server);
    process.wait_for_stderr(WAITING);
    answer(&ends.server);
    assert_eq!(read_all(&ends.client), b"reply");
    process.wait().succeeds();
}

#[test]
#[cfg(target_os = "linux")]
fn a_half_closed_client_gets_a_reply_with_a_long_pause_in_it() {
    let rig = Rig::start();
    let destination = Destination::start();
    let mut waiting = Vec::new();
    for (bind, host) in [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("::", "127.0.0.1")] {
        let forward = rig.forward(&format!("--port {} --bind {bind}", destination.port()));
        let client = TcpStream::connect((host, forward.port())).unwrap();
        let mut server = destination.accept();
        ask(&client, &server);
        server.write_all(b"slow ").unwrap();
        waiting.push((forward, client, server));
    }
    for (forward, client, server) in waiting {
        forward.process.wait_for_stderr(WAITING);
        answer(&server);
        assert_eq!(read_all(&client), b"slow reply");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn so_does_a_client_of_the_proxy() {
    let rig = Rig::start();
    let destination = Destination::start();
    let proxy = harness::proxy::proxy(&rig, "");
    let client = harness::socks(proxy.port(), "localhost", destination.port()).unwrap();
    let server = destination.accept();
    ask(&client, &server);
    proxy.process.wait_for_stderr(WAITING);
    answer(&server);
    assert_eq!(read_all(&client), b"reply");
}

#[test]
fn so_does_a_client_of_a_unix_socket() {
    let rig = Rig::start();
    let destination = Destination::start();
    let arguments = format!("forward --target {TARGET} --port {} --local-socket db", destination.port());
    let forward = harness::Forward::start(&mut rig.tunnel(&arguments));
    let mut client = UnixStream::connect(rig.home().join("db")).unwrap();
    client.write_all(b"query").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let server = destination.accept();
    assert_receives(&server, b"query");
    forward.process.wait_for_stderr(WAITING);
    answer(&server);
    assert_eq!(read_all(&client), b"reply");
}

#[test]
#[cfg(target_os = "linux")]
fn a_plain_http_client_that_half_closes_gets_its_response_and_one_that_leaves_frees_its_connection() {
    let rig = Rig::start();
    let destination = Destination::start();
    let mut proxy = harness::proxy::proxy(&rig, "");
    let request = |start: &str, end: &str| {
        let mut client = harness::connect(proxy.port());
        write!(client, "{start} http://localhost:{}/ HTTP/1.1\r\n{end}", destination.port()).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let server = destination.accept();
        harness::proxy::read_head(&server).unwrap();
        (client, server)
    };
    let (client, mut server) = request("POST", "Content-Length: 5\r\n\r\nquery");
    assert_receives(&server, b"query");
    server.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nslow ").unwrap();
    proxy.process.wait_for_stderr("to reply or close");
    server.write_all(b"reply").unwrap();
    assert!(read_all(&client).ends_with(b"\r\n\r\nslow reply"));

    let (client, server) = request("GET", "\r\n");
    drop(client);
    assert_eq!(read_all(&server), b"");
    assert!(!proxy.process.stop().succeeds().stderr.contains("warning"));
}

#[test]
#[cfg(target_os = "linux")]
fn stdio_on_a_tcp_socket_sees_that_its_client_has_closed() {
    use std::os::fd::OwnedFd;

    let rig = Rig::start();
    let destination = Destination::start();
    let inetd = Destination::start();
    let harness::ends::Ends { mut client, server: socket } = inetd.connect_through(inetd.port());
    let mut command = rig.tunnel(&format!("stdio --target {TARGET} --port {}", destination.port()));
    command.stdin(OwnedFd::from(socket.try_clone().unwrap())).stdout(OwnedFd::from(socket));
    let mut process = harness::Process::spawn(command.stderr(std::process::Stdio::piped()));
    client.write_all(b"upload").unwrap();
    drop(client);
    assert_eq!(read_all(destination.accept()), b"upload");
    assert_eq!(process.wait().succeeds().stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_that_leaves_while_it_waits_frees_its_connection_with_no_failure() {
    let Tunnel { ends, mut process, rig: _rig, .. } = Tunnel::open(Via::Forward, "-v");
    ask(&ends.client, &ends.server);
    process.wait_for_stderr(WAITING);
    drop(ends.client);
    assert_eq!(read_all(&ends.server), b"");
    let stderr = process.stop().succeeds().stderr;
    assert!(!stderr.contains("silent") && !stderr.contains("warning"), "{stderr}");
}

#[test]
fn stdio_whose_reader_has_left_delivers_its_input_and_does_not_wait() {
    let rig = Rig::start();
    let destination = Destination::start();
    let mut process = rig.tunnel(&format!("stdio --target {TARGET} --port {}", destination.port())).start();
    drop(process.take_stdout());
    process.take_stdin().write_all(b"upload").unwrap();
    assert_eq!(read_all(destination.accept()), b"upload");
    assert_eq!(process.wait().succeeds().stderr, "");
}

#[test]
fn stopping_stdio_while_it_waits_for_the_reply_is_exit_7() {
    let Tunnel { ends, process, .. } = &mut Tunnel::open(Via::Stdio, "");
    ask(&ends.client, &ends.server);
    process.wait_for_stderr(WAITING);
    process.stop().exits(7, &["stopped while waiting for the rest of the reply"]);
}
