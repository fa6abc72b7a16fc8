//! How a proxy's destinations share its sessions.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::{DEAF, assert_echoes, assert_took, connect_status, hosts, serve_echoes, socks, start, visit};
use crate::aws::targets::Target;
use crate::base::cause::Cause;
use crate::base::failure::Kind;
use crate::tunnel::ForwardKind;
use crate::tunnel::local::router::RefusalReason;
use crate::tunnel::tests::rig::{Fault, Goodbye, HostBehaviour, Operation, Rig, log, run};

const SECOND: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_millis(50);

fn set_host(rig: &Rig, host: &str, behaviour: HostBehaviour) {
    rig.world.change(|world| world.surroundings.hosts.insert(host.into(), behaviour));
}

/// The most sessions that had been started and not yet terminated.
fn peak_sessions(rig: &Rig) -> usize {
    let mut open = 0;
    let mut peak = 0;
    for call in &rig.world.lock().calls {
        match call.operation {
            Operation::Start => open += 1,
            Operation::Terminate => open -= 1,
            _ => {}
        }
        peak = peak.max(open);
    }
    peak
}

#[test]
fn connections_that_arrive_together_start_one_session_for_each_host_and_share_one_look_up() {
    run(async |rig| {
        rig.spec.target = Target::parse("bastion").unwrap();
        serve_echoes(rig);
        let proxy = start(rig, 16).await;
        join_all(["a", "b", "c"].repeat(20).into_iter().map(|host| visit(&proxy, host))).await;
        assert_eq!(hosts(rig), ["a", "b", "c"]);
        assert_eq!(rig.world.lock().count_calls(Operation::LookUp), 1);
    });
}

#[test]
fn the_longest_idle_session_makes_room_and_only_that_one() {
    run(async |rig| {
        rig.spec.linger = Some(LINGER);
        serve_echoes(rig);
        let proxy = start(rig, 3).await;
        let busy = visit(&proxy, "busy").await;
        for host in ["a", "b", "a", "c"] {
            drop(visit(&proxy, host).await);
            sleep(SECOND).await;
        }
        assert_eq!(hosts(rig), ["busy", "a", "b", "c"]);
        let ended: Vec<_> = rig.world.lock().sessions.iter().map(|session| session.has_ended()).collect();
        assert_eq!(ended, [false, false, true, false]);
        assert_echoes(&busy).await;
    });
}

#[test]
fn a_crowd_of_destinations_takes_turns_within_the_limit() {
    run(async |rig| {
        rig.spec.linger = Some(LINGER);
        serve_echoes(rig);
        let proxy = start(rig, 3).await;
        let began = Instant::now();
        let visit_and_leave = async |number| drop(visit(&proxy, &format!("host-{number}")).await);
        join_all((0..10).map(visit_and_leave)).await;
        // AWS's quota allows three starts a second.
        assert_took(began, 2000..=4000);
        assert_eq!(hosts(rig).len(), 10);
        assert_eq!(peak_sessions(rig), 3);
    });
}

#[test]
fn with_no_idle_session_a_client_waits_ten_seconds_and_is_then_refused() {
    run(async |rig| {
        serve_echoes(rig);
        let proxy = start(rig, 1).await;
        let busy = visit(&proxy, "busy").await;
        let began = Instant::now();
        assert_eq!(connect_status(&proxy, "other").await, 503);
        assert_took(began, 10_000..=10_005);
        assert_eq!(log::count("can't reach other:80"), 1);

        let ForwardKind::Proxy(front) = proxy.forward.front() else { panic!("it is not a proxy") };
        let refusal = front.router.open("other", 80).await.err().unwrap();
        assert_eq!(refusal.reason, RefusalReason::Unavailable);
        assert!(matches!(refusal.failure.cause, Some(Cause::SessionLimit)));
        assert_echoes(&busy).await;
        assert_eq!(hosts(rig), ["busy"]);
    });
}

#[test]
fn a_firewalled_or_stalled_destination_delays_no_other() {
    run(async |rig| {
        serve_echoes(rig);
        set_host(rig, "firewalled", HostBehaviour::Firewalled);
        let proxy = start(rig, 16).await;
        let waiting = socks(&proxy, "firewalled").await.unwrap();
        waiting.send(b"hello").await.unwrap();
        let flood = socks(&proxy, DEAF).await.unwrap();
        let flooding = tokio::spawn(async move { flood.send(&vec![0; 16 << 20]).await });

        // The flood runs at the session's limit at first, and has filled every buffer by the last visit.
        for host in ["a", "b", "c"] {
            sleep(4 * SECOND).await;
            let began = Instant::now();
            let _first = visit(&proxy, host).await;
            // That is about five round trips, and a resend if the agent ignores the first message.
            assert_took(began, 100..=400);
            let began = Instant::now();
            let _second = visit(&proxy, host).await;
            assert_took(began, 20..=22);
        }
        let taken = rig.world.lock().sessions[1].agent.port.input_bytes;
        sleep(SECOND).await;
        assert_eq!(rig.world.lock().sessions[1].agent.port.input_bytes, taken, "the flood never stalled");
        assert!(!flooding.is_finished());
    });
}

#[test]
fn a_firewalled_destination_gives_its_session_up_ten_seconds_after_its_client_has_left() {
    run(async |rig| {
        rig.spec.linger = Some(LINGER);
        serve_echoes(rig);
        set_host(rig, "firewalled", HostBehaviour::Firewalled);
        let proxy = start(rig, 1).await;
        socks(&proxy, "firewalled").await.unwrap().send(b"hello").await.unwrap();
        let left = Instant::now();
        rig.wait_for_log("and lost input: can't reach firewalled:80").await;
        assert_took(left, 10_000..=10_500);
        visit(&proxy, "other").await;
        assert_took(left, 10_000..=11_000);
        assert_eq!(rig.stop().await.unwrap_err().kind, Kind::Destination);
    });
}

#[test]
fn a_name_that_does_not_resolve_is_refused_for_ten_seconds_and_then_tried_again() {
    run(async |rig| {
        serve_echoes(rig);
        set_host(rig, "new", HostBehaviour::Unresolved);
        let proxy = start(rig, 16).await;
        let first = socks(&proxy, "new").await.unwrap();
        assert_eq!(first.receive_all().await, (Vec::new(), Goodbye::Reset));
        let failed = Instant::now();
        assert_eq!(log::count("reset a connection to 127.0.0.1:15432: can't reach new:80"), 1);

        set_host(rig, "new", HostBehaviour::Accepts);
        assert_eq!(socks(&proxy, "new").await.err(), Some(4));
        sleep_until(failed + Duration::from_millis(9999)).await;
        assert_eq!(connect_status(&proxy, "new").await, 502);
        assert_eq!(hosts(rig), ["new"]);
        sleep_until(failed + 10 * SECOND).await;
        visit(&proxy, "new").await;
    });
}

#[test]
fn a_client_that_retries_a_denied_host_at_once_is_slowed_down_and_gets_in_soon_after_it_is_allowed() {
    run(async |rig| {
        serve_echoes(rig);
        let proxy = start(rig, 16).await;
        rig.set_fault(Operation::Start, Some(Fault::Fail(Kind::Denied)));
        let began = Instant::now();
        while began.elapsed() < 60 * SECOND {
            assert_eq!(socks(&proxy, "a").await.err(), Some(2));
        }
        let starts = rig.world.lock().count_calls(Operation::Start);
        assert!((20..=45).contains(&starts), "{starts} starts in a minute");

        rig.set_fault(Operation::Start, None);
        let allowed = Instant::now();
        visit(&proxy, "a").await;
        assert_took(allowed, 0..=3400);
    });
}

#[test]
fn a_destination_is_remembered_while_it_has_a_session_which_ends_after_a_minute_unused() {
    run(async |rig| {
        rig.spec.linger = Some(LINGER);
        serve_echoes(rig);
        let proxy = start(rig, 64).await;
        for number in (0..40).chain([0]) {
            visit(&proxy, &format!("host-{number}")).await;
        }
        let left = Instant::now();
        assert_eq!(hosts(rig).len(), 40);
        assert_eq!(proxy.forward.destination_traffic().len(), 40);

        rig.wait_until(|world| world.open_sessions() == 0).await;
        assert_took(left, 60_000..=60_500);
        let _latest = visit(&proxy, "latest").await;
        assert_eq!(proxy.forward.destination_traffic().len(), 1 + 32);
    });
}
