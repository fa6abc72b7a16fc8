//! A proxy's connection to a destination, through the target or straight from this machine.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::destinations::Entry;
use crate::base::os::ClientReader;
use crate::protocol::StreamEnd;
use crate::tunnel::local::input::READ_SIZE;
use crate::tunnel::local::relay::{ClientKind, IDLE_AT_STOP, Relay, Relayed};
use crate::tunnel::traffic::{Counted, Metered, Traffic};
use crate::tunnel::transport::session::Stream;

/// The two directions of a client's connection.
pub type Client<'a> = (&'a mut (dyn ClientReader + Send + Sync), &'a mut (dyn AsyncWrite + Send + Unpin));

/// An open connection to a destination.
pub struct Upstream {
    way: Way,
    counted: Counted,
}

enum Way {
    ThroughTarget(Stream, Arc<Entry>),
    Direct(TcpStream),
}

impl Upstream {
    pub fn through_target(stream: Stream, entry: Arc<Entry>) -> Self {
        Self { counted: entry.traffic.count_connection(), way: Way::ThroughTarget(stream, entry) }
    }

    pub fn direct(socket: TcpStream, traffic: &Arc<Traffic>) -> Self {
        Self { counted: traffic.count_connection(), way: Way::Direct(socket) }
    }

    /// Copies between the client and the destination. After `stop`, it delivers what the client has written.
    pub async fn relay(
        self,
        (reader, writer): Client<'_>,
        client: ClientKind,
        stop: &CancellationToken,
    ) -> Relayed {
        let Counted(traffic) = &self.counted;
        let (reader, writer) = (Metered(reader, traffic), Metered(writer, traffic));
        match self.way {
            Way::ThroughTarget(stream, entry) => {
                let relay =
                    Relay { route: &entry.route, client, stop, left_empty: &CancellationToken::new() };
                let relayed = relay.run((reader, writer), std::future::ready(Ok(&stream))).await;
                // The session itself ended, where a port that refuses leaves it open.
                if let Some(end @ StreamEnd::Unanswered(_)) = stream.ended().now_or_never()
                    && let Err(failure) = entry.route.check(&end)
                {
                    entry.unresolved.record(failure);
                } else if stream.has_had_output() {
                    entry.unresolved.forget();
                }
                relayed
            }
            Way::Direct(mut socket) => {
                relay_directly(reader, writer, &mut socket, stop).await.unwrap_or_else(|error| {
                    // Each side learns of a break as it would with no proxy between them: by a reset.
                    let _ = SockRef::from(&socket).set_linger(Some(Duration::ZERO));
                    debug!("reset a direct connection: {error}");
                    Relayed::Dropped
                })
            }
        }
    }
}

/// Copies both ways and passes on the end of each, which TCP can do and a session can't.
async fn relay_directly(
    mut reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    socket: &mut TcpStream,
    stop: &CancellationToken,
) -> io::Result<Relayed> {
    let (mut from_server, mut to_server) = socket.split();
    let upload = async {
        let mut buffer = vec![0; READ_SIZE];
        loop {
            let len = tokio::select! {
                biased;
                len = reader.read(&mut buffer) => len?,
                () = stop.cancelled().then(|()| sleep(IDLE_AT_STOP)) => return Err(io::Error::other("the proxy stopped")),
            };
            if len == 0 {
                return to_server.shutdown().await;
            }
            to_server.write_all(&buffer[..len]).await?;
        }
    };
    let download = async {
        let Some(copied) = stop.run_until_cancelled(tokio::io::copy(&mut from_server, &mut writer)).await
        else {
            return Ok(Relayed::Dropped);
        };
        copied?;
        writer.shutdown().await.map(|()| Relayed::Complete)
    };
    tokio::try_join!(upload, download).map(|((), relayed)| relayed)
}
