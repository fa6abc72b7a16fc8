//! How a connection ends over an Instance Connect Endpoint that has stopped reading or answering.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{Sink, Stream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::rig::ends::{assert_ends_with, assert_fails, assert_receives};
use super::rig::measure::{assert_took, pass};
use super::rig::{Rig, Socket, destination, log, run};
use crate::base::clock;
use crate::base::failure::{Failure, Kind};
use crate::protocol::InstanceConnectState;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::local::relay::{Relay, Relayed};
use crate::tunnel::local::stdio::relay_as_stdio;
use crate::tunnel::transport::api::MessageSocket;
use crate::tunnel::transport::session::{self, stream_over_endpoint};

/// An endpoint whose destination echoes only whole lines. It answers at once, until it is deaf.
#[derive(Clone)]
struct EchoEndpoint {
    is_deaf: Arc<AtomicBool>,
    to_client: mpsc::UnboundedSender<Message>,
}

/// The client's end of the websocket.
struct EndpointSocket {
    endpoint: EchoEndpoint,
    unread: mpsc::UnboundedReceiver<Message>,
}

fn open_stream(rig: &Rig) -> (EchoEndpoint, session::Stream) {
    let (to_client, unread) = mpsc::unbounded_channel();
    let endpoint = EchoEndpoint { is_deaf: Arc::default(), to_client };
    let socket = Box::new(EndpointSocket { endpoint: endpoint.clone(), unread });
    let state = InstanceConnectState::new(rig.spec.linger, Duration::from_secs(3600), clock::now());
    (endpoint, stream_over_endpoint(socket, state, &rig.scope, || {}))
}

/// Starts `stdio`, and returns once it has had a line echoed.
async fn start_stdio(rig: &Rig) -> (EchoEndpoint, Socket, JoinHandle<Result<(), Failure>>) {
    let (endpoint, stream) = open_stream(rig);
    let (client, own) = Socket::pair(ClientKind::Stdio);
    let route = rig.spec.route(destination());
    let scope = rig.scope.clone();
    let outcome = tokio::spawn(async move {
        relay_as_stdio((own.handle(), own.handle()), route, async { Ok(stream.into()) }, &scope)
            .await
            .into_result()
    });
    client.send(b"hello\n").await.unwrap();
    assert_receives(&client, b"hello\n").await;
    (endpoint, client, outcome)
}

#[test]
fn a_link_that_answers_its_pings_lingers_and_ends_well() {
    run(async |rig| {
        rig.spec.linger = Some(Duration::from_secs(10));
        let (_endpoint, client, outcome) = start_stdio(rig).await;
        client.half_close();
        let start = Instant::now();
        assert_ends_with(&client, b"").await;
        outcome.await.unwrap().unwrap();
        assert_took(start, 10.0..10.5);
    });
}

#[test]
fn a_link_that_dies_while_lingering_is_not_taken_for_the_end_of_the_reply() {
    run(async |rig| {
        rig.spec.linger = Some(Duration::from_secs(10));
        let (endpoint, client, outcome) = start_stdio(rig).await;
        client.half_close();
        pass(0.1).await;
        endpoint.is_deaf.store(true, Ordering::Relaxed);
        let start = Instant::now();
        assert_fails(outcome.await.unwrap(), Kind::Lost, "went silent");
        assert_took(start, 24.8..25.1);
    });
}

#[test]
fn an_endpoint_that_closes_without_reading_the_input_is_a_loss_however_little_that_was() {
    for len in [1, 5_000, 60_000] {
        run(async |rig| {
            let (endpoint, client, outcome) = start_stdio(rig).await;
            endpoint.is_deaf.store(true, Ordering::Relaxed);
            client.send(&vec![0; len]).await.unwrap();
            client.half_close();
            pass(5.0).await;
            log::assert_told("to take the last of the input", 1);
            endpoint.to_client.send(Message::Close(None)).unwrap();
            assert_fails(outcome.await.unwrap(), Kind::Lost, "before all of its input was sent");
        });
    }
}

#[test]
fn a_few_bytes_that_an_endpoint_never_read_or_answered_are_no_goodbye() {
    // The stop comes before the relay has read them, or after.
    for seconds_to_stop in [0.0, 1.0] {
        run(async |rig| {
            let (endpoint, stream) = open_stream(rig);
            let (client, accepted) = Socket::pair(ClientKind::Tcp);
            let route = rig.spec.route(destination());
            let relay = Relay { route: &route, client: ClientKind::Tcp, stop: rig.scope.draining() };
            let pair = (accepted.handle(), accepted.handle());
            let leave_and_stop = async {
                client.send(b"a").await.unwrap();
                pass(1.0).await;
                endpoint.is_deaf.store(true, Ordering::Relaxed);
                client.send(b"few more").await.unwrap();
                drop(client);
                if seconds_to_stop > 0.0 {
                    pass(seconds_to_stop).await;
                }
                rig.scope.draining().cancel();
                pass(1.0).await;
                endpoint.to_client.send(Message::Close(None)).unwrap();
            };
            let (relayed, ()) =
                tokio::join!(relay.run::<session::Stream>(pair, async { Ok(stream) }), leave_and_stop);
            let Relayed::InputLost(failure) = relayed else { panic!("it was judged {relayed:?}") };
            assert_fails(Err(failure), Kind::Lost, "before all of its input was sent");
        });
    }
}

impl Stream for EndpointSocket {
    type Item = Result<Message, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.unread.poll_recv(cx).map(|message| message.map(Ok))
    }
}

impl Sink<Message> for EndpointSocket {
    type Error = Error;

    fn poll_ready(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn start_send(self: Pin<&mut Self>, message: Message) -> Result<(), Error> {
        let answer = match message {
            Message::Ping(payload) => Message::Pong(payload),
            Message::Binary(data) if !data.ends_with(b"\n") => return Ok(()),
            other => other,
        };
        if !self.endpoint.is_deaf.load(Ordering::Relaxed) {
            self.endpoint.to_client.send(answer).unwrap();
        }
        Ok(())
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }
}

impl MessageSocket for EndpointSocket {
    fn set_low_water_mark(&mut self, _: u16) -> bool {
        false
    }
}
