//! Carries a connection that was dialled from this machine.
//!
//! TCP can pass on the end of each direction, and a reset, so each side learns what it would with nothing between them.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::tunnel::local::relay::{IDLE_AT_STOP, READ_SIZE, Relayed};

/// One end of the connection.
#[derive(Default)]
struct Peer {
    /// Whether a write to it has met a reset. The system reports that only once, so its input then seems to end well.
    was_reset: AtomicBool,
}

/// Copies both ways between a client and a server. After `stop`, it delivers what the client has written.
pub async fn relay(
    from_client: impl AsyncRead + Unpin,
    to_client: impl AsyncWrite + Unpin,
    mut socket: TcpStream,
    stop: &CancellationToken,
) -> Relayed {
    let client = Peer::default();
    let server = Peer::default();
    let (from_server, to_server) = socket.split();
    let upload = copy((&client, from_client), (&server, to_server), stop);
    // Only the upload heeds a stop while it reads, since the download ends at once.
    let never = CancellationToken::new();
    let download = async {
        let copying = copy((&server, from_server), (&client, to_client), &never);
        stop.run_until_cancelled(copying).await.unwrap_or(Ok(false))
    };
    match tokio::try_join!(biased; upload, download) {
        Ok((true, true)) => Relayed::Complete,
        Ok(_) => Relayed::Dropped,
        Err(error) => {
            let _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
            debug!("reset a direct connection: {error}");
            Relayed::Dropped
        }
    }
}

/// Copies one direction, and returns whether all of it was written.
///
/// A write that fails ends only this direction. Its peer has left, but what that peer had sent is still to be read.
async fn copy(
    (sender, mut reader): (&Peer, impl AsyncRead + Unpin),
    (recipient, mut writer): (&Peer, impl AsyncWrite + Unpin),
    stop: &CancellationToken,
) -> io::Result<bool> {
    let mut buffer = vec![0; READ_SIZE];
    loop {
        let idle_at_stop = async {
            stop.cancelled().await;
            sleep(IDLE_AT_STOP).await;
        };
        let len = tokio::select! {
            biased;
            len = reader.read(&mut buffer) => len?,
            () = idle_at_stop => return Err(io::Error::other("the tunnel stopped")),
        };
        if len == 0 && sender.was_reset.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        if len == 0 {
            return Ok(writer.shutdown().await.is_ok());
        }
        if let Err(error) = writer.write_all(&buffer[..len]).await {
            // A broken pipe follows a close, before which all of its input had arrived.
            recipient.was_reset.store(error.kind() != io::ErrorKind::BrokenPipe, Ordering::Relaxed);
            return Ok(false);
        }
    }
}
