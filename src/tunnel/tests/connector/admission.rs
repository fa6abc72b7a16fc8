//! Who gets a tunnel, and what the others are told.

use std::time::Duration;

use bytes::BytesMut;
use tokio::sync::mpsc;

use super::{Opened, open};
use crate::base::failure::Kind;
use crate::protocol::connector::{Admission, Hello, Secret, preface};
use crate::tunnel::connector::MAX_CLIENTS;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::tests::rig::ends::{assert_ends_with, assert_fails};
use crate::tunnel::tests::rig::measure::pass;
use crate::tunnel::tests::rig::{Fault, Operation, Rig, Socket, random_bytes, run};

/// Connects to the connector's port, as another user of the target can.
fn connect_locally(rig: &Rig) -> Socket {
    let (own, accepted) = Socket::pair(ClientKind::Tcp);
    assert!(rig.world.lock().surroundings.own_port.as_ref().unwrap().send(accepted).is_ok());
    own
}

async fn say_hello(rig: &Rig, secret: u8, is_first: bool) -> (Socket, Admission) {
    let link = connect_locally(rig);
    link.send(&Hello { secret: Secret([secret; 16]), is_first, session: String::new() }.encode())
        .await
        .unwrap();
    let mut answer = BytesMut::from(&link.receive(preface().len() + 1).await.unwrap()[..]);
    (link, Admission::take(&mut answer).unwrap().unwrap())
}

#[test]
fn a_link_without_the_secret_joins_nothing_and_disturbs_nothing() {
    run(async |rig| {
        let Opened { ends, .. } = open(rig, 2).await;
        let (guesser, admission) = say_hello(rig, 0, false).await;
        assert_eq!(admission, Admission::UnknownTunnel);
        assert_ends_with(&guesser, b"").await;

        let (vandal, admission) = say_hello(rig, 0, true).await;
        assert_eq!(admission, Admission::Admitted);
        vandal.send(&random_bytes(1, 100_000)).await.unwrap();
        rig.wait_for_log("dropped client 2").await;
        ends.converse().await;
    });
}

#[test]
fn a_link_that_says_nothing_or_something_else_is_closed() {
    run(async |rig| {
        rig.use_connector(1);
        for words in [&b""[..], b"GET / HTTP/1.1\r\n\r\n", b"ssm-tunnel connector\n\0\x02"] {
            let link = connect_locally(rig);
            link.send(words).await.unwrap();
            assert_ends_with(&link, &preface()).await;
        }
    });
}

#[test]
fn a_client_past_the_limit_is_told_so_until_another_leaves() {
    run(async |rig| {
        rig.use_connector(1);
        let mut links = Vec::new();
        for secret in 0..MAX_CLIENTS as u8 {
            links.push(say_hello(rig, secret, true).await.0);
        }
        let port = rig.serve(ClientKind::Tcp);
        assert_fails(
            port.forward.ready(Duration::ZERO).await,
            Kind::Destination,
            "as many clients as it takes",
        );
        links.pop();
        port.forward.ready(Duration::ZERO).await.unwrap();
    });
}

#[test]
fn a_missing_connector_is_named_and_waited_for_on_one_session() {
    run(async |rig| {
        rig.expect_connector(8);
        let port = rig.serve(ClientKind::Tcp);
        let missing = "no connector is listening on port 7767 on i-0a";
        assert_fails(port.forward.ready(Duration::ZERO).await, Kind::TargetAbsent, missing);

        let clients = [(); 20].map(|()| port.connect());
        pass(30.0).await;
        assert_eq!(rig.calls(Operation::Start), 1);
        assert!(port.forward.recent_failures()[0].contains(missing));
        let _connector = rig.start_connector();
        for _ in &clients {
            rig.accept().await;
        }
    });
}

#[test]
fn another_program_or_version_on_the_port_is_named_and_given_no_data() {
    for (answer, why) in [
        (&b"SSH-2.0-OpenSSH_9.2\r\n"[..], "port 7767 on i-0a is not a connector: another program answered"),
        (b"", "is not a connector: it did not answer in 30 s"),
        (
            b"ssm-tunnel connector\n\0\x02",
            "speaks version 2 of its protocol, and this program speaks version 1",
        ),
    ] {
        run(async |rig| {
            rig.expect_connector(1);
            let (queue, mut accepted) = mpsc::unbounded_channel();
            rig.world.change(|world| world.surroundings.own_port = Some(queue));
            let (client, outcome) = rig.stdio();
            client.send(b"a password").await.unwrap();
            let impostor = accepted.recv().await.unwrap();
            impostor.send(answer).await.unwrap();
            assert_fails(outcome.await.unwrap(), Kind::Destination, why);
            let mut heard = BytesMut::from(&impostor.receive_all().await.0[..]);
            assert!(Hello::take(&mut heard).unwrap().is_some() && heard.is_empty());
        });
    }
}

#[test]
fn sessions_that_are_refused_are_done_without() {
    run(async |rig| {
        rig.use_connector(8);
        let port = rig.serve(ClientKind::Tcp);
        let refuse_more = async {
            rig.wait_for_calls(Operation::Start, 5).await;
            pass(0.1).await;
            rig.set_fault(Operation::Start, Some(Fault::Fail(Kind::Denied)));
        };
        let (ready, ()) = tokio::join!(port.forward.ready(Duration::ZERO), refuse_more);
        ready.unwrap();
        rig.wait_for_log("only 5 of 8 sessions are open").await;
        rig.connect(&port).await.converse().await;
    });
}
