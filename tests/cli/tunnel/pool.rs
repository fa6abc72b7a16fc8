//! Several sessions behind one port.

use std::io::Write;
use std::net::TcpStream;

use harness::{Forward, Rig, Run, assert_echoes, assert_reset};
use ssm_sim::{Action, Fault, TARGET, View, servers};

/// Echoes, unless the client's first byte is `!`, which starts a download with no end.
fn server() -> servers::Server {
    servers::serve(|mut stream| {
        let mut first = [0];
        stream.peek(&mut first)?;
        if first == *b"!" {
            std::io::copy(&mut std::io::repeat(0), &mut stream)?;
        }
        std::io::copy(&mut &stream, &mut &stream).map(drop)
    })
}

fn start_download(forward: &Forward) -> TcpStream {
    let mut download = forward.connect();
    download.write_all(b"!").unwrap();
    let mut reader = download.try_clone().unwrap();
    std::thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
    download
}

fn running(view: &View) -> usize {
    view.sessions.iter().filter(|session| session.is_running()).count()
}

/// Sessions that have finished their handshake, which the client has acknowledged.
fn usable(view: &View) -> usize {
    view.sessions.iter().filter(|session| session.is_running() && session.from_client.acks >= 2).count()
}

fn dials(rig: &Rig) -> Vec<u64> {
    rig.sim.sessions().iter().map(|session| session.dials as u64).collect()
}

#[test]
fn each_saturated_session_brings_a_spare_up_to_four() {
    let (rig, server) = (Rig::start(), server());
    let forward = rig.forward(&format!("--port {}", server.port()));
    assert_echoes(&forward.connect(), b"light use");
    assert_eq!(rig.sim.sessions().len(), 1);

    let mut downloads = Vec::new();
    for sessions in 2..=4 {
        downloads.push(start_download(&forward));
        rig.sim.wait_for("a spare", |view| usable(view) == sessions);
    }
    downloads.extend([start_download(&forward), start_download(&forward)]);
    rig.sim
        .wait_for("all four to be busy", |view| view.sessions.iter().all(|it| it.from_agent.messages > 1500));
    assert_echoes(&forward.connect(), b"a query still gets through");
    assert_eq!(rig.sim.sessions().len(), 4);
}

#[test]
fn a_query_goes_to_the_spare() {
    let (rig, server) = (Rig::start(), server());
    let forward = rig.forward(&format!("--port {}", server.port()));
    let _connections = (forward.connect(), start_download(&forward));
    rig.sim.wait_for("a spare", |view| usable(view) == 2);
    assert_echoes(&forward.connect(), b"query");
    assert_eq!(dials(&rig), [2, 1]);
}

#[test]
fn a_spare_that_hangs_or_is_denied_holds_nothing_up() {
    for fault in [Fault::Hold, Fault::Deny] {
        let (rig, server) = (Rig::start(), server());
        let mut forward = rig.forward(&format!("--port {}", server.port()));
        rig.sim.fault(Action::StartSession, fault);
        let _download = start_download(&forward);
        rig.sim.wait_for("an attempt at a spare", |view| view.count(Action::StartSession) >= 2);
        assert_echoes(&forward.connect(), b"query");
        assert_eq!(dials(&rig), [2]);
        rig.sim.clear_fault(Action::StartSession);
        forward.process.stop().succeeds();
    }
}

#[test]
fn a_fixed_number_open_in_parallel_before_ready_and_share_connections_evenly() {
    let (rig, server) = (Rig::start(), server());
    rig.sim.fault(Action::StartSession, Fault::Hold);
    let arguments = format!("--port {} --sessions 5", server.port());
    let mut forward = std::thread::scope(|scope| {
        let starting = scope.spawn(|| rig.forward(&arguments));
        rig.sim.wait_for("five calls at once", |view| view.count(Action::StartSession) == 5);
        rig.sim.clear_fault(Action::StartSession);
        starting.join().unwrap()
    });
    assert_eq!(running(&rig.sim.view()), 5);
    let connections: Vec<_> = (0..15).map(|_| forward.connect()).collect();
    connections.iter().for_each(|connection| assert_echoes(connection, b"hello"));
    assert_eq!(dials(&rig), [3; 5]);

    rig.sim.all_sessions().end("rebooted");
    connections.iter().for_each(|connection| drop(assert_reset(connection)));
    assert_echoes(&forward.connect(), b"again");
    rig.sim.wait_for("five new ones", |view| running(view) == 5 && view.sessions.len() == 10);
    forward.process.stop().succeeds();
    assert!(rig.sim.view().all_ended());
}

#[test]
fn one_session_gets_no_spare_however_busy_it_is() {
    let (rig, server) = (Rig::start(), server());
    let forward = rig.forward(&format!("--port {} --sessions 1", server.port()));
    let _download = start_download(&forward);
    rig.sim.wait_for("a long download", |view| view.sessions[0].from_agent.messages > 1500);
    assert_eq!(rig.sim.view().count(Action::StartSession), 1);
}

#[test]
fn some_of_a_fixed_number_failing_is_a_warning_and_they_are_tried_again() {
    let (rig, server) = (Rig::start(), server());
    rig.sim.fault(Action::StartSession, Fault::Flaky(2));
    let forward = rig.forward(&format!("--port {} --sessions 3", server.port()));
    forward.process.wait_for_stderr("only 1 of 3 sessions");
    assert_echoes(&forward.connect(), b"hello");
    rig.sim.wait_for("the other two", |view| running(view) == 3);
}

#[test]
fn the_number_is_from_1_to_16() {
    let rig = Rig::start();
    for count in ["0", "17", "many"] {
        rig.tunnel(&format!("forward --target {TARGET} --port 1 --sessions {count}"))
            .run()
            .exits(2, &["1 to 16"]);
    }
}

#[test]
fn connections_that_crowd_a_session_are_told_of_sessions_once() {
    let (rig, server) = (Rig::start(), server());
    let mut forward = rig.forward(&format!("--port {}", server.port()));
    let _downloads = [start_download(&forward), start_download(&forward)];
    forward.process.wait_for_stderr("`--sessions 8` would spread them");
    let so_far = rig.sim.sessions()[0].from_agent.messages;
    rig.sim.wait_for("more of the same", |view| view.sessions[0].from_agent.messages > so_far + 1000);
    assert_eq!(forward.process.stop().stderr.matches("--sessions").count(), 1);
}
