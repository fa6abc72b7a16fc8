//! Slow readers, stalled destinations, streams that compete, and clients that stop sending first.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use harness::ends::{Destination, Tunnel, Via, assert_receives};
use harness::{Forward, Rig, random_bytes, resident_bytes};
use ssm_sim::{Action, Fault};

const MIB: usize = 1 << 20;

/// Sends numbered blocks as fast as they are taken, and ends its side when told to.
struct Flood {
    stop: Arc<AtomicBool>,
    blocks: JoinHandle<u64>,
}

impl Flood {
    const BLOCK: usize = 16 * 1024;

    fn start(stream: &TcpStream) -> Self {
        let (mut stream, stop) = (stream.try_clone().unwrap(), Arc::new(AtomicBool::new(false)));
        let stopped = stop.clone();
        let blocks = thread::spawn(move || {
            let numbers = (0..).take_while(|_| !stopped.load(Ordering::Relaxed));
            let sent =
                numbers.map(|number| stream.write_all(&random_bytes(number, Self::BLOCK)).unwrap()).count();
            stream.shutdown(Shutdown::Write).unwrap();
            sent as u64
        });
        Self { stop, blocks }
    }

    /// Stops, and checks that `receiver` gets every block and then a clean close.
    fn assert_arrives(self, receiver: &TcpStream) {
        self.stop.store(true, Ordering::Relaxed);
        let received = read_to_end(receiver);
        assert_eq!(received.len(), self.blocks.join().unwrap() as usize * Self::BLOCK);
        for (block, number) in received.chunks(Self::BLOCK).zip(0..) {
            assert!(block == random_bytes(number, Self::BLOCK), "block {number} differs");
        }
    }
}

#[track_caller]
fn read_to_end(mut stream: &TcpStream) -> Vec<u8> {
    let mut received = Vec::new();
    stream.read_to_end(&mut received).unwrap();
    received
}

fn start_forward(arguments: &str) -> (Rig, Destination, Forward) {
    let (rig, destination) = (Rig::start(), Destination::start());
    let forward = rig.forward(&format!("--port {} {arguments}", destination.port()));
    (rig, destination, forward)
}

#[test]
fn a_slow_reader_holds_up_nobody_until_32_mib_and_then_only_its_own_session() {
    let (rig, destination, forward) = start_forward("");
    rig.sim.set(|settings| settings.agent_pace = Duration::ZERO);
    let [slow, neighbour] = [(); 2].map(|()| destination.connect_through(forward.port()));
    let first = random_bytes(1, 24 * MIB);
    (&slow.server).write_all(&first).unwrap();
    rig.sim.wait_for("24 MiB to be sent", |view| view.sessions[0].from_agent.bytes as usize > first.len());
    neighbour.converse();

    let flood = Flood::start(&slow.server);
    rig.sim.wait_for("32 MiB to be sent", |view| view.sessions[0].from_agent.bytes as usize > 32 * MIB);
    // Ten seconds after this, which is twice its patience with a busy link, the client sends a no-op. If the
    // acknowledgement is stuck behind the flood, it sends the message again instead, and ten times takes as long.
    neighbour.upload(b"still sending");
    let before = rig.sim.sessions().remove(0);
    rig.sim.wait_for("a no-op or ten resends", |view| {
        let now = &view.sessions[0];
        now.smux_noops > before.smux_noops || now.from_client.resends >= before.from_client.resends + 10
    });
    destination.connect_through(forward.port()).converse();
    assert_eq!(rig.sim.sessions().iter().map(|session| session.dials).collect::<Vec<_>>(), [2, 1]);
    assert!(resident_bytes(&forward.process) < 64 * MIB);

    assert_receives(&slow.client, &first);
    flood.assert_arrives(&slow.client);
    neighbour.converse();
    assert_eq!(rig.sim.view().count(Action::ResumeSession), 0);
}

#[test]
fn a_stalled_destination_pauses_the_upload_and_new_connections_go_round_it() {
    let (rig, destination, forward) = start_forward("--linger 100ms");
    let stalled = destination.connect_through(forward.port());
    let flood = Flood::start(&stalled.client);
    rig.sim
        .wait_for("the agent's buffer to fill", |view| view.sessions[0].from_client.bytes as usize > 4 * MIB);
    forward.process.wait_for_stderr("the agent is taking no input");
    destination.connect_through(forward.port()).converse();
    assert_eq!(rig.sim.sessions().len(), 2);
    assert!(resident_bytes(&forward.process) < 64 * MIB);

    flood.assert_arrives(&stalled.server);
    assert_eq!(rig.sim.view().count(Action::ResumeSession), 0);
}

#[test]
fn queries_are_answered_beside_an_upload_that_never_lets_up() {
    let (rig, destination, forward) = start_forward("--sessions 1");
    let [bulk, query] = [(); 2].map(|()| destination.connect_through(forward.port()));
    let (mut client, mut server) = (bulk.client, bulk.server);
    thread::spawn(move || while client.write_all(&[0; 1 << 16]).is_ok() {});
    let upload = thread::spawn(move || std::io::copy(&mut server, &mut std::io::sink()));
    rig.sim.wait_for("the upload to get going", |view| view.sessions[0].from_client.bytes > 200_000);
    for _ in 0..20 {
        query.converse();
    }
    assert!(!upload.is_finished());
    assert_eq!(rig.sim.sessions().len(), 1);
}

#[test]
fn a_half_closed_client_gets_its_reply() {
    for via in [Via::Forward, Via::Stdio] {
        let Tunnel { ends, .. } = &Tunnel::open(via, "--linger 2m");
        (&ends.client).write_all(b"request").unwrap();
        ends.client.shutdown(Shutdown::Write).unwrap();
        assert_receives(&ends.server, b"request");
        ends.download(&random_bytes(2, 300_000));
        ends.server.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_to_end(&ends.client), b"");
    }
}

#[test]
fn a_half_closed_client_gets_its_reply_across_an_outage_longer_than_the_linger() {
    for via in [Via::Forward, Via::Stdio] {
        let Tunnel { rig, ends, .. } = &Tunnel::open(via, "--linger 2s");
        rig.sim.fault(Action::ResumeSession, Fault::Hang);
        (&ends.client).write_all(b"request").unwrap();
        ends.client.shutdown(Shutdown::Write).unwrap();
        assert_receives(&ends.server, b"request");
        rig.sim.all_sessions().cut();
        // The agent takes longer than the linger to resend this, too.
        let reply = random_bytes(3, 25_000);
        (&ends.server).write_all(&reply).unwrap();
        // The client waits three seconds for an answer to this call.
        rig.sim.wait_for("an attempt to resume", |view| view.count(Action::ResumeSession) > 0);
        rig.sim.clear_fault(Action::ResumeSession);
        assert!(read_to_end(&ends.client) == reply);
    }
}

#[test]
fn a_connection_with_no_reply_is_closed_after_the_linger_and_stderr_says_so() {
    let Tunnel { ends, process, .. } = &Tunnel::open(Via::Forward, "--linger 100ms");
    (&ends.client).write_all(b"request").unwrap();
    ends.client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_to_end(&ends.server), b"request");
    assert_eq!(read_to_end(&ends.client), b"");
    process.wait_for_stderr("no reply came within --linger");
}
