//! How `stdio` ends over an Instance Connect Endpoint that has stopped reading or answering.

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
use crate::tunnel::local::stdio::relay_as_stdio;
use crate::tunnel::transport::api::MessageSocket;
use crate::tunnel::transport::session::stream_over_endpoint;

/// An endpoint with an echo server behind it. It answers each message at once, until it is deaf.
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

/// Starts `stdio`, and returns once it has had a line echoed.
async fn start_stdio(rig: &Rig) -> (EchoEndpoint, Socket, JoinHandle<Result<(), Failure>>) {
    let (to_client, unread) = mpsc::unbounded_channel();
    let endpoint = EchoEndpoint { is_deaf: Arc::default(), to_client };
    let socket = Box::new(EndpointSocket { endpoint: endpoint.clone(), unread });
    let state = InstanceConnectState::new(rig.spec.linger, Duration::from_secs(3600), clock::now());
    let stream = stream_over_endpoint(socket, state, &rig.scope, || {});

    let (client, own) = Socket::pair(ClientKind::Stdio);
    let route = rig.spec.route(destination());
    let scope = rig.scope.clone();
    let outcome = tokio::spawn(async move {
        relay_as_stdio((own.handle(), own.handle()), route, async { Ok(stream) }, &scope).await.into_result()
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
