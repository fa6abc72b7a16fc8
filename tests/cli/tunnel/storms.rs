//! Floods of clients, under which memory and descriptors stay bounded.
#![cfg(unix)]

use std::io::{Read, Write};

use harness::{Forward, Rig, assert_echoes, binary, connect};
use ssm_sim::{TARGET, servers};

#[test]
#[cfg(target_os = "linux")] // Other systems would run out of ports for so many clients.
fn memory_levels_off_under_clients_that_leave_input_for_a_stalled_destination() {
    use harness::sinks::HOST;
    use harness::{abort, eventually, resident_bytes};

    for leave in [abort, drop] {
        let rig = Rig::start();
        rig.sim.firewall_host(HOST);
        let forward = rig.forward(&format!("--remote-host {HOST} --port 5432 --name db --sessions 1"));
        let accepted = || rig.status()[0]["total_connections"].as_u64().unwrap();
        let mut peaks = Vec::new();
        for thousands in 1..=4 {
            for _ in 0..1000 {
                let mut client = forward.connect();
                // One that is refused may have been reset already.
                let _ = client.write_all(&[0; 8000]);
                leave(client);
            }
            eventually("them to be accepted", || (accepted() >= thousands * 1000).then_some(()));
            peaks.push(resident_bytes(&forward.process) >> 20);
        }
        // The last thousand bring over 7 MiB.
        assert!(peaks[3] < 64 && peaks[3] <= peaks[2] + 3, "MiB after each thousand: {peaks:?}");
    }
}

#[test]
fn a_flood_of_clients_leaves_every_session_the_descriptors_to_resume() {
    const FORWARDS: usize = 12;

    let (rig, echo) = (Rig::start(), servers::echo());
    let mut command = rig.command("sh");
    command
        .args(["-c", r#"ulimit -n 256 && exec "$@""#, "sh"])
        .arg(binary())
        .args(["forward", "--target", TARGET]);
    command.args((0..FORWARDS).map(|_| format!("-L0:localhost:{}", echo.port())));
    let mut forward = Forward::start(&mut command);
    let port_of =
        |line: String| serde_json::from_str::<serde_json::Value>(&line).unwrap()["local_port"].as_u64();
    let mut ports = vec![forward.port()];
    ports.extend((1..FORWARDS).map(|_| port_of(forward.process.stdout_line()).unwrap() as u16));
    let first: Vec<_> = ports.iter().map(|&port| connect(port)).collect();
    first.iter().for_each(|connection| assert_echoes(connection, b"before"));

    let _flood: Vec<_> = ports.iter().cycle().take(280).map(|&port| connect(port)).collect();
    forward.process.wait_for_stderr("too many open files");
    rig.sim.all_sessions().cut();
    first.iter().for_each(|connection| assert_echoes(connection, b"after"));
    assert!(!forward.process.stderr().contains("os error 24"), "{}", forward.process.stderr());
    // A resume that is slow may get a second session beside it, so only the first ones are counted on.
    assert!(rig.sim.sessions()[..FORWARDS].iter().all(|it| it.resumes > 0 && it.is_running()));
    forward.process.stop().succeeds();
}

#[test]
fn more_connections_than_file_descriptors_wait_their_turn_and_leave_room_to_resume() {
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
        let mut forward = Forward::start(rig.command("sh").args(["-c", &script]).arg(binary()));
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
