//! A connector's process, and the commands that use one. How its connections end is tested in `src/tunnel/tests`, and
//! here only where a real kernel has a say.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use harness::connector::Connector;
use harness::ends::{Destination, Ends, assert_receives};
use harness::{
    Forward, FullPipe, Process, Rig, Run, abort, assert_echoes, assert_reset, connect, random_bytes, socks,
};
use ssm_sim::{Action, Document, TARGET, servers};

/// A simulator whose target runs a connector, and a destination that this allows.
struct Site {
    rig: Rig,
    connector: Connector,
    destination: Destination,
}

impl Site {
    fn start() -> Self {
        let rig = Rig::start();
        // Forwarding to the target's own port is the only permission that it needs.
        rig.sim.set(|settings| {
            settings.denied_documents = vec![Document::PortForwardingToRemoteHost, Document::Ssh]
        });
        let destination = Destination::start();
        let connector = Connector::start(&format!("localhost:{}", destination.port()));
        Self { rig, connector, destination }
    }

    fn command(&self, command: &str, rest: &str) -> Command {
        let port = self.destination.port();
        self.rig
            .tunnel(&format!("{command} --target {TARGET} {} --port {port} {rest}", self.connector.flags()))
    }

    fn forward(&self, flags: &str) -> (Forward, Ends) {
        let forward = Forward::start(&mut self.command("forward", &format!("--local-port 0 {flags}")));
        let ends = self.destination.connect_through(forward.port());
        ends.converse();
        (forward, ends)
    }
}

#[track_caller]
fn assert_ends_with(mut stream: &TcpStream, expected: &[u8]) {
    let mut received = Vec::new();
    stream.read_to_end(&mut received).unwrap();
    assert!(
        received == expected,
        "{} bytes arrived, which are not the {} sent",
        received.len(),
        expected.len()
    );
}

#[test]
fn one_connection_uses_every_session_and_the_log_has_its_bytes() {
    let mut site = Site::start();
    let (mut forward, ends) = site.forward("--sessions 3");
    let data = random_bytes(1, 600_000);
    ends.upload(&data);
    ends.client.shutdown(Shutdown::Write).unwrap();
    assert_ends_with(&ends.server, b"");
    ends.download(&data);
    drop(ends.server);
    assert_ends_with(&ends.client, b"");
    forward.process.stop().succeeds();

    let sessions = site.rig.sim.sessions();
    assert_eq!(sessions.len(), 3);
    assert!(sessions.iter().all(|it| it.parameters["portNumber"] == site.connector.port.to_string()));
    assert!(site.rig.sim.view().all_ended());
    assert_eq!(site.connector.next_entry()["event"], "opened");
    let entry = site.connector.next_entry();
    assert_eq!([&entry["event"], &entry["host"], &entry["address"]], ["closed", "localhost", "127.0.0.1"]);
    assert_eq!([&entry["sent"], &entry["received"]], [603_000; 2]);
    assert_eq!(entry["claimed_session"], sessions[0].id);
    humantime::parse_rfc3339(entry["time"].as_str().unwrap()).unwrap();
}

#[test]
fn a_reset_arrives_as_itself_from_either_side() {
    let site = Site::start();
    let (forward, ends) = site.forward("");
    abort(ends.client);
    assert_reset(&ends.server);

    let ends = site.destination.connect_through(forward.port());
    ends.converse();
    abort(ends.server);
    assert_reset(&ends.client);
    forward.process.wait_for_stderr("reset the connection");
}

#[test]
fn killing_either_process_resets_both_ends() {
    let mut site = Site::start();
    let (mut forward, ends) = site.forward("");
    forward.process.kill();
    assert_reset(&ends.client);
    site.rig.sim.all_sessions().end("It timed out");
    assert_reset(&ends.server);

    let (_forward, ends) = site.forward("");
    site.connector.process.kill();
    assert_reset(&ends.client);
    assert_reset(&ends.server);
}

#[test]
fn a_connector_that_is_stopped_logs_the_connections_that_it_cuts() {
    let mut site = Site::start();
    let (_forward, ends) = site.forward("");
    let log = site.connector.process.stop().succeeds().text();
    assert_reset(&ends.server);
    assert!(log.lines().nth(1).unwrap().contains(r#""event":"reset""#), "{log}");
}

#[test]
fn stdio_passes_on_the_end_of_each_direction_by_itself() {
    let site = Site::start();
    let mut stdio = site.command("stdio", "--sessions 2").start();
    let mut server = site.destination.accept();
    server.write_all(b"no more from me").unwrap();
    server.shutdown(Shutdown::Write).unwrap();
    let mut reply = String::new();
    stdio.take_stdout().read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "no more from me");

    stdio.take_stdin().write_all(b"but more from me").unwrap();
    assert_ends_with(&server, b"but more from me");
    stdio.wait().succeeds();
}

#[test]
fn stdio_fails_if_its_input_comes_after_the_destination_has_closed() {
    let site = Site::start();
    let mut stdio = site.command("stdio", "").start();
    drop(site.destination.accept());
    assert_eq!(stdio.take_stdout().read(&mut [0]).unwrap(), 0);
    stdio.take_stdin().write_all(b"x").unwrap();
    stdio.wait().exits(7, &["closed the connection before all of its input was sent"]);
}

#[test]
fn exec_waits_until_the_destination_has_what_its_command_sent() {
    let site = Site::start();
    let data = random_bytes(1, 500_000);
    site.rig.write("data", &data);
    let mut exec = site.command("exec", "-- bash -c 'cat data >/dev/tcp/{host}/{port}'").start();
    assert_ends_with(&site.destination.accept(), &data);
    exec.wait().succeeds();
}

#[test]
fn a_proxy_reaches_every_allowed_port_on_one_session_and_tells_each_refusal_apart() {
    let rig = Rig::start();
    let echoes = [servers::echo(), servers::echo(), servers::echo()];
    let closed = servers::closed_port();
    let [first, second, other] = echoes.each_ref().map(|echo| echo.port());
    let rules = format!("127.0.0.1:{first} localhost:{second} 127.0.0.1:{} 127.0.0.0/8", closed.port());
    let connector = Connector::start(&rules);
    let proxy =
        Forward::start(&mut rig.tunnel(&format!("forward --target {TARGET} -D 0 {}", connector.flags())));
    for port in [first, second] {
        assert_echoes(&socks(proxy.port(), "localhost", port).unwrap(), b"hello");
    }
    assert_eq!(socks(proxy.port(), "127.0.0.1", closed.port()).err(), Some(5));
    assert_eq!(socks(proxy.port(), "127.0.0.1", other).err(), Some(2));
    proxy.process.wait_for_stderr("doesn't name it exactly");
    assert_eq!(echoes[2].connections(), 0);
    assert_eq!(rig.sim.view().count(Action::StartSession), 1);
}

#[test]
fn a_saved_tunnel_uses_it_from_the_background() {
    let site = Site::start();
    let file = format!(
        "[tunnels.db]\ntarget = '{TARGET}'\nport = {}\nlocal-port = 0\nvia = 'connector'\nconnector-port = {}\nsessions = 2",
        site.destination.port(),
        site.connector.port
    );
    site.rig.write("tunnels.toml", file);
    let report = site.rig.tunnel("up db --config tunnels.toml --detach --json").run().succeeds().json();
    site.destination.connect_through(report["local_port"].as_u64().unwrap() as u16).converse();
    assert_eq!(site.rig.status()[0]["health"], "ok");
    assert_eq!(site.rig.sim.view().count(Action::StartSession), 2);
}

#[test]
fn a_connector_that_is_missing_or_another_program_is_named_by_a_tunnel_and_by_doctor() {
    let rig = Rig::start();
    let closed = servers::closed_port();
    let sshd = servers::serve(|mut stream| stream.write_all(b"SSH-2.0-OpenSSH_9.2\r\n"));
    let newer = servers::serve(|mut stream| stream.write_all(b"ssm-tunnel connector\n\0\x02"));
    for (port, code, words) in [
        (closed.port(), 4, ["no connector is listening on port", "--connector-port"]),
        (sshd.port(), 5, ["is not a connector", "--connector-port"]),
        (newer.port(), 5, ["speaks version 2", "upgrade ssm-tunnel on this machine"]),
    ] {
        let flags = format!("--target {TARGET} --connector-port {port} --port 22");
        rig.tunnel(&format!("forward {flags}")).run().exits(code, &words);
        let report =
            rig.tunnel(&format!("doctor {flags}")).run().exits(code, &["connector check failed"]).text();
        assert!(words.iter().all(|words| report.contains(words)), "{report}");
    }
    assert!(rig.sim.view().all_ended());
}

#[test]
fn doctor_has_proof_of_a_destination_that_says_nothing() {
    let site = Site::start();
    let mut doctor = site.command("doctor", "").start();
    assert_ends_with(&site.destination.accept(), b"");
    let report = doctor.wait().succeeds().text();
    assert!(report.contains("ok    connector    it answered on port"), "{report}");
    assert!(report.contains("accepted a connection"), "{report}");

    let report = site.command("doctor", "--remote-host other.internal").run().exits(5, &[]).text();
    assert!(report.contains("--allow doesn't name other.internal"), "{report}");
}

#[test]
fn settings_that_do_not_go_with_it_are_refused_or_warned_of() {
    let site = Site::start();
    let (forward, _) = site.forward("--linger 2s");
    forward.process.wait_for_stderr("--linger has no effect");
    let plain = site.rig.forward("--port 22 --via ssm --connector-port 1");
    plain.process.wait_for_stderr("--connector-port has no effect");
    let both = format!("stdio --target {TARGET} --via connector --endpoint-id eice-1");
    site.rig.tunnel(&both).run().exits(2, &["is only for instance-connect"]);
}

#[test]
fn it_needs_a_rule_and_a_free_port_and_listens_only_on_loopback() {
    Connector::command("", 0).run().exits(2, &["--allow"]);
    Connector::command("db:ssh", 0).run().exits(2, &["is not a port"]);
    let connector = Connector::start("db");
    Connector::command("db", connector.port).run().exits(6, &["--port"]);
    assert_receives(&connect(connector.port), b"ssm-tunnel connector\n");
    // A listener on every address would have this one too.
    TcpListener::bind(("127.0.0.2", connector.port)).unwrap();
}

/// Starts a connector whose log goes to `stdout`, and a `stdio` through it that has sent something.
fn send_with_log_at(site: &Site, stdout: impl Into<Stdio>) -> (Connector, Process) {
    let mut command = Connector::command("localhost", 0);
    command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::piped());
    let connector = Connector::once_listening(Process::spawn(&mut command));
    let flags = format!("--target {TARGET} {} --port {}", connector.flags(), site.destination.port());
    let mut stdio = site.rig.tunnel(&format!("stdio {flags}")).start();
    stdio.take_stdin().write_all(b"drop table orders").unwrap();
    (connector, stdio)
}

#[test]
fn it_carries_nothing_and_stops_if_it_cannot_write_its_log() {
    let site = Site::start();
    let (mut connector, mut stdio) = send_with_log_at(&site, File::create("/dev/full").unwrap());
    connector.process.wait().exits(1, &["can't write the log of connections"]);
    assert_eq!(assert_reset(&site.destination.accept()), b"");
    stdio.wait().exits(7, &[]);
}

#[test]
fn it_carries_nothing_while_its_log_is_not_read_and_then_fails_a_stop() {
    let site = Site::start();
    let pipe = FullPipe::open();
    let (mut connector, _stdio) = send_with_log_at(&site, pipe.writer());
    let server = site.destination.accept();
    connector.process.stop().exits(7, &["some of the log of connections unwritten"]);
    assert_eq!(assert_reset(&server), b"");
}

#[test]
fn a_command_that_ignores_the_reset_from_a_killed_connector_fails() {
    let rig = Rig::start();
    let echo = servers::echo();
    let mut connector = Connector::start("localhost");
    let flags = format!("--target {TARGET} {} --port {}", connector.flags(), echo.port());
    let steps = "connect {host}:{port} send-line hello skip-line say begun await-reset";
    let mut exec = rig.tunnel(&format!("exec {flags} -- stand-in {steps}")).start();
    assert_eq!(exec.stdout_line().trim_end(), "begun");
    connector.process.kill();
    exec.wait().exits(255, &["not all that stand-in sent or was sent was delivered"]);
}
