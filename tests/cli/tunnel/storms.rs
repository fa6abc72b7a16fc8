//! Floods of clients and of faults, under which memory, descriptors and calls to AWS stay bounded.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use harness::ends::{Tunnel, Via};
use harness::{Rig, Run, assert_echoes, eventually};
use ssm_sim::{Action, Fault, TARGET, servers};

fn abort(stream: TcpStream) {
    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
}

fn total_connections(rig: &Rig) -> u64 {
    rig.status()[0]["total_connections"].as_u64().unwrap()
}

#[test]
#[cfg(target_os = "linux")] // Other systems would run out of ports for so many clients.
fn memory_levels_off_under_clients_that_leave_input_for_a_stalled_destination() {
    use harness::resident_bytes;
    use harness::sinks::HOST;

    for leave in [abort, drop] {
        let rig = Rig::start();
        rig.sim.firewall_host(HOST);
        let forward = rig.forward(&format!("--remote-host {HOST} --port 5432 --name db"));
        let mut peaks = Vec::new();
        for thousands in 1..=20 {
            for _ in 0..1000 {
                let mut client = forward.connect();
                // One that is refused may have been reset already.
                let _ = client.write_all(&[0; 8000]);
                leave(client);
            }
            eventually("them to be accepted", || (total_connections(&rig) >= thousands * 1000).then_some(()));
            peaks.push(resident_bytes(&forward.process) >> 20);
        }
        assert!(peaks[19] < 64 && peaks[19] <= peaks[9] + 16, "MiB after each thousand: {peaks:?}");
    }
}

#[test]
fn links_that_close_at_once_are_resumed_with_a_backoff_and_a_warning() {
    let Tunnel { rig, ends, process, .. } = &Tunnel::open(Via::Forward, "");
    rig.sim.set(|settings| settings.close_new_links = true);
    let start = Instant::now();
    rig.sim.all_sessions().hourly_close();
    rig.sim.wait_for("nine attempts", |view| view.count(Action::ResumeSession) >= 9);
    // At most four are at once, and the least that the next five pauses can add up to is this.
    assert!(start.elapsed() >= Duration::from_millis(125 + 250 + 500 + 1000 + 1500));
    process.wait_for_stderr("keeps losing its connection");
    rig.sim.set(|settings| settings.close_new_links = false);
    ends.converse();
}

#[test]
fn clients_that_leave_during_an_outage_having_sent_nothing_are_not_dialled() {
    type Begin = fn(&Rig);
    let outages: [(Action, Begin); 2] = [
        (Action::ResumeSession, |rig| rig.sim.all_sessions().cut()),
        (Action::StartSession, |rig| rig.sim.all_sessions().end("rebooting")),
    ];
    for (action, begin) in outages {
        let (rig, echo) = (Rig::start(), servers::echo());
        let forward = rig.forward(&format!("--port {} --name db", echo.port()));
        rig.sim.fault(action, Fault::Hold);
        begin(&rig);
        forward.process.wait_for_stderr(if action == Action::ResumeSession {
            "Resuming"
        } else {
            "rebooting"
        });
        let patient = forward.connect();
        (0..75).for_each(|_| drop((forward.connect(), abort(forward.connect()))));
        eventually("them to be dropped", || {
            // Other systems never hand over a connection that was reset in their queue.
            let accepted = if cfg!(target_os = "linux") { 151..=151 } else { 76..=151 };
            (accepted.contains(&total_connections(&rig)) && rig.status()[0]["open_connections"] == 1)
                .then_some(())
        });
        rig.sim.clear_fault(action);
        assert_echoes(&patient, b"hello");
        assert_eq!(echo.connections(), 1);
    }
}

#[test]
#[cfg(unix)]
fn a_flood_of_clients_leaves_every_session_the_descriptors_to_resume() {
    use harness::{Forward, binary, connect};

    let (rig, echo) = (Rig::start(), servers::echo());
    let mut command = rig.command("sh");
    command
        .args(["-c", r#"ulimit -n 1024 && exec "$@""#, "sh"])
        .arg(binary())
        .args(["forward", "--target", TARGET]);
    command.args((0..50).map(|_| format!("-L0:localhost:{}", echo.port())));
    let mut forward = Forward::start(&mut command);
    let port_of =
        |line: String| serde_json::from_str::<serde_json::Value>(&line).unwrap()["local_port"].as_u64();
    let mut ports = vec![forward.port()];
    ports.extend((1..50).map(|_| port_of(forward.process.stdout_line()).unwrap() as u16));
    let first: Vec<_> = ports.iter().map(|&port| connect(port)).collect();
    first.iter().for_each(|connection| assert_echoes(connection, b"before"));

    let _flood: Vec<_> = ports.iter().cycle().take(1100).map(|&port| connect(port)).collect();
    forward.process.wait_for_stderr("too many open files");
    rig.sim.all_sessions().cut();
    first.iter().for_each(|connection| assert_echoes(connection, b"after"));
    assert!(!forward.process.stderr().contains("os error 24"), "{}", forward.process.stderr());
    // A resume that is slow may get a second session beside it, so only the first fifty are counted on.
    assert!(rig.sim.sessions()[..50].iter().all(|it| it.resumes > 0 && it.is_running()));
    forward.process.stop().succeeds();
}

#[test]
fn an_upload_to_an_old_agent_goes_on_past_an_acknowledgement_that_is_never_repeated() {
    let (rig, data) = (Rig::start(), harness::random_bytes(1, 4_500_000));
    rig.sim.add_target(ssm_sim::Target::new(TARGET).agent("3.2.985.0"));
    let sink = harness::sinks::Sink::quiet(&rig);
    let arguments = format!("stdio --target {TARGET} --port {} --linger 2s", sink.server.port());
    let mut process = rig.tunnel(&arguments).start();
    let mut stdin = process.take_stdin();
    stdin.write_all(&data[..100]).unwrap();
    rig.sim.wait_for("the first bytes", |view| view.sessions.iter().any(|it| it.from_agent.acks >= 2));
    rig.sim.set(|settings| settings.to_client.drop_acks = 40);
    let rest = data[100..].to_vec();
    std::thread::spawn(move || stdin.write_all(&rest));
    process.wait().succeeds();
    sink.assert_receives(&data);
}
