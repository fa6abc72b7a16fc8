//! Input is delivered, or the outcome says that it wasn't. A forward that is stopped stands for `exec` too.

use std::time::Duration;

use tokio::time::Instant;
use tracing::Level;

use super::rig::ends::{
    Ends, Entrance, assert_ends_with, assert_fails, assert_receives, assert_reset, discard, flood,
    long_bytes, receive_while_talking,
};
use super::rig::measure::{assert_took, pass};
use super::rig::{CAPACITY, Fault, Operation, Rig, log, random_bytes, run};
use crate::base::failure::{Failure, Kind};
use crate::tunnel::Sessions;

/// More than the destination's socket takes, so that the end of it waits in the agent.
const LARGE: usize = CAPACITY + 50_000;

#[test]
fn stdio_waits_for_a_destination_that_is_slow_to_read() {
    run(async |rig| {
        rig.spec.linger = Some(Duration::from_secs(2));
        let data = long_bytes(LARGE);
        let mut ends = rig.open(Entrance::Stdio).await;
        ends.client.send(&data).await.unwrap();
        ends.client.half_close();
        pass(125.0).await;
        assert!(!ends.outcome.as_ref().unwrap().is_finished());
        log::assert_told("to take the last of the input", 1);
        let no_ops = rig.world.lock().sessions[0].agent.port.no_ops;
        pass(20.0).await;
        assert_eq!(rig.world.lock().sessions[0].agent.port.no_ops, no_ops + 2);

        let start = Instant::now();
        assert_ends_with(&ends.server, &data).await;
        ends.assert_ends_with(b"").await;
        assert_took(start, 0.01..0.05);
    });
}

#[test]
fn a_stop_waits_for_a_destination_that_is_slow_to_read() {
    run(async |rig| {
        let data = long_bytes(LARGE);
        let Ends { client, server, .. } = rig.open(Entrance::Forward).await;
        client.send(&data).await.unwrap();
        drop(client);
        let start = Instant::now();
        let read_late = async {
            pass(25.0).await;
            assert_ends_with(&server, &data).await;
        };
        let stop = async {
            rig.stop().await.unwrap();
            assert_took(start, 25.0..25.2);
        };
        tokio::join!(read_late, stop);
        log::assert_told("Delivering the last input to db.internal:5432", 1);
    });
}

/// Has a client send `data` and leave without reading, stops the tunnel, and returns the outcome and what arrived.
async fn upload_to_a_talkative_destination(
    rig: &mut Rig,
    data: &[u8],
    pause: Duration,
) -> (Result<(), Failure>, Vec<u8>) {
    rig.world.change(|world| world.surroundings.round_trip = Duration::from_millis(200));
    let port = rig.forward().await;
    let command = async {
        let client = port.connect();
        client.send(data).await.unwrap();
        drop(client);
        rig.stop().await
    };
    let destination = async { receive_while_talking(&rig.accept().await, pause).await };
    tokio::join!(command, destination)
}

#[test]
fn a_client_that_never_reads_its_destinations_progress_lines_loses_nothing() {
    for (len, pause_ms) in [(1_500_000, 5), (500_000, 80)] {
        run(async |rig| {
            let data = long_bytes(len);
            let pause = Duration::from_millis(pause_ms);
            let (outcome, arrived) = upload_to_a_talkative_destination(rig, &data, pause).await;
            outcome.unwrap();
            assert!(arrived == data, "{} bytes arrived of {len}", arrived.len());
        });
    }
}

#[test]
fn a_client_whose_own_kernel_drops_the_end_of_its_input_fails_the_stop() {
    run(async |rig| {
        // It is more than is read ahead, and the rest is in the client's kernel when it closes.
        let data = long_bytes((8 << 20) + 2 * CAPACITY);
        let (outcome, arrived) =
            upload_to_a_talkative_destination(rig, &data, Duration::from_millis(10)).await;
        assert_fails(outcome, Kind::Lost, "the end may be missing");
        assert!(arrived.len() < data.len() && data.starts_with(&arrived));
    });
}

#[test]
fn a_delivery_that_makes_no_progress_is_given_up_after_30_seconds() {
    run(async |rig| {
        let Ends { client, server: _server, .. } = rig.open(Entrance::Forward).await;
        rig.set_loss(1.0);
        client.send(b"last words").await.unwrap();
        drop(client);
        let start = Instant::now();
        assert_fails(rig.stop().await, Kind::Lost, "no progress for 30 s");
        assert_took(start, 30.0..31.1);
        assert_eq!(rig.open_sessions(), 0);
    });
}

#[test]
fn a_client_that_is_still_sending_is_reset_and_does_not_hold_up_a_stop() {
    run(async |rig| {
        let ends = rig.open(Entrance::Forward).await;
        let sending = flood(&ends.client);
        discard(&ends.server);
        pass(0.1).await;
        let start = Instant::now();
        rig.stop().await.unwrap();
        assert_took(start, 0.0..0.2);
        sending.await.unwrap();
        log::assert_told("it was still sending", 1);
        assert!(rig.world.lock().sessions[0].agent.port.input_bytes < 300_000);
    });
}

#[test]
fn a_stop_cuts_off_an_endless_input_to_stdio_and_says_so() {
    run(async |rig| {
        let mut ends = rig.open(Entrance::Stdio).await;
        flood(&ends.client);
        discard(&ends.server);
        pass(0.1).await;
        let start = Instant::now();
        let _ = rig.stop().await;
        assert_took(start, 0.0..0.2);
        ends.assert_lost("the input was cut off").await;
    });
}

#[test]
fn stdio_does_not_take_a_pause_in_a_long_input_for_its_end() {
    run(async |rig| {
        let data = random_bytes(4, 100_000);
        let ends = rig.open(Entrance::Stdio).await;
        ends.upload(&data[..60_000]).await;
        let write_late = async {
            pass(1.99).await;
            ends.client.send(&data[60_000..]).await.unwrap();
            ends.client.half_close();
            assert_ends_with(&ends.server, &data[60_000..]).await;
        };
        let (stopped, ()) = tokio::join!(rig.stop(), write_late);
        stopped.unwrap();
        let failure = ends.outcome.unwrap().await.unwrap().unwrap_err();
        assert!(failure.message.contains("the rest of the reply"), "{failure}");
    });
}

#[test]
fn a_stop_waits_two_seconds_for_more_of_a_long_input_and_only_a_moment_after_a_short_one() {
    for (len, bounds) in [(60_000, 2.0..2.2), (100, 0.1..0.3)] {
        run(async |rig| {
            let data = random_bytes(4, len);
            let mut ends = rig.open(Entrance::Stdio).await;
            ends.client.send(&data).await.unwrap();
            pass(0.02).await;
            let start = Instant::now();
            rig.stop().await.unwrap();
            assert_took(start, bounds);
            assert_ends_with(&ends.server, &data).await;
            ends.assert_ends_with(b"").await;
        });
    }
}

#[test]
fn a_stop_waits_for_an_upload_on_a_session_that_was_retired() {
    run(async |rig| {
        // With no spare, the refusals are on the upload's own session.
        rig.session_spec().sessions = Sessions::Exactly(1);
        let data = long_bytes(600_000);
        let port = rig.forward().await;
        let Ends { client, server, .. } = rig.connect(&port).await;
        client.send(&data).await.unwrap();
        drop(client);
        rig.each_session(|session| session.agent.port.has_stale_address = true);
        for _refusal in 1..=3 {
            assert_reset(&port.connect()).await;
        }
        let _on_a_new_session = rig.connect(&port).await;
        log::assert_told("keeps refusing", 1);
        assert!(rig.world.lock().sessions[0].agent.port.input_bytes < data.len());

        rig.stop().await.unwrap();
        assert_ends_with(&server, &data).await;
        assert_eq!(rig.dials(), [4, 1]);
        assert_eq!(rig.open_sessions(), 0);
    });
}

#[test]
fn a_stop_delivers_through_an_outage_that_began_before_the_client_came() {
    run(async |rig| {
        let port = rig.forward().await;
        rig.set_fault(Operation::Resume, Some(Fault::Hang));
        rig.each_session(|session| session.cut());
        rig.wait_for_log("(it was cut). Resuming").await;
        port.connect().send(b"hello").await.unwrap();
        let start = Instant::now();
        let end_outage = async {
            pass(2.0).await;
            rig.set_fault(Operation::Resume, None);
        };
        let (stopped, ()) = tokio::join!(rig.stop(), end_outage);
        stopped.unwrap();
        assert_took(start, 2.0..2.3);
        assert_receives(&rig.accept().await, b"hello").await;
        log::assert_silent_at(Level::WARN);
    });
}

#[test]
fn stdio_fails_if_the_destination_closes_with_input_unacknowledged() {
    for entrance in [Entrance::Stdio, Entrance::Ssh] {
        run(async |rig| {
            let mut ends = rig.open(entrance).await;
            rig.world.change(|world| world.surroundings.to_agent.loss = 1.0);
            ends.client.send(b"COMMIT").await.unwrap();
            pass(0.1).await;
            ends.server.half_close();
            ends.assert_lost("before all of its input").await;
        });
    }
}
