//! One connection through an endpoint: a websocket whose binary frames are the bytes themselves.
//!
//! There are no acknowledgements and no resuming. Pings stand in for the first: each carries the count of bytes
//! sent before it, so its answer shows that the link is alive and that the endpoint has read that far.

use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::future::join;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use super::progress::Progress;
use crate::net::WebSocket;
use crate::protocol::{End, StreamEnd};
use crate::tunnel::Relayed;

/// The endpoint allows 65,000 bytes.
const FRAME: usize = 32 * 1024;
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// Input is confirmed this soon, by one ping for a whole burst.
const CONFIRM_AFTER: Duration = Duration::from_millis(250);
const SILENCE: Duration = Duration::from_secs(25);
const CLOSE_TIME: Duration = Duration::from_secs(1);

type Sink = SplitSink<WebSocket, Message>;
type Source = SplitStream<WebSocket>;

pub struct Socket {
    socket: WebSocket,
    shared: Shared,
    was_refused: Arc<AtomicBool>,
}

struct Shared {
    linger: Duration,
    progress: Progress,
    ping_wanted: Notify,
}

/// What the endpoint did next.
enum Event {
    Output(Bytes),
    /// It had read this many bytes.
    Confirmed(u64),
    Closed,
    Complaint(String),
    Broken(String),
}

impl Socket {
    pub(super) fn new(
        socket: WebSocket,
        linger: Duration,
        delivering: Weak<()>,
        was_refused: Arc<AtomicBool>,
    ) -> Self {
        let shared = Shared { linger, progress: Progress::new(delivering), ping_wanted: Notify::new() };
        Self { socket, shared, was_refused }
    }

    pub async fn relay(self, reader: impl AsyncRead + Unpin, writer: impl AsyncWrite + Unpin) -> Relayed {
        let (mut sink, mut source) = self.socket.split();
        let relayed = self.shared.both_ways(reader, writer, &mut sink, &mut source).await;
        if matches!(relayed, Relayed::Ended(StreamEnd::Unanswered(_))) {
            self.was_refused.store(true, Ordering::Relaxed);
        }

        // Hanging up before the endpoint has answered could destroy input that it has yet to read.
        let patience = match relayed {
            Relayed::Ended(StreamEnd::Lost(_)) => return relayed,
            Relayed::Ended(_) => CLOSE_TIME,
            _ if self.shared.progress.input().is_confirmed() => CLOSE_TIME,
            _ => SILENCE,
        };
        let goodbye = Message::Close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() }));
        let _ = timeout(patience, join(sink.send(goodbye), discard(&mut source))).await;
        relayed
    }
}

impl Shared {
    async fn both_ways(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
        sink: &mut Sink,
        source: &mut Source,
    ) -> Relayed {
        let mut upload = pin!(self.upload(reader, sink));
        let error = tokio::select! {
            error = &mut upload => return Relayed::ReadFailed(error),
            written = self.download(source, writer) => match written {
                Ok(end) => return Relayed::Ended(end),
                Err(error) => error,
            },
        };
        // The client has gone, but the kernel may still hold its last words.
        tokio::select! {
            _ = upload => {}
            _ = self.progress.input_ended() => {}
            _ = discard(source) => {}
            _ = sleep(CLOSE_TIME) => {}
        }
        Relayed::WriteFailed(error)
    }

    /// Returns only if reading fails. A broken websocket is left for `download` to report, after its last output.
    async fn upload(&self, mut reader: impl AsyncRead + Unpin, sink: &mut Sink) -> io::Error {
        let (mut buffer, mut next_ping) = (BytesMut::new(), Instant::now() + PING_INTERVAL);
        loop {
            buffer.reserve(FRAME);
            let mut frame = (&mut buffer).limit(FRAME);
            tokio::select! {
                _ = sleep_until(next_ping) => {}
                _ = self.ping_wanted.notified() => {}
                read = reader.read_buf(&mut frame), if !self.progress.input().has_ended => match read {
                    Err(error) => return error,
                    Ok(0) => self.progress.note(|input| input.has_ended = true),
                    Ok(len) => self.progress.note(|input| {
                        input.taken += len as u64;
                        input.awaiting_reply = true;
                    }),
                },
            }
            let message = if buffer.is_empty() {
                next_ping = Instant::now() + PING_INTERVAL;
                Message::Ping(self.progress.input().sent.to_be_bytes().to_vec().into())
            } else {
                next_ping = next_ping.min(Instant::now() + CONFIRM_AFTER);
                Message::Binary(buffer.split().freeze())
            };
            if sink.send(message).await.is_err() {
                return pending().await;
            }
            self.progress.note(|input| input.sent = input.taken);
        }
    }

    async fn download(
        &self,
        source: &mut Source,
        mut writer: impl AsyncWrite + Unpin,
    ) -> io::Result<StreamEnd> {
        let lost = |why| StreamEnd::Lost(End::Failed(why));
        let (mut has_answered, mut linger) = (false, Linger::NotBegun);
        loop {
            let event = tokio::select! {
                biased;
                event = next_event(source) => event,
                _ = linger.runs_out(self.linger) => {
                    linger = Linger::Checking;
                    self.ping_wanted.notify_one();
                    continue;
                }
                _ = sleep(SILENCE) => match self.progress.input().is_backed_up() {
                    // Our pings are stuck behind the input, so silence means nothing.
                    true => continue,
                    false => Event::Broken("went silent".into()),
                },
            };
            match event {
                Event::Output(data) => {
                    has_answered = true;
                    self.progress.note(|input| input.awaiting_reply = false);
                    writer.write_all(&data).await?;
                    writer.flush().await?;
                    if !matches!(linger, Linger::NotBegun) {
                        linger = Linger::QuietSince(Instant::now());
                    }
                }
                Event::Confirmed(count) => {
                    self.progress.note(|input| input.confirmed = count);
                    let input = self.progress.input();
                    match linger {
                        Linger::NotBegun if input.has_ended && input.is_confirmed() => {
                            linger = Linger::QuietSince(Instant::now());
                        }
                        Linger::Checking => {
                            return Ok(StreamEnd::Lingered { awaiting_reply: input.awaiting_reply });
                        }
                        _ => {}
                    }
                }
                Event::Closed => return Ok(StreamEnd::Closed { unsent: self.progress.input().unsent() }),
                Event::Complaint(why) if has_answered => return Ok(lost(why)),
                Event::Complaint(why) => return Ok(StreamEnd::Unanswered(Some(why))),
                Event::Broken(how) => return Ok(lost(format!("the link to the endpoint {how}"))),
            }
        }
    }
}

/// The endpoint has no half-close, so a connection whose input has ended is closed once it falls quiet.
#[derive(Clone, Copy)]
enum Linger {
    NotBegun,
    QuietSince(Instant),
    /// A dead link is quiet too, and must not pass for the end of a reply. One more ping tells them apart.
    Checking,
}

impl Linger {
    async fn runs_out(self, period: Duration) {
        match self {
            Self::QuietSince(since) => sleep(period.saturating_sub(since.elapsed())).await,
            Self::NotBegun | Self::Checking => pending().await,
        }
    }
}

async fn next_event(source: &mut Source) -> Event {
    loop {
        return match source.next().await {
            None => Event::Broken("was cut".into()),
            Some(Err(error)) => Event::Broken(format!("broke: {error}")),
            Some(Ok(Message::Binary(data))) => Event::Output(data),
            Some(Ok(Message::Pong(payload))) => match payload[..].try_into() {
                Ok(count) => Event::Confirmed(u64::from_be_bytes(count)),
                Err(_) => continue,
            },
            Some(Ok(Message::Close(Some(CloseFrame { code, reason })))) if code != CloseCode::Normal => {
                Event::Complaint(format!("the endpoint closed it with code {code}: {:?}", reason.as_str()))
            }
            Some(Ok(Message::Close(_))) => Event::Closed,
            Some(Ok(Message::Text(text))) => {
                Event::Complaint(format!("the endpoint said {:?}", text.as_str()))
            }
            Some(Ok(Message::Ping(_) | Message::Frame(_))) => continue,
        };
    }
}

/// Returns once the endpoint has finished.
async fn discard(source: &mut Source) {
    while let Event::Output(_) | Event::Confirmed(_) = next_event(source).await {}
}
