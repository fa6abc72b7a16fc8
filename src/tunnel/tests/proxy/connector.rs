//! The proxy through a connector, which confirms each dial.

use tokio::time::Instant;

use super::{assert_took, connect_status, serve_echoes, socks, start, visit};
use crate::tunnel::tests::rig::{HostBehaviour, Operation, run};

#[test]
fn one_session_reaches_every_host_in_two_round_trips() {
    run(async |rig| {
        rig.set_round_trip(70);
        rig.use_connector(1);
        serve_echoes(rig);
        let proxy = start(rig, 1).await;
        let mut clients = Vec::new();
        for number in 0..40 {
            let start = Instant::now();
            clients.push(visit(&proxy, &format!("host-{number}.internal")).await);
            assert_took(start, 140..=154);
        }
        assert_eq!(rig.calls(Operation::Start), 1);
    });
}

#[test]
fn each_refusal_has_its_own_answer() {
    run(async |rig| {
        let connector = rig.use_connector(1);
        rig.world.change(|world| {
            world.surroundings.hosts.insert("closed.internal".into(), HostBehaviour::Refuses);
            world.surroundings.hosts.insert("unknown.internal".into(), HostBehaviour::Unresolved);
        });
        let proxy = start(rig, 1).await;
        for (host, code, status) in
            [("closed.internal", 5, 502), ("unknown.internal", 4, 502), ("other.example", 2, 403)]
        {
            assert_eq!(socks(&proxy, host).await.err(), Some(code), "{host}");
            assert_eq!(connect_status(&proxy, host).await, status, "{host}");
        }
        rig.wait_for_log("the connector's --allow doesn't name other.example:80").await;
        assert_eq!(connector.events(), ["failed", "failed", "failed", "failed", "denied", "denied"]);
    });
}
