//! Carries a connection that was dialled from this machine.
//!
//! TCP can pass on the end of each direction, and a reset, so each side learns what it would with nothing between them.
//! The exception is a client that leaves while its input is still with us, whose loss is therefore reported.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::unconstrained;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::peer::Peer;
use crate::base::failure::Kind;
use crate::base::os::{ClientReader, Presence};
use crate::base::scope::{DELIVERY_STALL_TIME, after_stop};
use crate::tunnel::local::half_close::{FIRST_CHECK, MAX_CHECK_INTERVAL};
use crate::tunnel::local::relay::{
    BurstReader, IDLE_AT_FAILURE, IDLE_AT_STOP, MAX_REMAINING, READ_SIZE, Relayed,
};

/// What a sender turned out to have done, when the rest of its input was discarded.
#[derive(PartialEq, Eq)]
enum Rest {
    Closed,
    Reset,
    /// It has not ended its input.
    Open,
}

/// One direction of the connection.
struct Direction<'a, R, W> {
    sender: &'a Peer,
    reader: R,
    recipient: &'a Peer,
    writer: W,
}

/// How a direction ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Copied {
    Whole,
    /// The recipient has left. What it had sent is still to be read, so the other direction goes on.
    Refused,
    /// The sender has reset the connection.
    Reset,
    Stopped,
    /// The recipient took nothing for too long after a stop.
    Stalled,
}

/// Copies both ways between a client and a server. After `stop`, it delivers what the client has written.
pub async fn relay(
    from_client: impl ClientReader,
    to_client: impl AsyncWrite + Unpin,
    mut socket: TcpStream,
    stop: &CancellationToken,
) -> Relayed {
    let address = socket.peer_addr().map_or("its server".into(), |address| address.to_string());
    // Until the input is known to be whole, the server must not see an orderly end, even if this process is killed.
    let _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
    let client = Peer::default();
    let server = Peer::default();
    let from_client = BurstReader::new(from_client);
    let (from_server, to_server) = socket.split();
    let mut upload =
        Direction { sender: &client, reader: from_client, recipient: &server, writer: to_server };
    let mut download =
        Direction { sender: &server, reader: from_server, recipient: &client, writer: to_client };
    let (uploaded, downloaded) = copy_both(&mut upload, download.copy(stop), stop).await;

    let lost = |why: String| Relayed::InputLost(Kind::Lost.because(why));
    let relayed = match (uploaded, downloaded) {
        (Copied::Whole, Copied::Whole) => Relayed::Complete,
        (Copied::Stalled, _) => {
            let seconds = DELIVERY_STALL_TIME.as_secs();
            lost(format!("input may not have reached {address}: it made no progress for {seconds} s"))
        }
        (Copied::Reset, _) if upload.reader.is_in_bulk() => {
            lost(format!("its client left in the middle of sending to {address}, so the end may be missing"))
        }
        (Copied::Stopped, Copied::Stopped | Copied::Reset) if upload.reader.presence() == Presence::Gone => {
            lost(format!("the input was cut off on its way to {address}"))
        }
        (Copied::Refused, _) => match upload.discard_rest().await {
            Rest::Open if upload.reader.presence() != Presence::Gone => Relayed::Dropped,
            Rest::Closed if client.has_read_an_answer() => Relayed::Dropped,
            _ => lost(format!("{address} closed before all of the input had reached it")),
        },
        _ => Relayed::Dropped,
    };
    if uploaded == Copied::Whole {
        let _ = SockRef::from(&socket).set_linger(None);
    } else {
        debug!("reset a direct connection to {address}");
    }
    relayed
}

/// Runs both directions, and returns how each ended. A reset in one ends the other, and a stop ends the download.
/// So does the client's leaving, since its server could otherwise not tell that from a half-close.
async fn copy_both(
    upload: &mut Direction<'_, impl ClientReader, impl AsyncWrite + Unpin>,
    download: impl Future<Output = Copied>,
    stop: &CancellationToken,
) -> (Copied, Copied) {
    let mut upload = pin!(async move { (upload.copy(stop).await, upload) });
    let mut download = pin!(stop.run_until_cancelled(download).map(|it| it.unwrap_or(Copied::Stopped)));
    tokio::select! {
        biased;
        (uploaded, upload) = &mut upload => match uploaded {
            Copied::Reset | Copied::Stopped | Copied::Stalled => (uploaded, Copied::Stopped),
            Copied::Refused => (uploaded, download.await),
            Copied::Whole => tokio::select! {
                biased;
                downloaded = download => (uploaded, downloaded),
                () = client_left(&mut upload.reader) => (uploaded, Copied::Refused),
            },
        },
        downloaded = &mut download => {
            let upload = upload.map(|(uploaded, _)| uploaded);
            match downloaded {
                // If there is more input, its write fails at once.
                Copied::Reset => (timeout(IDLE_AT_FAILURE, upload).await.unwrap_or(Copied::Stopped), downloaded),
                _ => (upload.await, downloaded),
            }
        }
    }
}

/// Returns once a client whose input has ended is known to have closed its socket.
async fn client_left(client: &mut impl ClientReader) {
    let mut interval = FIRST_CHECK;
    loop {
        sleep(interval).await;
        if client.presence() == Presence::Gone {
            return;
        }
        interval = (interval * 2).min(MAX_CHECK_INTERVAL);
    }
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Direction<'_, R, W> {
    /// Copies until the sender ends, or is idle after a `stop`.
    async fn copy(&mut self, stop: &CancellationToken) -> Copied {
        let mut buffer = vec![0; READ_SIZE];
        loop {
            let read = tokio::select! {
                biased;
                read = self.reader.read(&mut buffer) => read,
                () = after_stop(stop, IDLE_AT_STOP) => return Copied::Stopped,
            };
            if matches!(read, Ok(0) | Err(_)) {
                self.check_recipient();
            }
            match read {
                Ok(0) if !self.sender.was_reset() => {
                    let _ = self.writer.shutdown().await;
                    return Copied::Whole;
                }
                Ok(0) | Err(_) => return Copied::Reset,
                Ok(len) => {
                    self.sender.note_input(len);
                    let written = tokio::select! {
                        biased;
                        written = self.writer.write_all(&buffer[..len]) => written,
                        () = after_stop(stop, DELIVERY_STALL_TIME) => return Copied::Stalled,
                    };
                    if let Err(error) = written {
                        self.recipient.note_refusal(&error);
                        return Copied::Refused;
                    }
                    self.recipient.note_output();
                }
            }
        }
    }

    /// Finds out whether the recipient had left before the last write, which succeeds even so.
    fn check_recipient(&mut self) {
        if let Some(Err(error)) = unconstrained(self.writer.write(&[])).now_or_never() {
            self.recipient.note_refusal(&error);
        }
    }

    /// Discards what the sender has written. If that was the last, it may never see a reset.
    async fn discard_rest(&mut self) -> Rest {
        let mut buffer = vec![0; READ_SIZE];
        for _ in 0..MAX_REMAINING / READ_SIZE {
            match timeout(IDLE_AT_FAILURE, self.reader.read(&mut buffer)).await {
                Ok(Ok(0)) => return Rest::Closed,
                Ok(Ok(len)) => self.sender.note_input(len),
                Ok(Err(_)) => return Rest::Reset,
                Err(_) => break,
            }
        }
        Rest::Open
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{Repeat, repeat, sink};
    use tokio::net::TcpListener;
    use tokio::time::{Instant, pause};

    use super::*;

    impl ClientReader for Repeat {
        fn presence(&self) -> Presence {
            Presence::Unknown
        }
    }

    #[tokio::test]
    async fn input_that_a_server_never_takes_is_reported_lost_once_a_stop_has_waited_for_it() {
        let deaf = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(deaf.local_addr().unwrap()).await.unwrap();
        let stop = CancellationToken::new();
        stop.cancel();
        pause();
        let start = Instant::now();
        let Relayed::InputLost(failure) = relay(repeat(0), sink(), socket, &stop).await else {
            panic!("no loss was reported")
        };
        assert!(failure.message.contains("no progress for 30 s"), "{failure}");
        assert!(start.elapsed() >= DELIVERY_STALL_TIME);
    }
}
