//! The task that carries one stream over a websocket to an Instance Connect Endpoint.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::Stream;
use super::shared::Shared;
use super::socket::{READ_BATCH, TimedSocket, was_cut};
use crate::base::clock;
use crate::base::failure::root_cause;
use crate::base::scope::Scope;
use crate::protocol::{End, InstanceConnectState};
use crate::tunnel::transport::api::MessageSocket;

/// How long the endpoint gets to answer our close. Hanging up sooner could destroy input that it still holds.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Makes a stream of an open websocket. `on_refusal` is called if the endpoint closes it with an error.
pub fn stream_over_endpoint(
    socket: Box<dyn MessageSocket>,
    state: InstanceConnectState,
    scope: &Scope,
    on_refusal: impl FnOnce() + Send + 'static,
) -> Stream {
    let shared = Shared::new(state, Arc::default());
    let stream = Stream::open(shared.clone()).expect("a new websocket has room for a stream");
    let own_scope = scope.clone();
    let mut socket = TimedSocket::new(socket);
    scope.spawn_with_clean_up(async move {
        let exchange = poll_fn(|cx| {
            let mut state = shared.lock();
            state.driver = Some(cx.waker().clone());
            poll_exchange(cx, &mut socket, &mut state.protocol);
            state.wake_streams();
            if state.is_finished() { Poll::Ready(()) } else { Poll::Pending }
        });
        tokio::select! {
            biased;
            () = own_scope.stopped() => shared.lock().protocol.handle_end(End::Stopped),
            () = exchange => {}
        }
        if shared.lock().protocol.was_refused() {
            on_refusal();
        }
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, close(socket.inner)).await;
    });
    stream
}

fn poll_exchange(cx: &mut Context<'_>, socket: &mut TimedSocket, state: &mut InstanceConnectState) {
    let now = clock::now();
    let mut has_more = read(cx, socket, state, now);
    state.handle_timeout(now);
    // A failed write is left for reading to report, after the last output.
    let can_write = matches!(socket.poll_write(cx, || state.poll_transmit(now)), Poll::Ready(Ok(())));
    has_more |= socket.is_due(cx, now, state.deadline(can_write));
    if has_more {
        cx.waker().wake_by_ref();
    }
}

/// Returns whether more may be waiting.
fn read(
    cx: &mut Context<'_>,
    socket: &mut TimedSocket,
    state: &mut InstanceConnectState,
    now: Instant,
) -> bool {
    for _ in 0..READ_BATCH {
        if !state.wants_to_read() {
            return false;
        }
        let Poll::Ready(message) = socket.inner.poll_next_unpin(cx) else { return false };
        match message {
            Some(Ok(Message::Binary(data))) => state.handle_data(now, &data),
            Some(Ok(Message::Pong(payload))) => state.handle_pong(now, &payload),
            Some(Ok(Message::Ping(_) | Message::Frame(_))) => {}
            Some(Ok(Message::Close(Some(CloseFrame { code, reason })))) if code != CloseCode::Normal => {
                let why = format!("the endpoint closed it with code {code}: {:?}", reason.as_str());
                state.handle_close(now, Some(why));
            }
            Some(Ok(Message::Close(_))) => state.handle_close(now, None),
            Some(Ok(Message::Text(text))) => {
                state.handle_close(now, Some(format!("the endpoint said {:?}", text.as_str())));
            }
            Some(Err(error)) if !was_cut(&error) => {
                state.handle_broken(&format!("broke: {}", root_cause(&error)))
            }
            Some(Err(_)) | None => state.handle_broken("was cut"),
        }
    }
    true
}

async fn close(mut socket: Box<dyn MessageSocket>) {
    let _ =
        socket.send(Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))).await;
    while let Some(Ok(_)) = socket.next().await {}
}
