//! A forward outlives its sessions, and sits out a target, an API or a machine that isn't ready.

use std::io::Write;
use std::time::{Duration, Instant};

use harness::{Forward, Rig, Run, assert_echoes, assert_reset};
use ssm_sim::{Action, Fault, ResumeAfterEnd, TARGET, Target, servers};

#[test]
fn an_ended_session_resets_its_connections_and_the_next_connection_replaces_it() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let mut forward = rig.forward(&format!("--port {} --no-keepalive", echo.port()));
    let idle_for = |time| rig.sim.set(|settings| settings.idle_timeout = time);
    let endings: [(&str, &dyn Fn()); 3] = [
        ("timed out due to inactivity", &|| idle_for(Duration::ZERO)),
        ("Maximum duration reached", &|| rig.sim.all_sessions().end("Maximum duration reached")),
        ("gave no reason", &|| rig.sim.all_sessions().end("")),
    ];
    for (earlier, (reason, end)) in endings.into_iter().enumerate() {
        let connections = [forward.connect(), forward.connect()];
        connections.iter().for_each(|connection| assert_echoes(connection, b"hello"));
        end();
        connections.iter().for_each(|connection| drop(assert_reset(connection)));
        forward.process.wait_for_stderr(reason);
        idle_for(Duration::MAX);
        assert_eq!(rig.sim.view().count(Action::StartSession), earlier + 1);
    }
    forward.process.stop().succeeds();
    let view = rig.sim.view();
    assert_eq!((view.count(Action::StartSession), view.count(Action::ResumeSession)), (3, 0));
}

#[test]
fn a_session_that_ends_unused_says_why_and_is_replaced() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward = rig.forward(&format!("--port {}", echo.port()));
    rig.sim.all_sessions().end("The target is rebooting");
    forward.process.wait_for_stderr("ended: The target is rebooting");
    assert_echoes(&forward.connect(), b"hello");
    assert_eq!(rig.sim.sessions().len(), 2);
}

/// Ends every session where its client can't hear of it.
fn end_while_disconnected(rig: &Rig, answer: ResumeAfterEnd) {
    rig.sim.set(|settings| settings.resume_after_end = answer);
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    rig.sim.all_sessions().cut();
    rig.sim.all_sessions().end("");
    rig.sim.clear_fault(Action::ResumeSession);
}

#[test]
fn a_session_that_ends_while_disconnected_is_replaced_and_ends_stdio_with_7() {
    for answer in [ResumeAfterEnd::EmptyToken, ResumeAfterEnd::DoesNotExist] {
        let (rig, echo) = (Rig::start(), servers::echo());
        let forward = rig.forward(&format!("--port {}", echo.port()));
        let connection = forward.connect();
        assert_echoes(&connection, b"hello");
        let mut stdio = rig.tunnel(&format!("stdio --target {TARGET} --port {}", echo.port())).start();
        let mut stdin = stdio.take_stdin();
        stdin.write_all(b"hello\n").unwrap();
        assert_eq!(stdio.stdout_line(), "hello");

        end_while_disconnected(&rig, answer);
        let reason = "it ended while the connection to AWS was down";
        stdio.wait().exits(7, &[reason]);
        assert_reset(&connection);
        forward.process.wait_for_stderr(reason);
        assert_eq!(rig.sim.sessions().len(), 2);
        assert_echoes(&forward.connect(), b"and again");
        assert_eq!(rig.sim.sessions().len(), 3);
    }
}

#[test]
fn connections_are_held_while_the_target_is_away() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward = rig.forward(&format!("--port {}", echo.port()));
    rig.sim.add_target(Target::new(TARGET).offline());
    rig.sim.all_sessions().end("The target is rebooting");
    forward.process.wait_for_stderr("rebooting");

    let connections = [forward.connect(), forward.connect(), forward.connect()];
    rig.sim.wait_for("three attempts", |view| view.count(Action::StartSession) > 3);
    rig.sim.add_target(Target::new(TARGET));
    connections.iter().for_each(|connection| assert_echoes(connection, b"hello"));
    assert_eq!(rig.sim.sessions().len(), 2);
    assert_eq!(forward.process.stderr().matches("is not connected").count(), 1);
}

#[test]
fn a_replacement_that_is_denied_costs_only_that_connection() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward = rig.forward(&format!("--port {}", echo.port()));
    rig.sim.fault(Action::StartSession, Fault::Deny);
    rig.sim.all_sessions().end("Time is up");
    forward.process.wait_for_stderr("Time is up");
    assert_reset(&forward.connect());
    forward.process.wait_for_stderr("ssm:StartSession");
    rig.sim.clear_fault(Action::StartSession);
    assert_echoes(&forward.connect(), b"hello");
}

#[test]
fn a_database_that_failed_over_is_found_again_and_old_connections_live_on() {
    let (rig, primary, standby) = (Rig::start(), servers::echo(), servers::echo());
    rig.sim.map_host("db.internal", primary.addr());
    let forward = rig.forward("--remote-host db.internal --port 5432 --linger 100ms");
    let old = forward.connect();
    assert_echoes(&old, b"hello");

    let address = primary.addr();
    drop(primary);
    // A child that another test has just forked keeps the listener for a moment.
    harness::eventually("the primary to refuse", || std::net::TcpStream::connect(address).err());
    rig.sim.map_host("db.internal", standby.addr());
    for _ in 0..3 {
        assert_reset(&forward.connect());
    }
    assert_echoes(&forward.connect(), b"hello");
    assert_eq!(standby.connections(), 1);
    assert_echoes(&old, b"still here");
    drop(old);
    rig.sim.wait_for("the retired session to end", |view| view.sessions[0].is_ended());
}

#[test]
fn constant_refusals_cause_no_storm_of_sessions() {
    let (rig, closed) = (Rig::start(), servers::closed_port());
    let mut forward = rig.forward(&format!("--port {}", closed.port()));
    let started = Instant::now();
    while rig.sim.sessions().len() < 3 {
        assert_reset(&forward.connect());
        assert!(started.elapsed() < harness::PATIENCE, "the session was never retired");
    }
    // The first retirement is immediate, and load can only delay the second.
    assert!(started.elapsed() >= Duration::from_secs(2));
    forward.process.stop().succeeds();
    assert!(rig.sim.view().all_ended());
}

/// Without smux, a refusal ends the session, so each connection asks for a new one.
#[test]
fn sessions_that_end_as_soon_as_they_start_are_spaced_out() {
    let (rig, echo, closed) = (Rig::start(), servers::echo(), servers::closed_port());
    rig.sim.add_target(Target::new(TARGET).agent("2.3.1000.0"));
    rig.sim.map_host("db.internal", echo.addr());
    let forward = rig.forward("--remote-host db.internal --port 5432 --linger 100ms");
    assert_echoes(&forward.connect(), b"hello");

    rig.sim.map_host("db.internal", closed.addr());
    let started = Instant::now();
    for _ in 0..4 {
        assert_reset(&forward.connect());
    }
    rig.sim.map_host("db.internal", echo.addr());
    assert_echoes(&forward.connect(), b"hello");
    assert!(started.elapsed() >= Duration::from_millis(125 + 250 + 500 + 1000), "{:?}", started.elapsed());
}

/// The cases run side by side, because a no-op takes ten seconds to fall due.
#[test]
fn keep_alives_go_out_while_a_connection_is_open_or_an_old_agent_needs_them() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let start = |flags| rig.forward(&format!("--port {} --linger 100ms {flags}", echo.port()));
    let used = |forward: &Forward| {
        let connection = forward.connect();
        assert_echoes(&connection, b"hello");
        connection
    };
    let _never_used = start("");
    let no_longer_used = start("");
    drop(used(&no_longer_used));
    rig.sim.wait_for("the stream to close", |view| view.sessions[1].open_streams == 0);
    // Those were probes, which checked that its silence was the destination's.
    let probes = rig.sim.sessions()[1].smux_noops;
    let opted_out = start("--no-keepalive");
    let _open = used(&opted_out);
    // These two start last, so by the time of their no-ops, any from the others are overdue.
    let in_use = start("");
    let _open = used(&in_use);
    rig.sim.add_target(Target::new(TARGET).agent("3.1.1511.0"));
    let _old_agent = start("--no-keepalive");

    let view = rig.sim.wait_for("no-ops", |view| view.sessions[3..].iter().all(|it| it.smux_noops > 0));
    let sessions = view.sessions.iter().zip([0, probes, 0, 0, 0]);
    let seen: Vec<_> = sessions.map(|(it, probes)| (it.smux_noops > probes, it.dials)).collect();
    assert_eq!(seen, [(false, 0), (false, 1), (false, 1), (true, 1), (true, 0)]);
}

#[test]
fn wait_sits_out_a_target_that_is_still_booting() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.add_target(Target::new(TARGET).offline());
    let common = format!("--target {TARGET} --port {} --wait 5m", echo.port());
    let mut forward = rig.tunnel(&format!("forward {common} --local-port 0 --json")).start();
    let mut stdio = rig.tunnel(&format!("stdio {common}")).start();
    let mut stdin = stdio.take_stdin();
    stdin.write_all(b"hello\n").unwrap();
    forward.wait_for_stderr("Waiting");
    stdio.wait_for_stderr("Waiting");

    rig.sim.add_target(Target::new(TARGET));
    assert_eq!(stdio.stdout_line(), "hello");
    let report = serde_json::from_str(&forward.stdout_line()).unwrap();
    assert_echoes(&Forward { process: forward, report }.connect(), b"hello");
}

#[test]
fn wait_runs_out_with_exit_4_and_does_not_sit_out_a_denial() {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).offline());
    let run = |wait| rig.tunnel(&format!("forward --target {TARGET} --port 80 --json --wait {wait}")).run();
    let started = Instant::now();
    assert_eq!(run("1s").exits(4, &[TARGET, "is not connected"]).text(), "");
    assert!(started.elapsed() >= Duration::from_secs(1));

    rig.sim.fault(Action::StartSession, Fault::Deny);
    run("1h").exits(3, &["ssm:StartSession"]);
}

#[test]
fn throttling_is_sat_out_with_pauses() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.fault(Action::StartSession, Fault::Throttle(4));
    let started = Instant::now();
    let forward = rig.forward(&format!("--port {}", echo.port()));
    // The pauses double from 250 ms, and jitter takes at most half of each.
    assert!(started.elapsed() >= Duration::from_millis(125 + 250 + 500 + 1000));
    assert_echoes(&forward.connect(), b"hello");
    let view = rig.sim.view();
    assert_eq!((view.count(Action::StartSession), view.sessions.len()), (5, 1));
}

#[test]
#[cfg(unix)]
fn more_connections_than_file_descriptors_wait_their_turn_and_leave_room_to_resume() {
    use std::io::Read;

    let one_byte_echo = servers::serve(|mut stream| {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        stream.write_all(&byte)
    });
    for limit in [20, 64] {
        let rig = Rig::start();
        let script = format!(
            "ulimit -n {limit} && exec \"$0\" forward --target {TARGET} --local-port 0 --port {} \"$@\"",
            one_byte_echo.port()
        );
        let mut forward = Forward::start(rig.command("sh").args(["-c", &script]).arg(harness::binary()));
        let connections: Vec<_> = (0..100).map(|_| forward.connect()).collect();
        forward.process.wait_for_stderr("ulimit -n");

        rig.sim.all_sessions().cut();
        forward.process.wait_for_stderr("Resumed");
        for (mut connection, byte) in connections.iter().zip(0..) {
            connection.write_all(&[byte]).unwrap();
        }
        for (mut connection, byte) in connections.iter().zip(0..) {
            let mut reply = Vec::new();
            connection.read_to_end(&mut reply).unwrap();
            assert_eq!(reply, [byte]);
        }
        let stderr = forward.process.stop().succeeds().stderr;
        assert_eq!(stderr.matches("warning").count(), 1, "{stderr}");
        assert!(rig.sim.view().all_ended());
    }
}
