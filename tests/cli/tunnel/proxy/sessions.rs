//! How a proxy's destinations share its sessions.

use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;

use harness::targets::{named, rig_with};
use harness::{Forward, Rig, assert_echoes, eventually, socks};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Action, Outcome, View};

use super::{hosts, http_connect, proxy};

/// Has an echo server as each of the hosts `host-0` to `host-9`.
fn start() -> (Rig, Server) {
    let (rig, echo) =
        rig_with([named("i-00000000000000001", "bastion"), ssm_sim::Target::new(ssm_sim::TARGET)]);
    (0..10).for_each(|number| rig.sim.map_host(&format!("host-{number}"), echo.addr()));
    (rig, echo)
}

fn visit(proxy: &Forward, number: usize) -> TcpStream {
    let stream = socks(proxy.port(), &format!("host-{number}"), 80).unwrap();
    assert_echoes(&stream, b"hello");
    stream
}

/// Closes a connection, and waits until the proxy has let go of it.
fn leave(rig: &Rig, stream: TcpStream) {
    let open = || {
        let destinations = rig.status()[0]["destinations"].as_array().unwrap().clone();
        destinations.iter().map(|it| it["open_connections"].as_u64().unwrap()).sum::<u64>()
    };
    let before = open();
    drop(stream);
    eventually("the connection to end", || (open() < before).then_some(()));
}

/// The most sessions that had been started and not yet terminated.
fn peak(view: &View) -> i32 {
    let changes = view.calls.iter().map(|call| match call.action {
        Action::StartSession if matches!(call.outcome, Outcome::Error(_)) => 0,
        Action::StartSession => 1,
        Action::TerminateSession => -1,
        _ => 0,
    });
    changes.fold((0, 0), |(open, peak), change| (open + change, peak.max(open + change))).1
}

#[test]
fn twenty_connections_that_arrive_together_start_one_session_and_all_hosts_share_one_look_up() {
    let (rig, _echo) = start();
    let proxy = Forward::start(&mut rig.tunnel("forward --target bastion -D 0"));
    let port = proxy.port();
    thread::scope(|scope| {
        for number in 0..60 {
            scope.spawn(move || {
                assert_echoes(&socks(port, &format!("host-{}", number % 3), 80).unwrap(), b"hello")
            });
        }
    });
    assert_eq!(rig.sim.sessions().len(), 3);
    assert_eq!(rig.sim.view().count(Action::DescribeInstanceInformation), 1);
}

#[test]
fn the_longest_idle_session_makes_room_and_only_that_one() {
    let (rig, _echo) = start();
    let proxy = proxy(&rig, "--max-sessions 3 --linger 50ms --name proxy");
    let busy = visit(&proxy, 0);
    for number in [1, 2, 1, 3] {
        leave(&rig, visit(&proxy, number));
    }
    assert_eq!(hosts(&rig), ["host-0", "host-1", "host-2", "host-3"]);
    let ended: Vec<_> = rig.sim.sessions().iter().map(|it| it.is_ended()).collect();
    assert_eq!(ended, [false, false, true, false]);
    assert_echoes(&busy, b"undisturbed");
}

#[test]
fn a_crowd_of_destinations_takes_turns_within_the_limit() {
    let (rig, _echo) = start();
    let proxy = proxy(&rig, "--max-sessions 3 --linger 50ms");
    let port = proxy.port();
    thread::scope(|scope| {
        for number in 0..10 {
            scope
                .spawn(move || assert_echoes(&socks(port, &format!("host-{number}"), 80).unwrap(), b"hello"));
        }
    });
    assert_eq!((rig.sim.sessions().len(), peak(&rig.sim.view())), (10, 3));
}

#[test]
fn with_no_idle_session_a_client_waits_and_is_then_refused() {
    let (rig, _echo) = start();
    let proxy = proxy(&rig, "--max-sessions 1");
    let busy = visit(&proxy, 0);
    assert_eq!(http_connect(&proxy, "host-1:80").0, 503);
    proxy.process.wait_for_stderr("can't reach host-1:80");
    proxy.process.wait_for_stderr("raise --max-sessions");
    assert_echoes(&busy, b"undisturbed");
    assert_eq!(hosts(&rig), ["host-0"]);
}

#[test]
fn a_firewalled_or_stalled_destination_delays_no_other() {
    let (rig, _echo) = start();
    let deaf = servers::serve(|_stream| {
        loop {
            thread::park();
        }
    });
    rig.sim.firewall_host("firewalled");
    rig.sim.map_host("deaf", deaf.addr());
    let proxy = proxy(&rig, "");
    let mut waiting = socks(proxy.port(), "firewalled", 80).unwrap();
    waiting.write_all(b"hello").unwrap();
    let mut flood = socks(proxy.port(), "deaf", 80).unwrap();
    thread::spawn(move || io::copy(&mut io::repeat(0), &mut flood));
    rig.sim.wait_for("the flood", |view| view.sessions[1].from_client.bytes > 200_000);
    (0..3).for_each(|number| drop(visit(&proxy, number)));
}

#[test]
fn a_firewalled_destination_gives_its_session_up_once_its_client_has_left() {
    let (rig, _echo) = start();
    rig.sim.firewall_host("firewalled");
    let proxy = proxy(&rig, "--max-sessions 1 --linger 50ms");
    socks(proxy.port(), "firewalled", 80).unwrap().write_all(b"hello").unwrap();
    proxy.process.wait_for_stderr("and lost input: can't reach firewalled:80");
    visit(&proxy, 0);
}
