//! One connection through an endpoint: a websocket whose binary frames are the bytes themselves.
//!
//! There are no acknowledgements and no resuming. What stands in for them is the ping: its answer shows that
//! the link is alive, and that the endpoint has read all that was sent before it.

use std::sync::Weak;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use crate::net::WebSocket;
use crate::protocol::{End, StreamEnd};
use crate::tunnel::Relayed;

/// The endpoint allows 65,000 bytes.
const FRAME: usize = 32 * 1024;
const PING_INTERVAL: Duration = Duration::from_secs(15);
const SILENCE: Duration = Duration::from_secs(25);
const CLOSE_TIME: Duration = Duration::from_secs(1);
/// The payload of the ping that follows the last input.
const LAST_PING: &[u8] = b"end of input";

pub struct Socket {
    socket: WebSocket,
    linger: Duration,
    delivering: Weak<()>,
}

/// What the two directions need to know of each other.
#[derive(Default)]
struct Progress {
    awaiting_reply: bool,
    /// Stuck behind a destination that isn't reading, and pings with it, so silence means nothing.
    is_writing: bool,
    /// Held from a client's input until there is output after it.
    delivering: Option<std::sync::Arc<()>>,
}

impl Socket {
    pub(super) fn new(socket: WebSocket, linger: Duration, delivering: Weak<()>) -> Self {
        Self { socket, linger, delivering }
    }

    pub async fn relay(self, reader: impl AsyncRead + Unpin, writer: impl AsyncWrite + Unpin) -> Relayed {
        let ((mut sink, source), progress) = (self.socket.split(), watch::Sender::new(Progress::default()));
        let relayed = tokio::select! {
            biased;
            written = download(source, writer, self.linger, &progress) => written.map_or_else(Relayed::WriteFailed, Relayed::Ended),
            error = upload(reader, &mut sink, &self.delivering, &progress) => Relayed::ReadFailed(error),
        };
        let _ = timeout(CLOSE_TIME, sink.close()).await;
        relayed
    }
}

/// Returns only if reading fails. A broken websocket is left for `download` to report, after its last output.
async fn upload(
    mut reader: impl AsyncRead + Unpin,
    sink: &mut SplitSink<WebSocket, Message>,
    delivering: &Weak<()>,
    progress: &watch::Sender<Progress>,
) -> std::io::Error {
    let (mut buffer, mut has_input) = (BytesMut::new(), true);
    let mut pings = tokio::time::interval_at(tokio::time::Instant::now() + PING_INTERVAL, PING_INTERVAL);
    loop {
        buffer.reserve(FRAME);
        let mut frame = (&mut reader).take(FRAME as u64);
        let message = tokio::select! {
            _ = pings.tick() => Message::Ping(Bytes::new()),
            read = frame.read_buf(&mut buffer), if has_input => match read {
                Err(error) => return error,
                Ok(0) => {
                    has_input = false;
                    Message::Ping(LAST_PING.into())
                }
                Ok(_) => Message::Binary(buffer.split().freeze()),
            },
        };
        progress.send_modify(|progress| {
            progress.is_writing = true;
            if message.is_binary() {
                (progress.awaiting_reply, progress.delivering) = (true, delivering.upgrade());
            }
        });
        let sent = sink.send(message).await;
        progress.send_modify(|progress| progress.is_writing = false);
        if sent.is_err() {
            sleep(Duration::MAX).await;
        }
    }
}

async fn download(
    mut source: SplitStream<WebSocket>,
    mut writer: impl AsyncWrite + Unpin,
    linger: Duration,
    progress: &watch::Sender<Progress>,
) -> std::io::Result<StreamEnd> {
    let lost = |why: String| StreamEnd::Lost(End::Failed(why));
    let (mut has_heard, mut quiet_since) = (false, None::<tokio::time::Instant>);
    loop {
        let lingered =
            quiet_since.map(|since| linger.saturating_sub(since.elapsed())).filter(|&left| left < SILENCE);
        let complaint = match timeout(lingered.unwrap_or(SILENCE), source.next()).await {
            Err(_) if lingered.is_some() => {
                return Ok(StreamEnd::Lingered { awaiting_reply: progress.borrow().awaiting_reply });
            }
            Err(_) if progress.borrow().is_writing => continue,
            Err(_) => return Ok(lost("the link to the endpoint went silent".into())),
            Ok(None) => return Ok(lost("the link to the endpoint was cut".into())),
            Ok(Some(Err(error))) => return Ok(lost(format!("the link to the endpoint broke: {error}"))),
            Ok(Some(Ok(Message::Binary(data)))) => {
                writer.write_all(&data).await?;
                writer.flush().await?;
                progress.send_modify(|progress| {
                    progress.awaiting_reply = false;
                    progress.delivering.take_if(|_| !progress.is_writing);
                });
                (has_heard, quiet_since) = (true, quiet_since.and(Some(tokio::time::Instant::now())));
                continue;
            }
            Ok(Some(Ok(Message::Pong(payload)))) if payload == LAST_PING => {
                quiet_since = Some(tokio::time::Instant::now());
                continue;
            }
            Ok(Some(Ok(Message::Close(Some(frame))))) if frame.code != CloseCode::Normal => {
                format!("the endpoint closed it with code {}: {}", frame.code, frame.reason)
            }
            Ok(Some(Ok(Message::Close(_)))) => return Ok(StreamEnd::Closed { unsent: 0 }),
            Ok(Some(Ok(Message::Text(text)))) => format!("the endpoint said: {text}"),
            Ok(Some(Ok(_))) => continue,
        };
        return Ok(if has_heard { lost(complaint) } else { StreamEnd::Unanswered(Some(complaint)) });
    }
}
