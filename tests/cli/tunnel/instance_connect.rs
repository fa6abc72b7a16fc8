//! `--via instance-connect`: finding an endpoint, carrying connections through it, and how they end.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use harness::callers::{answered_port, caller};
use harness::{PATIENCE, Rig, Run, assert_echoes, assert_reset, connect, random_bytes};
use serde_json::json;
use ssm_sim::servers::{self, Server};
use ssm_sim::{Action, Endpoint, Fault, InstanceState, Key, Mishap, Options, TARGET, Target};

const VIA: &str = "--via instance-connect";
const TOKEN: &str = "IQoJb3Jp+Z2luX2Vj/EXAMPLE+session/token0123456789=";

fn instance() -> Target {
    Target::new(TARGET).without_agent().address("10.0.0.5")
}

/// An instance with no agent and `server` on port 22, and no endpoint yet.
fn bare_rig(server: &Server) -> Rig {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    rig.sim.add_target(instance());
    rig.sim.map_target_port(22, server.addr());
    rig
}

fn rig(server: &Server) -> Rig {
    let rig = bare_rig(server);
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    rig
}

fn stdio(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("stdio --target {TARGET} {VIA} {arguments}"))
}

/// Answers one byte with the same, and closes.
fn one_shot() -> Server {
    servers::serve(|stream| std::io::copy(&mut (&stream).take(1), &mut &stream).map(drop))
}

/// Says `greeting`, reports all that it was sent, and never closes.
fn sink(greeting: &'static [u8]) -> (Server, Receiver<Vec<u8>>) {
    let (sender, received) = mpsc::channel();
    let server = servers::serve(move |mut stream| {
        let mut data = Vec::new();
        stream.write_all(greeting)?;
        let _ = stream.read_to_end(&mut data);
        std::mem::forget(stream);
        sender.send(data).map_err(std::io::Error::other)
    });
    (server, received)
}

/// Makes one connection, and returns a parameter of the URL that it used.
#[track_caller]
fn dialled(rig: &Rig, arguments: &str, parameter: &str) -> String {
    assert_eq!(stdio(rig, &format!("--linger 1h {arguments}")).feed("x").succeeds().text(), "x");
    let call = rig.sim.calls().pop().unwrap();
    call.parameters[parameter].as_str().unwrap().to_owned()
}

#[test]
fn forward_looks_once_and_opens_a_tunnel_for_each_connection() {
    let echo = servers::echo();
    let rig = rig(&echo);
    let forward = rig.forward(&format!("{VIA} --port 22"));
    assert_eq!(echo.connections(), 0);
    for (seed, stream) in (1..).zip([forward.connect(), forward.connect(), forward.connect()]) {
        assert_echoes(&stream, &random_bytes(seed, 500_000));
    }
    let view = rig.sim.view();
    let actions = [Action::DescribeInstances, Action::OpenTunnel, Action::StartSession];
    assert_eq!(actions.map(|action| view.count(action)), [1, 3, 0]);
}

#[test]
fn stdio_is_byte_exact_and_prints_no_secret() {
    let echo = servers::echo();
    let rig = rig(&echo);
    let token = "session+token/1=";
    rig.sim.add_key(Key::user("brief", "ASIABRIEF", "hush-hush").temporary(token, Duration::from_secs(3600)));
    let keys = [
        ("AWS_ACCESS_KEY_ID", "ASIABRIEF"),
        ("AWS_SECRET_ACCESS_KEY", "hush-hush"),
        ("AWS_SESSION_TOKEN", token),
    ];
    let data = random_bytes(1, 1_000_000);
    let carried = stdio(&rig, "-vv --linger 2s").envs(keys).feed(data.clone()).succeeds();
    assert!(carried.stdout == data);

    rig.sim.fault(Action::OpenTunnel, Fault::Deny);
    let denied = stdio(&rig, "-vv").envs(keys).run().exits(3, &["eice-1", "ec2-instance-connect:OpenTunnel"]);
    let stderr = carried.stderr + &denied.stderr;
    for secret in ["X-Amz-", "openTunnel?", token, "session%2Btoken", "hush-hush"] {
        assert!(!stderr.contains(secret), "{secret} is in {stderr}");
    }
}

#[test]
fn stdio_exits_when_stdin_closes_although_the_destination_stays_open() {
    let (server, received) = sink(b"");
    let rig = rig(&server);
    for data in [Vec::new(), random_bytes(2, 3_000_000)] {
        let notice: &[&str] = if data.is_empty() { &[] } else { &["--linger"] };
        stdio(&rig, "--linger 0").feed(data.clone()).exits(0, notice);
        assert!(received.recv_timeout(PATIENCE).unwrap() == data);
    }
}

#[test]
fn stdio_exits_when_the_destination_or_its_reader_is_done_although_stdin_is_open() {
    let server = servers::serve(|mut stream| stream.write_all(&random_bytes(3, 1_000_000)));
    let rig = rig(&server);
    let finished = stdio(&rig, "").start().wait().succeeds();
    assert!(finished.stdout == random_bytes(3, 1_000_000));
    assert_eq!(finished.stderr, "");

    let mut process = stdio(&rig, "").start();
    process.take_stdout().read_exact(&mut [0]).unwrap();
    process.wait().succeeds();
}

#[test]
fn exec_delivers_what_the_command_wrote_before_it_exited() {
    // A greeting is output that says nothing about the input's progress.
    for (greeting, len, steps) in [
        ("", 1, "send-input"),
        ("", 3_000_000, "send-input"),
        ("hello\n", 1000, "send-input"),
        ("hello\n", 3_000_000, "skip-line send-input"),
    ] {
        let ((server, received), data) = (sink(greeting.as_bytes()), random_bytes(4, len));
        let rig = rig(&server);
        rig.sim.set(|settings| settings.round_trip = Duration::from_millis(50));
        let client = format!("stand-in connect {{host}}:{{port}} {steps}");
        let arguments = format!("exec --target {TARGET} {VIA} --port 22 --linger 100ms -- {client}");
        rig.tunnel(&arguments).feed(data.clone()).succeeds();
        assert!(received.recv_timeout(PATIENCE).unwrap() == data, "{len} bytes after {greeting:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_that_half_closes_gets_a_slow_reply_and_a_clean_end() {
    let (sender, connected) = mpsc::channel();
    let slow = servers::serve(move |stream| sender.send(stream).map_err(std::io::Error::other));
    let rig = rig(&slow);
    let forward = rig.forward(&format!("{VIA} --port 22"));
    let mut stream = forward.connect();
    stream.write_all(b"question").unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut server = connected.recv_timeout(PATIENCE).unwrap();
    server.read_exact(&mut [0; 8]).unwrap();
    forward.process.wait_for_stderr("to reply or close");
    server.write_all(b"answer").unwrap();
    drop(server);
    assert_eq!(std::io::read_to_string(stream).unwrap(), "answer");
}

#[test]
fn each_bad_ending_resets_the_connection_and_says_why() {
    let echo = servers::echo();
    for (mishap, reason) in [
        (Mishap::Text("not now"), "the endpoint said \"not now\""),
        (Mishap::Close(1008, "Time is up"), "code 1008: \"Time is up\""),
        (Mishap::Cut, "the link to the endpoint was cut"),
    ] {
        let rig = rig(&echo);
        let forward = rig.forward(&format!("{VIA} --port 22"));
        let (stream, mut process) = (forward.connect(), stdio(&rig, "").start());
        assert_echoes(&stream, b"hello");
        let mut stdin = process.take_stdin();
        stdin.write_all(b"hello\n").unwrap();
        assert_eq!(process.stdout_line(), "hello");

        rig.sim.spoil_tunnels(mishap);
        assert_eq!(assert_reset(&stream), b"");
        forward.process.wait_for_stderr(reason);
        assert_eq!(process.wait().exits(7, &[reason]).text(), "");
        assert_echoes(&forward.connect(), b"the next connection works");
    }
}

#[test]
fn a_close_with_input_still_to_send_is_not_silent() {
    let (sender, connected) = mpsc::channel();
    let deaf = servers::serve(move |stream| sender.send(stream).map_err(std::io::Error::other));
    let rig = rig(&deaf);
    let forward = rig.forward(&format!("{VIA} --port 22"));
    let mut stream = forward.connect();
    let _held = connected.recv_timeout(PATIENCE).unwrap();
    stream.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
    while stream.write_all(&[0; 1 << 16]).is_ok() {}
    rig.sim.spoil_tunnels(Mishap::Close(1000, ""));
    assert_reset(&stream);
    forward.process.wait_for_stderr("before all of its input was sent");
}

#[test]
fn a_refusal_is_exit_5_or_a_reset() {
    let (rig, closed) = (rig(&servers::echo()), servers::closed_port());
    rig.sim.map_target_port(22, closed.addr());
    stdio(&rig, "").feed("hello").exits(5, &["port 22", "Unable to connect to target", "hint:"]);
    let forward = rig.forward(&format!("{VIA} --port 22"));
    assert_reset(&forward.connect());
    forward.process.wait_for_stderr("Unable to connect to target");
}

#[test]
fn the_endpoint_is_the_named_one_or_the_nearest_that_works_on_any_page() {
    let server = one_shot();
    let rig = bare_rig(&server);
    let chosen = |arguments| dialled(&rig, arguments, "instanceConnectEndpointId");
    rig.sim.set(|settings| settings.ec2_page_size = 1);
    rig.sim.add_endpoint(Endpoint { vpc: "vpc-other".into(), ..Endpoint::new("eice-1") });
    rig.sim.add_endpoint(Endpoint { state: "delete-in-progress".into(), ..Endpoint::new("eice-2") });
    stdio(&rig, "").run().exits(2, &["no usable", &instance().vpc, "--endpoint-id"]);

    rig.sim.add_endpoint(Endpoint { subnet: "subnet-second".into(), ..Endpoint::new("eice-3") });
    assert_eq!(chosen(""), "eice-3");
    rig.sim.add_endpoint(Endpoint { state: "update-in-progress".into(), ..Endpoint::new("eice-4") });
    assert_eq!(chosen(""), "eice-4");
    assert_eq!(chosen("--endpoint-id eice-3"), "eice-3");
    for id in ["eice-2", "eice-9", "eice-*"] {
        stdio(&rig, &format!("--endpoint-id {id}")).run().exits(2, &[&format!("called {id}")]);
    }
    stdio(&rig, "").env("AWS_USE_FIPS_ENDPOINT", "true").run().exits(2, &["FIPS"]);
}

#[test]
fn the_address_is_the_instances_own_or_a_remote_hosts() {
    let server = one_shot();
    let rig = rig(&server);
    assert_eq!(dialled(&rig, "", "privateIpAddress"), "10.0.0.5");
    rig.sim.add_target(instance().address("fd00::5"));
    assert_eq!(dialled(&rig, "", "privateIpAddress"), "fd00::5");
    rig.sim.map_port("10.0.0.9", 3389, server.addr());
    assert_eq!(dialled(&rig, "--remote-host 10.0.0.9 --port 3389", "privateIpAddress"), "10.0.0.9");
    stdio(&rig, "--remote-host db.internal").run().exits(2, &["private IP address"]);
}

#[test]
fn throttling_is_sat_out_and_a_denial_names_the_permission() {
    let server = one_shot();
    let rig = rig(&server);
    let lookups = [Action::DescribeInstances, Action::DescribeInstanceConnectEndpoints];
    for action in lookups {
        rig.sim.fault(action, Fault::Throttle(2));
    }
    assert_eq!(dialled(&rig, "", "remotePort"), "22");
    assert_eq!(lookups.map(|action| rig.sim.view().count(action)), [3, 3]);

    for action in lookups {
        rig.sim.fault(action, Fault::Deny);
        stdio(&rig, "").run().exits(3, &[&format!("needs permission for ec2:{action:?}")]);
        rig.sim.clear_fault(action);
    }
}

#[test]
fn an_instance_that_is_not_running_is_exit_4_or_waited_for() {
    let server = one_shot();
    let rig = rig(&server);
    for (state, name) in [(InstanceState::Stopped, "stopped"), (InstanceState::Terminated, "terminated")] {
        rig.sim.add_target(instance().state(state));
        stdio(&rig, "").run().exits(4, &[&format!("{TARGET} is {name}"), "--wait"]);
    }
    rig.sim.remove_target(TARGET);
    stdio(&rig, "").run().exits(4, &["there is no instance", "us-east-1"]);

    let mut process = stdio(&rig, "--wait 2m --linger 1h").start();
    process.take_stdin().write_all(b"x").unwrap();
    process.wait_for_stderr("Waiting");
    rig.sim.add_target(instance().state(InstanceState::Pending));
    let asked = rig.sim.view().count(Action::DescribeInstances);
    rig.sim.wait_for("another look", |view| view.count(Action::DescribeInstances) > asked);
    rig.sim.add_target(instance());
    assert_eq!(process.wait().succeeds().text(), "x");
}

#[test]
fn a_policy_on_the_duration_is_met_by_the_flag() {
    let server = one_shot();
    let rig = rig(&server);
    assert_eq!(dialled(&rig, "--max-tunnel-duration 1h", "maxTunnelDuration"), "3600");
    rig.sim.add_endpoint(Endpoint { longest_permitted: Some(600), ..Endpoint::new("eice-1") });
    for flags in ["", "--max-tunnel-duration 601"] {
        stdio(&rig, flags).run().exits(3, &["is not authorized to perform", "--max-tunnel-duration"]);
    }
    for (given, sent) in [("1", "1"), ("600", "600"), ("90s", "90"), ("10m", "600")] {
        assert_eq!(dialled(&rig, &format!("--max-tunnel-duration {given}"), "maxTunnelDuration"), sent);
    }
}

#[test]
fn the_duration_is_taken_wherever_an_endpoint_is_and_implies_the_transport() {
    let server = one_shot();
    let rig = rig(&server);
    let sent = || rig.sim.view().last(Action::OpenTunnel).parameters["maxTunnelDuration"].clone();
    let flags = |seconds| format!("--target {TARGET} --port 22 --max-tunnel-duration {seconds}");
    let client = "stand-in connect {host}:{port} send-line '' skip-line";

    assert_echoes(&rig.forward("--port 22 --max-tunnel-duration 11").connect(), b"x");
    assert_eq!(sent(), "11");
    rig.tunnel(&format!("exec {} -- {client}", flags(12))).run().succeeds();
    assert_eq!(sent(), "12");
    rig.tunnel(&format!("doctor {} --timeout 10ms", flags(13))).run().succeeds();
    assert_eq!(sent(), "13");

    rig.write(
        "saved.toml",
        format!("[tunnels.ssh]\ntarget = '{TARGET}'\nport = 22\nmax-tunnel-duration = 14"),
    );
    rig.tunnel(&format!("exec --config saved.toml --tunnel ssh -- {client}")).run().succeeds();
    assert_eq!(sent(), "14");

    let stanza = rig.tunnel("ssh-config --max-tunnel-duration 15s").run().succeeds().text();
    let flags = stanza.lines().find_map(|line| line.split_once(" stdio ")).unwrap().1;
    rig.tunnel(&format!("stdio {}", flags.replace("%h", TARGET).replace("%p", "22"))).feed("x").succeeds();
    assert_eq!(sent(), "15");

    let query = json!({ "target": TARGET, "remote_port": "22", "max_tunnel_duration": "16" });
    let mut caller = caller(&rig, &query, 1).start();
    assert_echoes(&connect(answered_port(&mut caller)), b"x");
    assert_eq!(sent(), "16");
}

#[test]
fn a_duration_that_aws_would_refuse_makes_no_call() {
    let rig = Rig::start();
    for value in ["0", "3601", "2h", "1.5", "500ms", "-1", "soon"] {
        let said = ["from 1 to 3600"];
        stdio(&rig, &format!("--max-tunnel-duration={value}")).run().exits(2, &said);
        rig.tunnel(&format!("ssh-config --max-tunnel-duration={value}")).run().exits(2, &said);
        let query = json!({ "target": TARGET, "remote_port": "22", "max_tunnel_duration": value });
        rig.tunnel("terraform external")
            .feed(query.to_string())
            .exits(2, &["max_tunnel_duration: ", said[0]]);
    }
    let mut with_ssm = rig.tunnel(&format!("stdio --target {TARGET} --via ssm --max-tunnel-duration 60"));
    with_ssm.run().exits(2, &["only for instance-connect"]);
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn a_port_that_aws_refuses_is_tried_once_and_gets_its_reason() {
    let rig = rig(&servers::echo());
    let reason = "Specify either 22 or 3389 as the RemotePort and retry your request. (InvalidParameter)";
    let refused = stdio(&rig, "--port 5432 --wait 10m").start().wait().exits(2, &[reason, "hint:"]);
    assert!(!refused.stderr.contains("network"), "{}", refused.stderr);
    let forward = rig.forward(&format!("{VIA} --port 5432"));
    assert_reset(&forward.connect());
    forward.process.wait_for_stderr(reason);
    assert_eq!(rig.sim.view().count(Action::OpenTunnel), 2);
}

#[test]
fn only_refusals_that_may_pass_are_retried() {
    let server = one_shot();
    let rig = rig(&server);
    let attempts = || rig.sim.view().count(Action::OpenTunnel);
    for (status, code, exit) in
        [(400, "Odd", 1), (403, "Forbidden", 3), (404, "NotFound", 1), (409, "Conflict", 1)]
    {
        rig.sim.fault(Action::OpenTunnel, Fault::Fail(status, code));
        let before = attempts();
        stdio(&rig, "--wait 10m").run().exits(exit, &["told to fail", code]);
        assert_eq!(attempts(), before + 1);
    }
    for (status, code) in [(400, "ThrottlingException"), (408, "Late"), (429, "Busy"), (503, "Unavailable")] {
        rig.sim.fault(Action::OpenTunnel, Fault::Fail(status, code));
        // Without `-v`, throttling is mentioned only after five seconds.
        let mut process = stdio(&rig, "--wait 10m --linger 1h -v").start();
        process.take_stdin().write_all(b"x").unwrap();
        process.wait_for_stderr(code);
        rig.sim.clear_fault(Action::OpenTunnel);
        assert_eq!(process.wait().succeeds().text(), "x");
    }
}

/// Runs `stdio` with temporary keys against an endpoint that answers 400, in chunks, with what `body` makes of the query.
#[track_caller]
fn refused_with(body: impl Fn(&str) -> String + Send + Sync + 'static) -> String {
    let rig = bare_rig(&servers::echo());
    let plain = servers::serve(move |mut stream| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\ntransfer-encoding: chunked\r\n\r\n")?;
        for byte in body(head[0].split(['?', ' ']).nth(2).unwrap()).bytes() {
            stream.write_all(&[b"1\r\n", &[byte][..], b"\r\n"].concat())?;
        }
        stream.write_all(b"0\r\n\r\n")
    });
    let front = rig.sim.tls_in_front_of(plain.addr()).unwrap();
    rig.sim.add_endpoint(Endpoint { dns_name: Some(front.addr().to_string()), ..Endpoint::new("eice-1") });
    rig.sim.add_key(Key::user("brief", "ASIABRIEF", "hush").temporary(TOKEN, Duration::from_secs(3600)));
    let keys =
        [("AWS_ACCESS_KEY_ID", "ASIABRIEF"), ("AWS_SECRET_ACCESS_KEY", "hush"), ("AWS_SESSION_TOKEN", TOKEN)];
    let finished = stdio(&rig, "--wait 10m").envs(keys).run().exits(1, &[]);
    assert_eq!(plain.connections(), 1);
    finished.stderr
}

#[test]
fn a_reason_is_read_to_its_end_and_left_out_if_it_repeats_a_secret() {
    let refusal = |message: &str| json!({ "ErrorCode": "Odd", "Message": message }).to_string();
    assert!(refused_with(move |_| refusal("Not today.")).contains("Not today. (Odd)"));
    let not_json = refused_with(|query| format!("<html>{query}</html>"));
    assert!(not_json.contains("400") && !not_json.contains("html"), "{not_json}");

    let repeats: [fn(&str) -> String; 5] = [
        |query| query.into(),
        |query| query.rsplit('=').next().unwrap().into(),
        |_| TOKEN.into(),
        |_| TOKEN[..24].into(),
        |_| TOKEN.replace('+', "%252B").replace('/', "%252F"),
    ];
    for repeat in repeats {
        let stderr = refused_with(move |query| refusal(&format!("You sent {}", repeat(query))));
        assert!(stderr.contains("Odd") && !stderr.contains("You sent"), "{stderr}");
    }
}

#[test]
fn a_connection_that_reaches_its_maximum_duration_is_not_a_clean_end() {
    let echo = servers::echo();
    let rig = rig(&echo);
    let mut process = stdio(&rig, "--max-tunnel-duration 1").start();
    let _stdin = process.take_stdin();
    process.wait().exits(7, &["maximum duration"]);
}
