//! By default, a client that has stopped sending waits for the destination to close, and one that has left does not.

use std::time::Duration;

use tokio::time::Instant;
use tracing::Level;

use super::rig::ends::{Ends, Entrance, assert_ends_with, assert_fails, assert_reset, run_for_each_entrance};
use super::rig::measure::{assert_took, pass};
use super::rig::{log, random_bytes, run};
use crate::base::failure::Kind;
use crate::tunnel::local::connection::ClientKind;

const WAITING: &str = "to reply or close";
const CUT_SHORT: &str = "stopped while waiting for the rest of the reply";

#[test]
fn a_reply_with_long_pauses_in_it_is_waited_for_and_that_is_said_once() {
    run_for_each_entrance(async |rig, entrance| {
        let mut ends = rig.open(entrance).await;
        ends.ask().await;
        let start = Instant::now();
        rig.wait_for_log(WAITING).await;
        assert_took(start, 3.0..3.7);
        pass(55.0).await;
        ends.download(&random_bytes(2, 100_000)).await;
        pass(59.0).await;
        ends.answer(b"the end").await;
        ends.assert_ends_with(b"the end").await;
        log::assert_told(WAITING, 1);
        log::assert_silent_at(Level::WARN);
    });
}

#[test]
fn a_minute_of_silence_is_a_loss() {
    run_for_each_entrance(async |rig, entrance| {
        let mut ends = rig.open(entrance).await;
        ends.ask().await;
        let start = Instant::now();
        assert_eq!(ends.assert_lost("neither replied nor closed for 60 s").await, b"");
        assert_took(start, 60.0..61.5);
    });
}

#[test]
fn a_client_that_cannot_be_seen_is_reset_after_that_minute_with_no_warning() {
    run(async |rig| {
        let ends = rig.open(Entrance::Forward).await;
        ends.client.hide_presence();
        ends.ask().await;
        let start = Instant::now();
        assert_reset(&ends.client).await;
        assert_took(start, 60.0..61.5);
        rig.stop().await.unwrap();
        log::assert_silent_at(Level::INFO);
    });
}

#[test]
fn a_client_that_closes_frees_its_connection_in_two_seconds_with_no_word() {
    run(async |rig| {
        let Ends { client, server, .. } = rig.open(Entrance::Forward).await;
        client.send(b"goodbye").await.unwrap();
        drop(client);
        let start = Instant::now();
        assert_ends_with(&server, b"goodbye").await;
        assert_took(start, 2.0..2.5);
        rig.stop().await.unwrap();
        log::assert_silent_at(Level::INFO);
    });
}

#[test]
fn a_client_that_leaves_while_it_waits_frees_its_connection_with_no_failure() {
    run(async |rig| {
        let ends = rig.open(Entrance::Forward).await;
        ends.ask().await;
        rig.wait_for_log(WAITING).await;
        drop(ends.client);
        let start = Instant::now();
        assert_ends_with(&ends.server, b"").await;
        assert_took(start, 2.0..3.0);
        rig.stop().await.unwrap();
        log::assert_silent_at(Level::WARN);
    });
}

#[test]
fn a_linger_ends_a_connection_with_no_reply_cleanly_and_says_so() {
    run_for_each_entrance(async |rig, entrance| {
        rig.spec.linger = Some(Duration::from_secs(5));
        let mut ends = rig.open(entrance).await;
        ends.ask().await;
        let start = Instant::now();
        ends.assert_ends_with(b"").await;
        assert_took(start, 5.0..5.5);
        assert_ends_with(&ends.server, b"").await;
        log::assert_told("no reply came within --linger", 1);
    });
}

#[test]
fn a_long_linger_ends_with_the_destinations_close() {
    run_for_each_entrance(async |rig, entrance| {
        rig.spec.linger = Some(Duration::from_secs(120));
        let mut ends = rig.open(entrance).await;
        ends.ask().await;
        pass(100.0).await;
        let start = Instant::now();
        ends.answer(b"reply").await;
        ends.assert_ends_with(b"reply").await;
        assert_took(start, 0.01..0.1);
    });
}

#[test]
fn stopping_a_forward_resets_a_client_that_waits_for_its_reply() {
    run(async |rig| {
        let ends = rig.open(Entrance::Forward).await;
        ends.ask().await;
        pass(1.0).await;
        rig.stop().await.unwrap();
        assert_reset(&ends.client).await;
    });
}

#[test]
fn stopping_stdio_while_it_waits_for_the_reply_fails() {
    for entrance in [Entrance::Stdio, Entrance::Ssh] {
        run(async |rig| {
            let mut ends = rig.open(entrance).await;
            ends.ask().await;
            pass(1.0).await;
            let _ = rig.stop().await;
            ends.assert_lost(CUT_SHORT).await;
        });
    }
}

#[test]
fn a_unix_sockets_reply_that_is_cut_short_fails_the_stop_since_there_is_no_reset() {
    run(async |rig| {
        let port = rig.serve(ClientKind::Pipe);
        let ends = rig.connect(&port).await;
        ends.ask().await;
        pass(1.0).await;
        assert_fails(rig.stop().await, Kind::Lost, CUT_SHORT);
    });
}
