//! What the forwards of one tunnel share.

use std::collections::BTreeSet;

use harness::Run;
use harness::named::start;
use harness::targets::{named, rig_with};
use ssm_sim::{Action, TARGET};

/// `-L` for each of these ports on the target.
fn forwards(ports: impl IntoIterator<Item = u16>) -> String {
    ports.into_iter().map(|port| format!(" -L 0:localhost:{port}")).collect()
}

#[test]
fn every_destination_goes_through_the_node_that_one_look_up_chose() {
    let (rig, _echo) = rig_with((1..=8).map(|number| named(&format!("i-{number:017x}"), "bastion")));
    rig.tunnel(&format!("exec --target bastion --any {} -- true", forwards(1..=8))).run().succeeds();
    let nodes: BTreeSet<_> = rig.sim.sessions().into_iter().map(|session| session.target).collect();
    assert_eq!((rig.sim.sessions().len(), nodes.len()), (8, 1));
    assert_eq!(rig.sim.view().count(Action::DescribeInstanceInformation), 1);
}

#[test]
fn each_port_has_its_own_session_even_to_one_destination() {
    let (rig, _echo) = start();
    rig.tunnel(&format!("exec --target {TARGET} {} -- true", forwards([80, 80]))).run().succeeds();
    assert_eq!(rig.sim.sessions().len(), 2);
}
