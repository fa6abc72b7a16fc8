//! The relay over a transport that can pass a half-close on, as no session can.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::Level;

use super::rig::ends::{Ends, assert_ends_with, assert_fails};
use super::rig::measure::{assert_took, pass};
use super::rig::{Rig, Socket, SocketRef, destination, log, random_bytes, run};
use crate::base::failure::Kind;
use crate::protocol::{End, StreamEnd};
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::local::relay::{Relay, Relayed};
use crate::tunnel::transport::stream::{RemoteStream, StreamStatus};

/// A stream that is nothing but a socket to the destination.
struct SocketStream {
    socket: Socket,
    /// The way to the task that writes, until the input ends.
    input: Mutex<Option<mpsc::UnboundedSender<Vec<u8>>>>,
    state: Arc<watch::Sender<SocketStreamState>>,
}

#[derive(Default)]
struct SocketStreamState {
    status: StreamStatus,
    unwritten: usize,
    is_input_delivered: bool,
    is_output_over: bool,
    error: Option<String>,
}

impl SocketStream {
    fn new(socket: Socket) -> Self {
        let (input, queue) = mpsc::unbounded_channel();
        let state = Arc::<watch::Sender<_>>::default();
        tokio::spawn(write_all(queue, socket.handle(), state.clone()));
        Self { socket, input: Mutex::new(Some(input)), state }
    }
}

async fn write_all(
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    mut socket: SocketRef,
    state: Arc<watch::Sender<SocketStreamState>>,
) {
    while let Some(data) = queue.recv().await {
        if let Err(error) = socket.write_all(&data).await {
            return state.send_modify(|state| state.error = Some(error.to_string()));
        }
        state.send_modify(|state| {
            state.unwritten -= data.len();
            state.status.progress += 1;
        });
    }
    socket.shutdown().await.unwrap();
    state.send_modify(|state| state.is_input_delivered = true);
}

impl SocketStreamState {
    fn end(&self) -> Option<StreamEnd> {
        if let Some(error) = &self.error {
            return Some(StreamEnd::Lost(End::Failed(error.clone())));
        }
        if self.is_input_delivered && self.is_output_over {
            return Some(StreamEnd::Closed { undelivered: 0 });
        }
        None
    }
}

impl RemoteStream for SocketStream {
    const HAS_HALF_CLOSE: bool = true;

    fn queue(&self, data: &[u8]) -> bool {
        self.state.send_modify(|state| state.unwritten += data.len());
        self.input.lock().as_ref().is_some_and(|input| input.send(data.to_vec()).is_ok())
    }

    async fn has_room(&self) {
        self.state.subscribe().wait_for(|state| state.unwritten == 0 || state.error.is_some()).await.unwrap();
    }

    fn half_close(&self) {
        *self.input.lock() = None;
        self.state.send_modify(|state| state.status.is_awaiting_close = true);
    }

    fn finish(&self) {
        *self.input.lock() = None;
        self.state.send_modify(|state| state.status.is_awaiting_close = false);
    }

    fn close(&self) {
        self.finish();
    }

    async fn next_output(&self) -> Option<Bytes> {
        let mut data = Vec::with_capacity(16 << 10);
        let read = self.socket.handle().read_buf(&mut data).await;
        self.state.send_modify(|state| match read {
            Ok(0) => state.is_output_over = true,
            Ok(_) => {
                state.status.has_had_output = true;
                state.status.progress += 1;
            }
            Err(error) => state.error = Some(error.to_string()),
        });
        if data.is_empty() { None } else { Some(data.into()) }
    }

    fn end(&self) -> Option<StreamEnd> {
        self.state.borrow().end()
    }

    async fn ended(&self) -> StreamEnd {
        self.state.subscribe().wait_for(|state| state.end().is_some()).await.unwrap().end().unwrap()
    }

    fn status(&self) -> StreamStatus {
        let state = self.state.borrow();
        StreamStatus { is_delivering: state.unwritten > 0, ..state.status }
    }
}

/// Relays a TCP client to a destination, and returns once they have conversed.
async fn start_relay(rig: &Rig) -> (Ends, JoinHandle<Relayed>) {
    let (client, accepted) = Socket::pair(ClientKind::Tcp);
    let (dialled, server) = Socket::pair(ClientKind::Tcp);
    let route = rig.spec.route(destination());
    let stop = rig.scope.draining().clone();
    let relay = tokio::spawn(async move {
        let relay = Relay { route: &route, client: ClientKind::Tcp, stop: &stop };
        let opening = async { Ok(SocketStream::new(dialled)) };
        relay.run::<SocketStream>((accepted.handle(), accepted.handle()), opening).await
    });
    let ends = Ends { client, server, outcome: None };
    ends.converse().await;
    (ends, relay)
}

#[test]
fn the_clients_half_close_arrives_as_itself_and_the_wait_for_the_reply_goes_unmentioned() {
    run(async |rig| {
        let (mut ends, relay) = start_relay(rig).await;
        let start = Instant::now();
        ends.ask().await;
        assert_ends_with(&ends.server, b"").await;
        assert_took(start, 0.0..0.001);
        pass(600.0).await;
        assert!(!relay.is_finished());
        ends.answer(b"reply").await;
        ends.assert_ends_with(b"reply").await;
        assert!(matches!(relay.await.unwrap(), Relayed::Complete));
        log::assert_silent_at(Level::INFO);
    });
}

#[test]
fn the_destinations_half_close_reaches_the_client_while_its_input_goes_on() {
    run(async |rig| {
        let (mut ends, relay) = start_relay(rig).await;
        ends.answer(b"that is all").await;
        ends.assert_ends_with(b"that is all").await;
        pass(600.0).await;
        ends.upload(&random_bytes(3, 200_000)).await;
        assert!(!relay.is_finished());
        ends.client.half_close();
        assert_ends_with(&ends.server, b"").await;
        assert!(matches!(relay.await.unwrap(), Relayed::Complete));
        log::assert_silent_at(Level::INFO);
    });
}

#[test]
fn a_reset_in_the_middle_of_a_reply_is_a_loss() {
    run(async |rig| {
        let (ends, relay) = start_relay(rig).await;
        ends.ask().await;
        ends.download(b"half a rep").await;
        ends.server.reset();
        assert_fails(relay.await.unwrap().into_result(), Kind::Lost, "connection reset");
    });
}

#[test]
fn input_that_is_lost_after_the_destinations_half_close_is_reported() {
    run(async |rig| {
        let (mut ends, relay) = start_relay(rig).await;
        ends.answer(b"").await;
        ends.assert_ends_with(b"").await;
        ends.server.reset();
        ends.client.send(b"last words").await.unwrap();
        drop(ends.client);
        let relayed = relay.await.unwrap();
        assert!(matches!(relayed, Relayed::InputLost(_)), "{relayed:?}");
    });
}

#[test]
fn a_stop_delivers_the_input_of_a_client_that_has_left() {
    run(async |rig| {
        let data = random_bytes(4, 200_000);
        let (ends, relay) = start_relay(rig).await;
        ends.client.send(&data).await.unwrap();
        drop(ends.client);
        rig.scope.draining().cancel();
        assert_ends_with(&ends.server, &data).await;
        drop(ends.server);
        relay.await.unwrap().into_result().unwrap();
    });
}
