//! The spinner and the live lines, as a terminal emulator shows them.

use std::io::{Read, Write};
use std::process::Command;

use harness::{Process, Rig, Run, Signal, Terminal, assert_echoes, connect, eventually, random_bytes};
use serde_json::{Value, json};
use ssm_sim::servers::{self, Server};
use ssm_sim::{ACCESS_KEY, Action, Endpoint, Fault, Options, SECRET_KEY, TARGET, Target};

struct Window {
    terminal: Terminal,
    process: Process,
    columns: u16,
}

impl Window {
    fn open(columns: u16, command: &mut Command) -> Self {
        let terminal = Terminal::open();
        terminal.resize(columns, 24);
        Self { process: terminal.start(command), terminal, columns }
    }

    /// Without the empty ones, and with each run of spaces as one.
    fn rows(&self) -> Vec<String> {
        let mut emulator = vt100::Parser::new(24, self.columns, 0);
        emulator.process(self.terminal.unread().as_bytes());
        let rows = emulator.screen().rows(0, self.columns);
        rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
            .filter(|it| !it.is_empty())
            .collect()
    }

    /// Returns the rows, once the last of them has `text`.
    #[track_caller]
    fn ends_with(&self, text: &str) -> Vec<String> {
        eventually(text, || {
            Some(self.rows()).filter(|rows| rows.last().is_some_and(|row| row.contains(text)))
        })
    }

    /// The local port, once the live line is there.
    fn port(&self) -> u16 {
        let line = self.ends_with(" ready 0 open").pop().unwrap();
        line.split([':', ' ']).nth(1).unwrap().parse().unwrap()
    }
}

fn forward(rig: &Rig, server: &Server, arguments: &str) -> Command {
    rig.sim.map_host("db.internal", server.addr());
    rig.sim.map_target_port(22, server.addr());
    let mut command = rig.tunnel(&format!("forward --target {TARGET} {arguments}"));
    command.env("TERM", "xterm");
    command
}

#[test]
fn a_spinner_gives_way_to_live_lines_which_go_at_exit() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.fault(Action::StartSession, Fault::Hold);
    let mut window =
        Window::open(200, &mut forward(&rig, &echo, "-L 0:db.internal:1 -L 0:db.internal:2 --json"));
    assert_eq!(window.ends_with(&format!("Connecting to {TARGET}")).len(), 1);
    rig.sim.clear_fault(Action::StartSession);

    let port = window.port();
    let connection = connect(port);
    assert_echoes(&connection, &random_bytes(1, 25_000));
    let rows =
        window.ends_with(&format!(":{port} ready 1 open ↑ 25 kB ↓ 25 kB 0 B/s db.internal:2 via {TARGET}"));
    assert_eq!(rows.len(), 6, "{rows:#?}");
    assert_eq!(rows[1], format!("Forwarding 127.0.0.1:{port} to db.internal:2 via {TARGET}"));
    assert_eq!(serde_json::from_str::<Value>(&rows[3]).unwrap()["local_port"], port);
    assert!(
        rows[4].ends_with(&format!("ready 0 open ↑ 0 B ↓ 0 B 0 B/s db.internal:1 via {TARGET}")),
        "{rows:#?}"
    );
    assert!(window.terminal.unread().contains("\x1b[32mready"));

    window.process.signal(Signal::SIGINT);
    window.process.wait().succeeds();
    eventually("a clean screen", || (window.rows() == rows[..4]).then_some(()));
}

#[test]
fn up_shows_the_tunnels_that_are_still_running_by_name() {
    let rig = Rig::start();
    let table = |name| format!("[tunnels.{name}]\ntarget = '{TARGET}'\nremote-host = '{name}'\nport = 80\n");
    rig.write("ssm-tunnel.toml", table("web") + &table("wiki"));
    let window = Window::open(200, rig.tunnel("up web wiki").env("TERM", "xterm"));
    let both = window.ends_with(&format!("B/s wiki:80 via {TARGET}"));
    let [.., web, wiki] = &both[..] else { panic!("{both:#?}") };
    assert!(web.starts_with("web 127.0.0.1:") && wiki.starts_with("wiki 127.0.0.1:"), "{both:#?}");
    rig.tunnel("stop wiki").run().succeeds();
    let mut expected = both[..both.len() - 1].to_vec();
    expected.insert(expected.len() - 1, "wiki: stopped".into());
    eventually("one line to go", || (window.rows() == expected).then_some(()));
    window.ends_with("B/s web:80");
}

#[test]
fn an_idle_tunnel_is_drawn_again_when_the_window_changes() {
    let rig = Rig::start();
    let echo = servers::echo();
    let window = Window::open(100, &mut forward(&rig, &echo, "-L 0:db.internal:1"));
    window.terminal.expect("ready");
    window.terminal.expect("\x1b[1A");
    window.terminal.resize(30, 24);
    let next_drawing = window.terminal.expect("\x1b[1A");
    assert!(next_drawing.contains("ready") && !next_drawing.contains("B/s"), "{next_drawing:?}");
}

#[test]
fn the_color_flag_outranks_no_color() {
    let rig = Rig::start();
    let echo = servers::echo();
    for (choice, no_color, is_coloured) in [("on", "1", true), ("off", "", false), ("auto", "", true)] {
        let mut command = forward(&rig, &echo, &format!("-L 0:db.internal:1 --color {choice}"));
        let window = Window::open(100, command.env("NO_COLOR", no_color));
        window.port();
        assert_eq!(window.terminal.unread().contains("\x1b[32mready"), is_coloured, "{choice}");
    }
}

#[test]
fn each_direction_is_counted_on_both_transports() {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    rig.sim.add_target(Target::new(TARGET).address("10.0.0.5"));
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    let talker = servers::serve(|mut stream| {
        stream.read_exact(&mut [0; 3])?;
        stream.write_all(&[0; 700])
    });
    for via in ["", "--via instance-connect"] {
        let window = Window::open(100, &mut forward(&rig, &talker, &format!("--port 22 {via}")));
        let mut connection = connect(window.port());
        connection.write_all(b"abc").unwrap();
        connection.read_exact(&mut [0; 700]).unwrap();
        drop(connection);
        window.ends_with("0 open ↑ 3 B ↓ 700 B 0 B/s");
    }
}

#[test]
fn the_state_follows_the_session_and_the_agents_words_stay_text_above_it() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let window = Window::open(200, forward(&rig, &echo, "-L 0:db.internal:1").env("NO_COLOR", "1"));
    let port = window.port();
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    rig.sim.all_sessions().cut();
    window.ends_with(" resuming ");
    rig.sim.clear_fault(Action::ResumeSession);
    window.ends_with(" ready ");

    rig.sim.add_target(Target::new(TARGET).offline());
    rig.sim.all_sessions().end("Gone\x1b[2J");
    window.ends_with(" no session yet ");
    let connection = connect(port);
    window.ends_with(" waiting for the target 1 open");
    rig.sim.add_target(Target::new(TARGET));
    assert_echoes(&connection, b"hello");

    let rows = window.ends_with(" ready 1 open");
    assert!(rows[0].starts_with("Forwarding "), "{rows:#?}");
    assert!(rows.iter().any(|row| row.contains(r"Gone\u{1b}[2J")), "{rows:#?}");
    assert_eq!(rows.iter().filter(|row| row.contains("B/s")).count(), 1, "{rows:#?}");
    assert!(!window.terminal.unread().contains("\x1b[0m"));
}

#[test]
fn a_line_is_cut_to_the_width_and_holds_no_escapes() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let window = Window::open(30, &mut forward(&rig, &echo, "--port 22 --local-socket 'a\x1b[2J\nb'"));
    let rows = window.ends_with("ready 0 open …");
    assert_eq!(rows.last().unwrap(), r"a\u{1b}[2J b ready 0 open …");
    assert!(rows[0].starts_with("Forwarding "), "{rows:#?}");
}

#[test]
fn prompts_have_the_terminal_to_themselves() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let keys = json!({ "Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY });
    rig.write("keys.sh", format!("printf 'Word: ' >&2; read word; printf Thanks >&2; echo '{keys}'"));
    rig.write(
        ".aws/config",
        "[profile base]\ncredential_process = sh keys.sh\n[profile admin]\nsource_profile = base\n\
         role_arn = arn:aws:iam::123456789012:role/admin\nmfa_serial = phone-1234\n",
    );
    rig.sim.add_mfa_device("phone-1234", "493817");
    let window = Window::open(100, &mut forward(&rig, &echo, "--port 22 --profile admin"));
    // A hidden spinner leaves no trace, so another command's shows when it would have moved.
    rig.sim.fault(Action::StartSession, Fault::Hold);
    let spinning = Window::open(100, &mut forward(&rig, &echo, "--port 22"));
    let frames = || spinning.terminal.unread().matches("Connecting to").count();
    for (prompt, answer) in [("Word:", "please\n"), ("MFA code for phone-1234:", "493817\n")] {
        let rows = window.ends_with(prompt);
        let enough = frames() + 3;
        eventually("three more frames", || (frames() >= enough).then_some(()));
        assert_eq!(window.rows(), rows);
        window.terminal.type_in(answer);
    }
    rig.sim.clear_fault(Action::StartSession);
    let rows = window.ends_with(" ready ");
    assert_eq!(rows[0], "Word: please");
    assert_eq!(rows[1..rows.len() - 2].concat(), "ThanksMFA code for phone-1234: 493817");
}

#[test]
#[cfg(target_os = "linux")] // On macOS, no process can exit until its terminal has taken its output.
fn a_terminal_that_stops_reading_does_not_stop_the_tunnel() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let mut window = Window::open(200, &mut forward(&rig, &echo, "--port 22"));
    let connection = connect(window.port());
    window.terminal.stop_output();
    rig.sim.all_sessions().cut();
    assert_echoes(&connection, b"hello");
    window.terminal.resume_output();
    let rows = window.ends_with("↓ 5 B");
    assert!(rows[1].starts_with("Lost the connection") && rows[2].starts_with("Resumed"), "{rows:#?}");
    assert_eq!(rows.len(), 4, "{rows:#?}");

    window.terminal.stop_output();
    window.process.stop().succeeds();
    assert!(rig.sim.view().all_ended());
}

#[test]
fn quiet_dumb_detached_and_piped_runs_get_plain_lines() {
    let (rig, echo) = (Rig::start(), servers::echo());
    for (arguments, name) in [("-q", "xterm"), ("", "dumb")] {
        let mut command = forward(&rig, &echo, &format!("--port 22 --json {arguments}"));
        let window = Window::open(200, command.env("TERM", name));
        let report: Value = serde_json::from_str(window.ends_with("}").last().unwrap()).unwrap();
        assert_echoes(&connect(report["local_port"].as_u64().unwrap() as u16), b"hello");
        assert!(!window.terminal.unread().contains('\x1b'));
    }

    let mut piped = harness::Forward::start(&mut forward(&rig, &echo, "--port 22"));
    assert_echoes(&piped.connect(), b"hello");
    assert!(!piped.process.stop().succeeds().stderr.contains('\x1b'));

    let mut window = Window::open(200, &mut forward(&rig, &echo, "--port 22 --detach"));
    window.process.wait().succeeds();
    assert_eq!(window.ends_with("Running in the background").len(), 2);
    assert_eq!(std::fs::read(rig.status()[0]["log"].as_str().unwrap()).unwrap(), b"");
}

#[test]
fn a_proxy_has_a_line_for_each_destination() {
    let (rig, _echo) = harness::named::start();
    let window =
        Window::open(120, rig.tunnel(&format!("forward --target {TARGET} -D 0")).env("TERM", "xterm"));
    let connection = harness::socks(window.port(), "db.internal", 5432).unwrap();
    assert_echoes(&connection, &[0; 1500]);
    let rows = window.ends_with("1 open ↑ 1.5 kB ↓ 1.5 kB db.internal:5432");
    assert!(rows[rows.len() - 2].contains("ready 1 open ↑ 1.5 kB ↓ 1.5 kB"), "{rows:?}");
}

#[test]
fn a_download_that_is_being_mended_counts_down() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let window = Window::open(200, &mut forward(&rig, &echo, "-L 0:db.internal:1"));
    let connection = connect(window.port());
    assert_echoes(&connection, b"hello");
    rig.sim.set(|settings| settings.to_client.drop_data = 60);
    std::thread::scope(|scope| {
        scope.spawn(|| assert_echoes(&connection, &random_bytes(1, 100_000)));
        let rows = window.ends_with(" s left ");
        assert!(rows.iter().any(|row| row.contains("s to send it again")), "{rows:#?}");
        window.ends_with("mending, 2 s left");
    });
    window.ends_with(" ready 1 open");
}
