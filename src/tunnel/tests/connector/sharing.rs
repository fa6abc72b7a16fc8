//! How connections share sessions: their speed, their turns, and their independence.

use tokio::time::Instant;

use super::{Opened, open};
use crate::protocol::connector::MAX_STREAMS;
use crate::tunnel::tests::rig::ends::{Ends, assert_receives, discard, flood, long_bytes};
use crate::tunnel::tests::rig::measure::{assert_took, pass};
use crate::tunnel::tests::rig::{Operation, Rig, random_bytes, run, run_with_seed};

/// The speeds of a download and an upload, in MB/s.
async fn speeds(ends: &Ends, data: &[u8]) -> [f64; 2] {
    let speed = |start: Instant| data.len() as f64 / 1e6 / start.elapsed().as_secs_f64();
    let start = Instant::now();
    ends.download(data).await;
    let down = speed(start);
    let start = Instant::now();
    ends.upload(data).await;
    [down, speed(start)]
}

#[test]
fn one_connection_has_the_speed_of_all_its_sessions() {
    for round_trip in [2, 200] {
        let plain = run_with_seed(0, async |rig| {
            rig.set_round_trip(round_trip);
            let port = rig.forward().await;
            speeds(&rig.connect(&port).await, &long_bytes(3_000_000)).await
        });
        for sessions in [1, 3] {
            run(async |rig| {
                rig.set_round_trip(round_trip);
                let Opened { ends, .. } = open(rig, sessions).await;
                let speeds = speeds(&ends, &long_bytes(3_000_000 * sessions)).await;
                for (speed, plain) in speeds.into_iter().zip(plain) {
                    let share = speed / plain / sessions as f64;
                    assert!(share >= 0.95, "{share} with {sessions} sessions at {round_trip} ms");
                }
                assert_eq!(rig.calls(Operation::Start), sessions);
            });
        }
    }
}

#[test]
fn data_that_shrinks_goes_faster_than_its_session() {
    run(async |rig| {
        let Opened { ends, .. } = open(rig, 1).await;
        let rows: String =
            (0..200_000).map(|n| format!("{n}\tpaid\tuser{}@example.com\n", n % 977)).collect();
        let speeds = speeds(&ends, rows.as_bytes()).await;
        assert!(speeds.iter().all(|&speed| speed > 4.0), "{speeds:?}");
    });
}

#[test]
fn a_query_takes_under_two_round_trips_beside_any_number_of_downloads() {
    for (sessions, downloads) in [(1, 1), (1, 20), (4, 3)] {
        run(async |rig| {
            rig.set_round_trip(70);
            let Opened { ends, port, .. } = open(rig, sessions).await;
            let mut busy = Vec::new();
            for _ in 0..downloads {
                let ends = rig.connect(&port).await;
                let mut server = ends.server.handle();
                tokio::spawn(
                    async move { tokio::io::copy(&mut &long_bytes(8 << 20)[..], &mut server).await },
                );
                discard(&ends.client);
                busy.push(ends);
            }
            pass(1.0).await;
            for _ in 0..20 {
                let start = Instant::now();
                ends.upload(b"select 1").await;
                ends.download(b"1").await;
                assert_took(start, 0.07..0.14);
            }
        });
    }
}

#[test]
fn any_number_of_slow_readers_hold_up_only_themselves_and_lose_nothing() {
    run(async |rig| {
        let Opened { ends, port, .. } = open(rig, 8).await;
        let data = long_bytes(5 << 20);
        let mut stalled = Vec::new();
        for number in 0..20 {
            let Ends { client, server, .. } = rig.connect(&port).await;
            let (writer, reader) = if number % 2 == 0 { (server, client) } else { (client, server) };
            let data = data.clone();
            let sending = tokio::spawn(async move { writer.send(&data).await.map(|()| writer) });
            stalled.push((reader, sending));
        }
        pass(120.0).await;
        let speeds = speeds(&ends, &random_bytes(1, 2_000_000)).await;
        assert!(speeds.iter().all(|&speed| speed > 2.0), "{speeds:?}");
        for (reader, _) in &stalled[..2] {
            assert_receives(reader, &data).await;
        }
    });
}

#[test]
fn a_reader_that_takes_nothing_stops_its_sender() {
    run(async |rig| {
        let Opened { ends, .. } = open(rig, 1).await;
        flood(&ends.server);
        pass(600.0).await;
        let sent = |rig: &Rig| rig.world.lock().sessions[0].agent.port.output_bytes;
        let before = sent(rig);
        pass(60.0).await;
        assert!(before < 4 << 20 && sent(rig) - before < 1000, "{before}, and then {}", sent(rig));
    });
}

#[test]
fn a_connection_past_the_limit_waits_for_another_to_end() {
    run(async |rig| {
        let Opened { ends, port, .. } = open(rig, 1).await;
        let mut others = Vec::new();
        for _ in 1..MAX_STREAMS {
            others.push(rig.connect(&port).await);
        }
        let waiting = port.connect();
        pass(10.0).await;
        assert!(rig.world.lock().surroundings.dialled.is_empty());
        drop(ends);
        let _last = rig.meet(waiting).await;

        let _refused = port.connect();
        rig.wait_for_log("the tunnel has 1024 connections").await;
    });
}
