//! Carries a connection that was dialled from this machine.
//!
//! TCP can pass on the end of each direction, and a reset, so each side learns what it would with nothing between them.
//! The exception is a client that leaves while its input is still with us, whose loss is therefore reported.

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::base::failure::Kind;
use crate::base::os::{ClientReader, Presence};
use crate::base::scope::{DELIVERY_STALL_TIME, after_stop};
use crate::tunnel::local::half_close::{FIRST_CHECK, MAX_CHECK_INTERVAL};
use crate::tunnel::local::relay::{
    BurstReader, IDLE_AT_FAILURE, IDLE_AT_STOP, MAX_REMAINING, READ_SIZE, Relayed,
};

/// One end of the connection.
#[derive(Default)]
struct Peer {
    /// Whether a write to it has met a reset. The system reports that only once, so its input then seems to end well.
    was_reset: AtomicBool,
    /// Whether some of its input has been read, and not yet passed on.
    has_input_in_hand: AtomicBool,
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
    /// The recipient has left, and the sender had finished, so it may never see a reset.
    RefusedUnseen,
    /// The sender has reset the connection.
    Reset,
    Stopped,
    /// The recipient took nothing for too long after a stop.
    Stalled,
}

/// The end whose lost input is reported.
#[derive(Clone, Copy)]
enum Accounted {
    Near,
    Far,
}

/// Copies both ways between a client and a server. After `stop`, it delivers what the client has written.
pub async fn relay(
    from_client: impl ClientReader,
    to_client: impl AsyncWrite + Unpin,
    server: TcpStream,
    stop: &CancellationToken,
) -> Relayed {
    carry(from_client, to_client, server, Accounted::Near, stop).await
}

/// Copies both ways between a server of the user's and its client. After `stop`, it delivers what the server has
/// written.
pub async fn relay_for_server(
    from_server: impl ClientReader,
    to_server: impl AsyncWrite + Unpin,
    client: TcpStream,
    stop: &CancellationToken,
) -> Relayed {
    carry(from_server, to_server, client, Accounted::Far, stop).await
}

/// Copies between a near end, whose bytes are the upload, and the far end of `socket`.
async fn carry(
    reader: impl ClientReader,
    writer: impl AsyncWrite + Unpin,
    mut socket: TcpStream,
    accounted: Accounted,
    stop: &CancellationToken,
) -> Relayed {
    let address = socket.peer_addr().map_or("its server".into(), |address| address.to_string());
    // Until the upload is known to be whole, the far end must not see an orderly close, even if this process is killed.
    let _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
    let near = Peer::default();
    let far = Peer::default();
    let (from_far, to_far) = socket.split();
    let mut upload =
        Direction { sender: &near, reader: BurstReader::new(reader), recipient: &far, writer: to_far };
    let mut download = Direction { sender: &far, reader: from_far, recipient: &near, writer };
    let (uploaded, downloaded) = copy_both(&mut upload, download.copy(stop), stop).await;

    let loss = match accounted {
        _ if (uploaded, downloaded) == (Copied::Whole, Copied::Whole) => None,
        Accounted::Near => loss_of_upload(&upload.reader, uploaded, downloaded, &address),
        Accounted::Far if downloaded != Copied::Whole && download.loses_input_unseen().await => {
            Some(format!("its server closed before all that {address} sent had reached it"))
        }
        Accounted::Far => None,
    };
    if uploaded == Copied::Whole {
        let _ = SockRef::from(&socket).set_linger(None);
    } else {
        debug!("reset a direct connection to {address}");
    }
    match (loss, uploaded, downloaded) {
        (Some(why), _, _) => Relayed::InputLost(Kind::Lost.because(why)),
        (None, Copied::Whole, Copied::Whole) => Relayed::Complete,
        (None, _, _) => Relayed::Dropped,
    }
}

/// Says how a client's input to `address` was lost, if it was and the client may not know.
fn loss_of_upload(
    client: &BurstReader<impl ClientReader>,
    uploaded: Copied,
    downloaded: Copied,
    address: &str,
) -> Option<String> {
    match (uploaded, downloaded) {
        (Copied::RefusedUnseen, _) => {
            Some(format!("{address} closed before all of the input had reached it"))
        }
        (Copied::Stalled, _) => {
            let seconds = DELIVERY_STALL_TIME.as_secs();
            Some(format!("input may not have reached {address}: it made no progress for {seconds} s"))
        }
        (Copied::Reset, _) if client.is_in_bulk() => {
            Some(format!("its client left in the middle of sending to {address}, so the end may be missing"))
        }
        (Copied::Stopped, Copied::Stopped | Copied::Reset) if client.presence() == Presence::Gone => {
            Some(format!("the input was cut off on its way to {address}"))
        }
        _ => None,
    }
}

/// Runs both directions, and returns how each ended. A reset in one ends the other, and a stop ends the download.
/// So does the client's leaving, since its server could otherwise not tell that from a half-close.
async fn copy_both(
    upload: &mut Direction<'_, impl ClientReader, impl AsyncWrite + Unpin>,
    download: impl Future<Output = Copied>,
    stop: &CancellationToken,
) -> (Copied, Copied) {
    let mut uploading = pin!(async move { (upload.copy(stop).await, upload) });
    let mut download = pin!(stop.run_until_cancelled(download).map(|it| it.unwrap_or(Copied::Stopped)));
    let downloaded = tokio::select! {
        biased;
        (uploaded, upload) = &mut uploading => return match uploaded {
            // The server's answer waits meanwhile. So a client that leaves because of it, as for a redirect, is not
            // taken for one that never heard.
            Copied::Refused => (upload.judge_refusal().await, download.await),
            Copied::Whole => tokio::select! {
                biased;
                downloaded = download => (uploaded, downloaded),
                () = client_left(&mut upload.reader) => (uploaded, Copied::Refused),
            },
            _ => (uploaded, Copied::Stopped),
        },
        downloaded = &mut download => downloaded,
    };
    let rest = match downloaded {
        // If there is more input, its write fails at once.
        Copied::Reset => timeout(IDLE_AT_FAILURE, uploading).await.ok(),
        _ => Some(uploading.await),
    };
    match rest {
        Some((Copied::Refused, upload)) => (upload.judge_refusal().await, downloaded),
        Some((uploaded, _)) => (uploaded, downloaded),
        None => (Copied::Stopped, downloaded),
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

impl<R: ClientReader, W: AsyncWrite + Unpin> Direction<'_, R, W> {
    /// Finds out whether the sender is still there to learn that its input was refused.
    async fn judge_refusal(&mut self) -> Copied {
        if self.loses_input_unseen().await || self.reader.presence() == Presence::Gone {
            return Copied::RefusedUnseen;
        }
        Copied::Refused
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
            let len = match read {
                Ok(0) if !self.sender.was_reset.load(Ordering::Relaxed) => {
                    let _ = self.writer.shutdown().await;
                    return Copied::Whole;
                }
                Ok(0) | Err(_) => return Copied::Reset,
                Ok(len) => len,
            };
            self.sender.has_input_in_hand.store(true, Ordering::Relaxed);
            let written = tokio::select! {
                biased;
                written = self.writer.write_all(&buffer[..len]) => written,
                () = after_stop(stop, DELIVERY_STALL_TIME) => return Copied::Stalled,
            };
            if let Err(error) = written {
                // A broken pipe follows a close, before which all of the recipient's input had arrived.
                self.recipient.was_reset.store(error.kind() != ErrorKind::BrokenPipe, Ordering::Relaxed);
                return Copied::Refused;
            }
            self.sender.has_input_in_hand.store(false, Ordering::Relaxed);
        }
    }

    /// Discards what the sender has written, and returns whether some was its last. It may then never see a reset.
    async fn loses_input_unseen(&mut self) -> bool {
        let mut has_lost_some = self.sender.has_input_in_hand.load(Ordering::Relaxed);
        let mut buffer = vec![0; READ_SIZE];
        for _ in 0..MAX_REMAINING / READ_SIZE {
            match timeout(IDLE_AT_FAILURE, self.reader.read(&mut buffer)).await {
                Ok(Ok(1..)) => has_lost_some = true,
                Ok(_) => return has_lost_some,
                Err(_) => return false,
            }
        }
        false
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
