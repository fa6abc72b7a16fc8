//! The task that carries one stream over a websocket to an Instance Connect Endpoint.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::shared::Shared;
use super::socket::{READ_BATCH, Socket};
use super::{Launcher, Stream};
use crate::net::WebSocket;
use crate::protocol::{End, Plain};

/// How long the endpoint gets to answer our close. Hanging up sooner could destroy input that it still holds.
const CLOSE_TIME: Duration = Duration::from_secs(1);

impl Launcher {
    /// Makes a stream of an open websocket. `on_refusal` is called if the endpoint closes it with a complaint.
    pub fn carry_plain(
        &self,
        socket: WebSocket,
        lifetime: Duration,
        on_refusal: impl FnOnce() + Send + 'static,
    ) -> Stream {
        let shared = Shared::new(Plain::new(self.options.linger, lifetime, Instant::now()), Arc::default());
        let stream = Stream::open(shared.clone()).expect("a new websocket has room for a stream");
        let (scope, mut socket) = (self.scope.clone(), Socket::new(socket));
        self.scope.spawn_with_clean_up(async move {
            let exchange = poll_fn(|cx| {
                let mut state = shared.lock();
                state.driver = Some(cx.waker().clone());
                poll_exchange(cx, &mut socket, &mut state.protocol);
                state.wake_streams();
                if state.is_unwanted() { Poll::Ready(()) } else { Poll::Pending }
            });
            tokio::select! {
                () = exchange => {}
                () = scope.stopped() => shared.lock().protocol.handle_end(End::Stopped),
            }
            if shared.lock().protocol.was_refused() {
                on_refusal();
            }
            let _ = tokio::time::timeout(CLOSE_TIME, close(socket.inner)).await;
        });
        stream
    }
}

fn poll_exchange(cx: &mut Context<'_>, socket: &mut Socket, plain: &mut Plain) {
    let now = Instant::now();
    let mut has_more = read(cx, socket, plain, now);
    plain.handle_timeout(now);
    // A failed write is left for reading to report, after the last output.
    let can_write = matches!(socket.poll_write(cx, || plain.poll_transmit(now)), Poll::Ready(Ok(())));
    has_more |= socket.is_due(cx, now, plain.deadline(can_write));
    if has_more {
        cx.waker().wake_by_ref();
    }
}

/// Returns whether more may be waiting.
fn read(cx: &mut Context<'_>, socket: &mut Socket, plain: &mut Plain, now: Instant) -> bool {
    for _ in 0..READ_BATCH {
        if !plain.wants_to_read() {
            return false;
        }
        let Poll::Ready(message) = socket.inner.poll_next_unpin(cx) else { return false };
        match message {
            Some(Ok(Message::Binary(data))) => plain.handle_data(now, &data),
            Some(Ok(Message::Pong(payload))) => plain.handle_pong(now, &payload),
            Some(Ok(Message::Ping(_) | Message::Frame(_))) => {}
            Some(Ok(Message::Close(frame))) => {
                let abnormal = frame.filter(|frame| frame.code != CloseCode::Normal);
                plain.handle_close(
                    now,
                    abnormal.map(|CloseFrame { code, reason }| {
                        format!("the endpoint closed it with code {code}: {:?}", reason.as_str())
                    }),
                );
            }
            Some(Ok(Message::Text(text))) => {
                plain.handle_close(now, Some(format!("the endpoint said {:?}", text.as_str())));
            }
            Some(Err(error)) => plain.handle_broken(&format!("broke: {error}")),
            None => plain.handle_broken("was cut"),
        }
    }
    true
}

async fn close(mut socket: WebSocket) {
    let _ =
        socket.send(Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }))).await;
    while let Some(Ok(_)) = socket.next().await {}
}
