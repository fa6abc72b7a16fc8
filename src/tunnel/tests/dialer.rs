//! What the forwards of one tunnel share.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::rig::{Operation, Rig, run};
use crate::aws::targets::Target;

async fn start_forwards(rig: &mut Rig, remote_ports: &[u16]) {
    let ports = rig.serve_ports(remote_ports);
    try_join_all(ports.iter().map(|port| port.forward.ready(Duration::ZERO))).await.unwrap();
}

#[test]
fn every_destination_goes_through_the_node_that_one_look_up_chose() {
    run(async |rig| {
        rig.spec.target = Target::parse("bastion").unwrap().or_any(true);
        rig.world.change(|world| world.nodes = (1..=8).map(|number| format!("i-{number}")).collect());
        start_forwards(rig, &[1, 2, 3, 4, 5, 6, 7, 8]).await;
        let nodes: BTreeSet<_> =
            rig.world.lock().sessions.iter().map(|session| session.node.clone()).collect();
        assert_eq!(nodes.len(), 1);
        assert_eq!(rig.open_sessions(), 8);
        assert_eq!(rig.calls(Operation::LookUp), 1);
    });
}

#[test]
fn each_port_has_its_own_session_even_to_one_destination() {
    run(async |rig| {
        start_forwards(rig, &[80, 80]).await;
        assert_eq!(rig.open_sessions(), 2);
    });
}
