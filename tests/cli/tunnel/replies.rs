//! The reply to a client that has stopped sending arrives whole, or the client is told.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use harness::ends::{Tunnel, Via, assert_receives};
use harness::{Rig, Run, assert_reset, random_bytes};
use ssm_sim::servers::{self, Server};
use ssm_sim::{TARGET, Target};

/// Answers a request of three bytes with `reply`, and closes.
fn server(reply: &[u8]) -> Server {
    let reply = reply.to_vec();
    servers::serve(move |mut stream| stream.read_exact(&mut [0; 3]).and_then(|()| stream.write_all(&reply)))
}

/// Has `count` clients each send a request and half-close, and checks their replies.
fn assert_all_fetch(rig: &Rig, count: usize, reply: &[u8]) {
    let server = server(reply);
    let forward = rig.forward(&format!("--port {} --sessions 1", server.port()));
    let clients: Vec<_> = (0..count).map(|_| forward.connect()).collect();
    for mut client in &clients {
        client.write_all(b"GET").unwrap();
        client.shutdown(Shutdown::Write).unwrap();
    }
    for (mut client, number) in clients.iter().zip(0..) {
        let mut received = Vec::new();
        client.read_to_end(&mut received).unwrap();
        assert!(received == reply, "client {number} got {} bytes", received.len());
    }
}

#[test]
fn a_hundred_clients_that_share_a_session_get_whole_replies() {
    assert_all_fetch(&Rig::start(), 100, &random_bytes(1, 128 * 1024));
}

#[test]
fn clients_that_wait_for_the_agent_to_dial_others_get_their_replies() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.dial_time = Duration::from_millis(100));
    assert_all_fetch(&rig, 50, b"reply");
}

#[test]
fn a_download_arrives_whole_although_the_agents_own_link_was_down() {
    let cases = [("3.3.4851.0", "AWS-StartSSHSession"), ("3.3.4851.0", "AWS-StartPortForwardingSession")];
    let old_cases = cases.map(|(_, document)| ("3.1.1927.0", document));
    thread::scope(|scope| {
        for (version, document) in [cases, old_cases].concat() {
            scope.spawn(move || download_through_an_outage_of_the_agent(version, document));
        }
    });
}

fn download_through_an_outage_of_the_agent(version: &str, document: &str) {
    let (rig, destination, reply) =
        (Rig::start(), harness::ends::Destination::start(), random_bytes(2, 60_000));
    rig.sim.add_target(Target::new(TARGET).agent(version));
    let port = destination.port();
    let arguments = format!("stdio --target {TARGET} --port {port} --document {document} --linger 2s");
    let mut process = rig.tunnel(&arguments).start();
    process.take_stdin().write_all(b"GET").unwrap();
    let mut server = destination.accept();
    assert_receives(&server, b"GET");
    server.write_all(&reply[..10_000]).unwrap();
    rig.sim.wait_for("the first part", |view| view.sessions[0].from_agent.bytes >= 10_000);

    let set_loss =
        |loss| rig.sim.set(|settings| (settings.to_agent.loss, settings.to_client.loss) = (loss, loss));
    set_loss(1.0);
    server.write_all(&reply[10_000..]).unwrap();
    // The agent resends ten times a second.
    let resends = rig.sim.sessions()[0].from_agent.resends + 30;
    rig.sim
        .wait_for("three seconds", |view| view.sessions[0].from_agent.resends >= resends || view.all_ended());
    set_loss(0.0);
    assert!(process.wait().succeeds().stdout == reply, "with {document} and the agent {version}");
}

#[test]
#[cfg(unix)]
fn a_reply_that_comes_while_we_are_suspended_arrives_whole() {
    for via in [Via::Forward, Via::Stdio] {
        let Tunnel { rig, ends, process, .. } = &Tunnel::open(via, "--linger 4s");
        (&ends.client).write_all(b"GET").unwrap();
        ends.client.shutdown(Shutdown::Write).unwrap();
        assert_receives(&ends.server, b"GET");
        process.signal(harness::Signal::SIGSTOP);
        rig.sim.set(|settings| settings.to_client.drop_data = 50);
        (&ends.server).write_all(b"reply").unwrap();
        rig.sim.wait_for("five seconds of resends", |_| rig.sim.settings().to_client.drop_data == 0);
        process.signal(harness::Signal::SIGCONT);
        assert_receives(&ends.client, b"reply");
    }
}

#[test]
fn a_reply_that_crosses_our_close_is_a_reset() {
    let arguments = "--linger 100ms --document AWS-StartPortForwardingSession";
    for via in [Via::Forward, Via::Stdio] {
        let Tunnel { rig, ends, process, .. } = &mut Tunnel::open(via, arguments);
        // The reply is lost, and nothing shows that until the agent answers our close.
        rig.sim.set(|settings| settings.to_client.drop_data = u32::MAX);
        (&ends.server).write_all(b"late").unwrap();
        ends.client.shutdown(Shutdown::Write).unwrap();
        rig.sim.wait_for("our close", |view| view.sessions[0].open_streams == 0);
        rig.sim.set(|settings| settings.to_client.drop_data = 0);
        match via {
            Via::Forward => drop(assert_reset(&ends.client)),
            Via::Stdio => drop(process.wait().exits(7, &[])),
        }
        process.wait_for_stderr("was cut off");
    }
}
