//! The reply to a client that has stopped sending arrives whole, or the client is told.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, advance};

use super::rig::ends::{Entrance, assert_ends_with, assert_receives, run_for_each_entrance};
use super::rig::measure::{assert_took, pass};
use super::rig::{AgentVersion, Fault, Operation, Rig, log, random_bytes, run};
use crate::tunnel::Sessions;

const LINGER: Option<Duration> = Some(Duration::from_secs(2));

/// Has `count` clients of one session each send a request and half-close, and checks their replies.
async fn assert_all_fetch(rig: &mut Rig, count: usize, reply: &[u8]) {
    rig.session_spec().sessions = Sessions::Exactly(1);
    let port = rig.forward().await;
    let fetch = async || {
        let client = port.connect();
        client.send(b"GET").await.unwrap();
        client.half_close();
        assert_ends_with(&client, reply).await;
    };
    let serve = async || {
        let server = rig.accept().await;
        assert_receives(&server, b"GET").await;
        server.send(reply).await.unwrap();
    };
    tokio::join!(join_all((0..count).map(|_| fetch())), join_all((0..count).map(|_| serve())));
    assert_eq!(rig.dials(), [count]);
}

#[test]
fn a_hundred_clients_that_share_a_session_get_whole_replies_long_after_the_linger() {
    run(async |rig| {
        rig.spec.linger = Some(Duration::from_millis(500));
        let start = Instant::now();
        assert_all_fetch(rig, 100, &random_bytes(1, 16 << 10)).await;
        assert_took(start, 1.9..2.3);
    });
}

#[test]
fn clients_that_wait_for_the_agent_to_dial_others_get_their_replies() {
    for linger in [None, LINGER] {
        run(async |rig| {
            rig.spec.linger = linger;
            rig.world.change(|world| world.surroundings.dial_time = Duration::from_millis(100));
            let start = Instant::now();
            assert_all_fetch(rig, 50, b"reply").await;
            assert_took(start, 5.0..5.3);
        });
    }
}

#[test]
fn a_reply_arrives_whole_although_the_agents_own_link_was_down_for_longer_than_the_linger() {
    for agent in [AgentVersion::Current, AgentVersion::WithSmuxKeepalive] {
        run_for_each_entrance(async |rig, entrance| {
            rig.world.change(|world| world.agent = agent);
            rig.spec.linger = LINGER;
            let reply = random_bytes(2, 60_000);
            let mut ends = rig.open(entrance).await;
            ends.ask().await;
            ends.download(&reply[..10_000]).await;
            rig.set_loss(1.0);
            ends.server.send(&reply[10_000..]).await.unwrap();
            pass(10.0).await;
            rig.set_loss(0.0);
            ends.assert_ends_with(&reply[10_000..]).await;
        });
    }
}

#[test]
fn a_reply_arrives_whole_across_an_outage_longer_than_the_linger() {
    run_for_each_entrance(async |rig, entrance| {
        rig.spec.linger = LINGER;
        // The agent takes longer than the linger to resend this, too.
        let reply = random_bytes(3, 30_000);
        let mut ends = rig.open(entrance).await;
        ends.ask().await;
        rig.set_fault(Operation::Resume, Some(Fault::Hang));
        rig.each_session(|session| session.cut());
        ends.server.send(&reply).await.unwrap();
        pass(10.0).await;
        rig.set_fault(Operation::Resume, None);
        ends.assert_ends_with(&reply).await;
    });
}

#[test]
fn a_reply_that_comes_while_we_are_suspended_arrives_whole() {
    run_for_each_entrance(async |rig, entrance| {
        rig.spec.linger = LINGER;
        let mut ends = rig.open(entrance).await;
        ends.ask().await;
        rig.each_session(|session| session.agent.loses_output = true);
        ends.server.send(b"reply").await.unwrap();
        pass(0.5).await;
        // The clock jumps, with no task running meanwhile.
        rig.wake_machine();
        advance(Duration::from_secs(5)).await;
        pass(0.5).await;
        rig.each_session(|session| session.agent.loses_output = false);
        ends.assert_ends_with(b"reply").await;
    });
}

#[test]
fn a_reply_that_crosses_our_close_is_a_loss() {
    for entrance in [Entrance::Forward, Entrance::Stdio] {
        run(async |rig| {
            rig.spec.linger = LINGER;
            let mut ends = rig.open(entrance).await;
            // The reply is lost, and nothing shows that until the agent answers our close.
            rig.each_session(|session| session.agent.loses_output = true);
            ends.server.send(b"late").await.unwrap();
            ends.client.half_close();
            rig.wait_until(|world| world.sessions[0].agent.port.closes == 1).await;
            rig.each_session(|session| session.agent.loses_output = false);
            ends.assert_lost("was cut off").await;
            log::assert_told("no reply came", 0);
        });
    }
}
