//! A document that fixes its own host and port.

use harness::{Forward, Rig, Run, assert_echoes, connect};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Document, TARGET};

fn start() -> (Rig, Server) {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.map_port("db.internal", 5432, echo.addr());
    rig.sim.add_fixed_document("Acme-Db", "db.internal", 5432);
    (rig, echo)
}

#[test]
fn every_command_reaches_it_with_no_port_and_sends_no_parameter() {
    let (rig, _echo) = start();
    let way = format!("{TARGET} --document Acme-Db");
    let forward = Forward::start(&mut rig.tunnel(&format!("forward {way} --local-port 0")));
    assert_echoes(&forward.connect(), b"hello");
    assert_eq!(rig.tunnel(&format!("stdio {way} --linger 1s")).feed("hello").succeeds().text(), "hello");
    let steps = "connect {host}:{port} send-line hello exit 42";
    rig.tunnel(&format!("exec {way} --linger 50ms -- stand-in {steps}")).run().exits(42, &[]);
    rig.tunnel(&format!("doctor {way}")).run().succeeds();
    rig.tunnel(&format!("forward {way} --detach")).run().exits(0, &["stop Acme-Db`"]);

    rig.write(
        "team.toml",
        format!("[tunnels.db]\ntarget = '{TARGET}'\ndocument = 'Acme-Db'\nlocal-port = 0"),
    );
    let report = rig.tunnel("up db --config team.toml --detach --json").run().succeeds().json();
    assert_echoes(&connect(report["local_port"].as_u64().unwrap() as u16), b"saved");
    assert!(rig.sim.sessions().iter().all(|session| session.parameters.is_empty()));
}

#[test]
fn only_what_is_given_is_sent_and_a_port_is_needed_where_no_document_can_fix_one() {
    let (rig, _echo) = start();
    rig.sim.add_document("Acme-Any", Document::PortForwardingToRemoteHost);
    let forward = |flags: &str| rig.tunnel(&format!("forward {TARGET} {flags}"));
    Forward::start(&mut forward("--document Acme-Any --remote-host db.internal"));
    assert_eq!(Vec::from_iter(rig.sim.sessions()[0].parameters.keys()), ["host"]);

    forward("--document Acme-Db --port 5432").run().exits(2, &["portNumber"]);
    forward("--document AWS-StartPortForwardingSession").run().exits(2, &["nothing to forward"]);
    forward("--document Acme-Db --via connector").run().exits(2, &["nothing to forward"]);
    forward("--document Acme-Any -L 0:db.internal:1 --local-port 5").run().exits(2, &["need a --port"]);
}
