//! Slow readers, stalled destinations, and streams that compete.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use super::rig::ends::{Entrance, assert_ends_with, assert_receives, discard, flood, long_bytes};
use super::rig::measure::{assert_took, pass};
use super::rig::{AgentVersion, CAPACITY, Operation, Socket, log, run};
use crate::tunnel::Sessions;

const MIB: usize = 1 << 20;

/// Sends `data`, and keeps count of how much has been taken.
async fn send_counting(socket: &Socket, data: &[u8], sent: &Cell<usize>) {
    for block in data.chunks(16 << 10) {
        socket.send(block).await.unwrap();
        sent.set(sent.get() + block.len());
    }
}

#[test]
fn a_slow_reader_holds_up_nobody_until_32_mib_and_then_only_its_own_session() {
    run(async |rig| {
        let data = long_bytes(36 * MIB);
        let (early, late) = data.split_at(32 * MIB);
        let port = rig.forward().await;
        let slow = rig.connect(&port).await;
        let neighbour = rig.connect(&port).await;
        rig.each_session(|session| session.agent.message_size = 1 << 16);
        slow.server.send(early).await.unwrap();
        pass(1.0).await;
        rig.each_session(|session| session.agent.message_size = 1024);
        let start = Instant::now();
        neighbour.converse().await;
        assert_took(start, 0.02..0.05);

        let sent = Cell::new(0);
        let stall_and_recover = async {
            pass(5.0).await;
            neighbour.upload(b"still sending").await;
            pass(120.0).await;
            // Beyond the backlog, it is all in the two pairs of sockets and on the link.
            assert!(sent.get() < 2 * CAPACITY + MIB * 5 / 4, "{} bytes were taken", sent.get());
            let start = Instant::now();
            rig.connect(&port).await.converse().await;
            assert_took(start, 0.03..0.2);
            assert_eq!(rig.dials(), [2, 0, 1]);
            assert_receives(&slow.client, &data).await;
        };
        tokio::join!(send_counting(&slow.server, late, &sent), stall_and_recover);
        neighbour.converse().await;
        assert_eq!(rig.calls(Operation::Resume), 0);
    });
}

#[test]
fn a_stalled_destination_pauses_the_upload_and_new_connections_go_round_it() {
    run(async |rig| {
        rig.spec.linger = Some(Duration::from_millis(100));
        // The agent holds 4 MiB and the window is 1 MiB, between two pairs of sockets.
        let most_held = 5 * MIB + 2 * CAPACITY + (64 << 10);
        let data = long_bytes(most_held + 100_000);
        let port = rig.forward().await;
        let stalled = rig.connect(&port).await;
        let sent = Cell::new(0);
        let upload = async {
            send_counting(&stalled.client, &data, &sent).await;
            stalled.client.half_close();
        };
        let stall_and_recover = async {
            pass(120.0).await;
            assert!(sent.get() <= most_held, "{} bytes were taken", sent.get());
            log::assert_told("the agent is taking no input", 1);
            let start = Instant::now();
            rig.connect(&port).await.converse().await;
            assert_took(start, 0.03..0.2);
            // The spare that the upload brought has ended unused.
            assert_eq!(rig.dials(), [1, 0, 1]);
            assert_ends_with(&stalled.server, &data).await;
        };
        tokio::join!(upload, stall_and_recover);
        assert_eq!(rig.calls(Operation::Resume), 0);
    });
}

#[test]
fn queries_are_answered_within_two_round_trips_beside_an_upload_that_never_lets_up() {
    run(async |rig| {
        rig.session_spec().sessions = Sessions::Exactly(1);
        let port = rig.forward().await;
        let bulk = rig.connect(&port).await;
        let query = rig.connect(&port).await;
        flood(&bulk.client);
        discard(&bulk.server);
        pass(0.3).await;
        for _query in 1..=20 {
            let start = Instant::now();
            query.converse().await;
            assert_took(start, 0.02..0.04);
        }
        assert!(rig.world.lock().sessions[0].agent.port.input_bytes > 600_000);
        assert_eq!(rig.dials(), [2]);
    });
}

#[test]
fn an_upload_to_an_old_agent_goes_on_past_acknowledgements_that_are_never_repeated() {
    run(async |rig| {
        rig.world.change(|world| world.agent = AgentVersion::WithSmuxKeepalive);
        rig.spec.linger = Some(Duration::from_secs(2));
        // It is more than the 4,096 messages by which we may run ahead of one that is unacknowledged.
        let data = long_bytes(4_300_000);
        let mut ends = rig.open(Entrance::Ssh).await;
        let lose_acknowledgements = async {
            rig.world.change(|world| world.surroundings.to_client.loss = 1.0);
            pass(0.05).await;
            rig.set_loss(0.0);
        };
        tokio::join!(ends.upload(&data), lose_acknowledgements);
        ends.client.half_close();
        ends.assert_ends_with(b"").await;
    });
}
