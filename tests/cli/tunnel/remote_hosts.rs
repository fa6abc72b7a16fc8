//! Remote hosts that are the target's own addresses, or that the agent refuses.

use harness::{Rig, Run, assert_echoes};
use ssm_sim::{TARGET, Target, servers};

const OLD_AGENT: &str = "3.3.987.0";

#[test]
fn no_host_or_a_name_for_localhost_means_the_target_itself() {
    let rig = Rig::start();
    let echo = servers::echo();
    rig.sim.map_target_port(80, echo.addr());
    assert_echoes(&rig.forward("--port 80").connect(), b"hello");
    for host in ["localhost", "127.0.0.1", "[::1]", "::ffff:127.0.0.1", "0.0.0.0", "::"] {
        assert_echoes(&rig.forward(&format!("--port 80 --remote-host {host}")).connect(), b"hello");
    }
    assert!(rig.sim.sessions().iter().all(|session| session.document == "AWS-StartPortForwardingSession"));
}

#[test]
fn another_loopback_address_is_never_taken_for_localhost() {
    let rig = Rig::start();
    let wrong = servers::echo();
    let right = servers::echo();
    rig.sim.map_target_port(5432, wrong.addr());
    rig.sim.map_host("127.0.0.2", right.addr());
    let destination = "--remote-host 127.0.0.2 --port 5432";
    for command in ["forward --local-port 0", "stdio"] {
        let refused = rig.tunnel(&format!("{command} --target {TARGET} {destination}")).feed("query");
        refused.exits(5, &["127.0.0.2", "is forbidden", "localhost"]);
    }

    rig.sim.add_target(Target::new(TARGET).agent(OLD_AGENT));
    let mut forward = rig.forward(destination);
    assert_echoes(&forward.connect(), b"query");
    forward.process.stop().exits(0, &["to 127.0.0.2:5432 via"]);
    assert_eq!([wrong.connections(), right.connections()], [0, 1]);
}

/// The simulator refuses these by their text, and dials nothing.
#[test]
fn a_host_that_the_agent_forbids_is_exit_5_with_the_reason() {
    let rig = Rig::start();
    for host in ["10.0.0.2", "localhost.localdomain"] {
        let mut stdio = rig.tunnel(&format!("stdio --target {TARGET} --remote-host {host} --port 5432"));
        stdio.feed("query").exits(5, &[host, "is forbidden", "hint: the agent connects to no"]);
    }
}
