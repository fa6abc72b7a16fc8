//! `forward` on a good day.

use std::io::{Read, Write};
use std::net::{Ipv6Addr, TcpListener, TcpStream};
use std::thread;

use harness::{Forward, Rig, Run, Signal, assert_echoes, assert_reset, connect, free_port, random_bytes};
use serde_json::{Value, json};
use ssm_sim::{Action, Document, Options, TARGET, Target, servers};

#[test]
fn reaches_a_remote_host_and_reports_where_it_listens() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.map_port("db.internal", 5432, echo.addr());
    rig.sim.set(|settings| settings.customer_message = "Mind the \u{1b}[31mgap".into());
    let mut forward = rig.forward("--remote-host db.internal --port 5432 --reason 'ticket \"7\" & more'");
    let port = forward.port();
    let expected = json!({
        "local_host": "127.0.0.1", "local_port": port, "local_endpoint": format!("127.0.0.1:{port}"),
        "target": TARGET, "remote_host": "db.internal", "remote_port": 5432,
    });
    assert_eq!(forward.report, expected);
    assert_echoes(&forward.connect(), &random_bytes(1, 100_000));

    let session = &rig.sim.sessions()[0];
    assert_eq!(session.document, "AWS-StartPortForwardingSessionToRemoteHost");
    assert_eq!(session.reason.as_deref(), Some("ticket \"7\" & more"));
    let finished = forward.process.stop().exits(0, &["Mind the \\u{1b}[31mgap", "db.internal:5432"]);
    assert_eq!(finished.text(), "");
}

#[test]
fn two_hundred_connections_share_one_session_with_and_without_tls() {
    for tls in [false, true] {
        let (rig, echo) = (Rig::with(Options { tls, ..Options::default() }), servers::echo());
        let forward = rig.forward(&format!("--port {}", echo.port()));
        let connections: Vec<_> = (0..200).map(|_| forward.connect()).collect();
        rig.sim.wait_for("200 streams", |view| view.sessions[0].open_streams == 200);
        thread::scope(|scope| {
            for (connection, seed) in connections.iter().zip(0..) {
                scope.spawn(move || assert_echoes(connection, &random_bytes(seed, 2000)));
            }
        });
        assert_eq!(rig.sim.sessions()[0].dials, 200);
    }
}

#[test]
fn listens_on_the_remote_ports_number_unless_that_is_privileged() {
    let (rig, echo, port) = (Rig::start(), servers::echo(), free_port());
    rig.sim.map_host("db.internal", echo.addr());
    let start = |port| {
        Forward::start(
            &mut rig.tunnel(&format!("forward --target {TARGET} --remote-host db.internal --port {port}")),
        )
    };
    assert_eq!(start(port).port(), port);
    assert!(start(443).port() > 1024);
}

#[test]
fn listens_on_both_loopbacks() {
    TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).expect("this test needs the address ::1");
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward = rig.forward(&format!("--port {}", echo.port()));
    let over_ipv6 = TcpStream::connect((Ipv6Addr::LOCALHOST, forward.port())).unwrap();
    over_ipv6.set_read_timeout(Some(harness::PATIENCE)).unwrap();
    for connection in [over_ipv6, forward.connect()] {
        assert_echoes(&connection, b"hello");
    }
}

#[test]
fn a_wide_bind_gets_a_warning() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let mut forward = rig.forward(&format!("--port {} --bind 0.0.0.0 -q", echo.port()));
    assert_echoes(&forward.connect(), b"hello");
    let stderr = forward.process.stop().exits(0, &["warning: 0.0.0.0:", "other machines"]).stderr;
    assert_eq!(stderr.lines().count(), 1, "-q leaves only the warning");
}

#[test]
fn each_dash_l_is_a_forward_of_its_own() {
    let rig = Rig::start();
    let [one, two] = [b"one", b"two"].map(|name| servers::serve(move |mut stream| stream.write_all(name)));
    rig.sim.map_host("db.internal", one.addr());
    rig.sim.map_host("fd00::2", two.addr());
    let mut process = rig
        .tunnel(&format!("forward --target {TARGET} --json -L 0:db.internal:1 -L 127.0.0.1:0:[fd00::2]:2"))
        .start();
    for (host, greeting) in [("db.internal", "one"), ("fd00::2", "two")] {
        let report: Value = serde_json::from_str(&process.stdout_line()).unwrap();
        let reply = std::io::read_to_string(connect(report["local_port"].as_u64().unwrap() as u16)).unwrap();
        assert_eq!((report["remote_host"].as_str(), reply.as_str()), (Some(host), greeting));
    }
}

#[test]
#[cfg(unix)]
fn a_local_socket_is_private_replaces_a_stale_one_and_is_removed() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::net::{UnixListener, UnixStream};

    let (rig, echo) = (Rig::start(), servers::echo());
    let path = rig.home().join("db.sock");
    drop(UnixListener::bind(&path).unwrap());
    let arguments = format!("forward --target {TARGET} --port {} --local-socket db.sock", echo.port());
    let mut forward = Forward::start(&mut rig.tunnel(&arguments));
    assert_eq!(
        (&forward.report["local_endpoint"], &forward.report["local_port"]),
        (&json!(path.canonicalize().unwrap()), &Value::Null)
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    rig.tunnel(&arguments).run().exits(6, &["db.sock"]);

    let (mut socket, mut reply) = (UnixStream::connect(&path).unwrap(), [0; 5]);
    socket.write_all(b"hello").unwrap();
    socket.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"hello");
    // The client is still connected, and would take the close for the end of its reply.
    forward.process.stop().exits(7, &["cut a connection to db.sock short"]);
    assert!(!path.exists());

    rig.write("db.sock", "precious");
    rig.tunnel(&arguments).run().exits(6, &["db.sock"]);
    assert_eq!(std::fs::read(path).unwrap(), b"precious");

    // No client could connect to this one.
    rig.tunnel(&arguments.replace("db.sock", &"s".repeat(120))).run().exits(6, &["short path"]);
}

#[test]
fn a_custom_document_is_used() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.add_document("Team-Forward", Document::PortForwardingToRemoteHost);
    rig.sim.map_host("db.internal", echo.addr());
    assert_echoes(
        &rig.forward("--remote-host db.internal --port 1 --document Team-Forward").connect(),
        b"hello",
    );
    assert_eq!(rig.sim.sessions()[0].document, "Team-Forward");
}

#[test]
fn an_agent_without_smux_serves_connections_in_turn() {
    let rig = Rig::start();
    let server = servers::serve(|mut stream| {
        stream.write_all(b"hi")?;
        std::io::copy(&mut &stream, &mut &stream).map(drop)
    });
    rig.sim.add_target(Target::new(TARGET).agent("2.3.1000.0"));
    let mut forward = rig.forward(&format!("--port {} --linger 100ms", server.port()));
    for seed in 0..3 {
        for mut connection in [forward.connect(), forward.connect()] {
            let mut greeting = [0; 2];
            connection.read_exact(&mut greeting).unwrap();
            assert_eq!(&greeting, b"hi");
            assert_echoes(&connection, &random_bytes(seed, 20_000));
        }
    }
    let stderr = forward.process.stop().exits(0, &["2.3.1000.0"]).stderr;
    assert_eq!(stderr.matches("one connection at a time").count(), 1);
    rig.sim.wait_for("the sessions to end", |view| view.all_ended());
}

#[test]
fn a_refused_connection_is_reset_and_the_forward_lives_on() {
    let (rig, closed) = (Rig::start(), servers::closed_port());
    rig.sim.map_host("db.internal", closed.addr());
    let mut forward = rig.forward("--remote-host db.internal --port 5432");
    assert_reset(&forward.connect());
    forward.process.wait_for_stderr("can't reach db.internal:5432");
    assert_reset(&forward.connect());
    forward.process.stop().succeeds();
    assert_eq!(rig.sim.view().count(Action::StartSession), 1);
}

#[test]
fn each_stop_signal_ends_the_session_both_ways_and_resets_connections() {
    let (rig, echo) = (Rig::start(), servers::echo());
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let mut forward = rig.forward(&format!("--port {}", echo.port()));
        let connection = forward.connect();
        assert_echoes(&connection, b"hello");
        forward.process.signal(signal);
        forward.process.wait().succeeds();
        assert_reset(&connection);
        let session = rig.sim.sessions().pop().unwrap();
        assert!(
            session.is_ended() && session.terminate_flag && session.terminate_call,
            "{signal:?}: {session:?}"
        );
    }
}

#[test]
fn malformed_messages_are_ignored_and_an_oversized_one_ends_only_its_session() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward = rig.forward(&format!("--port {}", echo.port()));
    let connection = forward.connect();
    for (seed, len) in [0, 3, 115, 119, 120, 5000, 1 << 20].into_iter().enumerate() {
        let mut junk = random_bytes(seed as u64, len);
        rig.sim.all_sessions().send_raw(&junk);
        junk.splice(..len.min(4), 116_u32.to_be_bytes());
        rig.sim.all_sessions().send_raw(&junk);
    }
    rig.sim.all_sessions().pause_publication();
    assert_echoes(&connection, b"still here");

    rig.sim.all_sessions().send_raw(&vec![0; (1 << 20) + 1]);
    assert_reset(&connection);
    forward.process.wait_for_stderr("larger than 1 MiB");
    assert_echoes(&forward.connect(), b"and again");
}

#[test]
fn the_port_can_be_spelt_as_in_terraform() {
    let (rig, echo) = (Rig::start(), servers::echo());
    assert_echoes(&rig.forward(&format!("--remote-port {}", echo.port())).connect(), b"hello");
}
