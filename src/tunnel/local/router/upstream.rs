//! An open connection to a destination, through the target or straight from this machine.

use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::destinations::KnownDestination;
use super::direct;
use crate::base::failure::Failure;
use crate::base::os::ClientReader;
use crate::protocol::StreamEnd;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::local::relay::{Relay, Relayed};
use crate::tunnel::traffic::{Counted, Metered, Traffic};
use crate::tunnel::transport::stream::RemoteStream;
use crate::tunnel::transport::target_stream::TargetStream;

/// An open connection to a destination, which counts in that destination's traffic until it is dropped.
pub struct Upstream {
    path: UpstreamPath,
    counted: Counted,
}

enum UpstreamPath {
    ThroughTarget(TargetStream, Arc<KnownDestination>),
    Direct(TcpStream),
}

/// The two directions of a client's connection. They are trait objects, so that every front shares one copy of the
/// relay's code.
pub struct ClientHalves<'a> {
    pub reader: &'a mut (dyn ClientReader + Send + Sync),
    pub writer: &'a mut (dyn AsyncWrite + Send + Unpin),
    pub kind: ClientKind,
}

impl Upstream {
    pub(super) fn through_target(stream: TargetStream, known: Arc<KnownDestination>) -> Self {
        let counted = known.traffic.count_connection();
        Self { path: UpstreamPath::ThroughTarget(stream, known), counted }
    }

    pub(super) fn direct(socket: TcpStream, traffic: &Arc<Traffic>) -> Self {
        Self { path: UpstreamPath::Direct(socket), counted: traffic.count_connection() }
    }

    /// Copies between the client and the destination. After `stop`, it delivers what the client has written.
    pub async fn relay(self, client: ClientHalves<'_>, stop: &CancellationToken) -> Relayed {
        match self.path {
            UpstreamPath::ThroughTarget(stream, known) => {
                let relayed = known.relay(client, Box::pin(ready(Ok(&stream))), stop).await;
                known.record_whether_resolved(&stream);
                relayed
            }
            UpstreamPath::Direct(socket) => {
                let Counted(traffic) = &self.counted;
                direct::relay(Metered(client.reader, traffic), Metered(client.writer, traffic), socket, stop)
                    .await
            }
        }
    }
}

impl KnownDestination {
    /// Copies between a client and the stream that `opening` gives.
    pub(super) async fn relay(
        &self,
        client: ClientHalves<'_>,
        opening: BoxFuture<'_, Result<&TargetStream, Failure>>,
        stop: &CancellationToken,
    ) -> Relayed {
        let halves = (Metered(client.reader, &self.traffic), Metered(client.writer, &self.traffic));
        Relay { route: &self.route, client: client.kind, stop }.run::<TargetStream>(halves, opening).await
    }

    /// Records what a finished stream has shown of its host. A name that doesn't resolve ends the session itself,
    /// whereas a port that refuses leaves it open.
    pub(super) fn record_whether_resolved(&self, stream: &TargetStream) {
        if let Some(end @ StreamEnd::Unanswered(_)) = stream.end()
            && let Err(failure) = self.route.check(&end)
        {
            self.unresolved.record(failure);
        } else if stream.status().has_had_output {
            self.unresolved.forget();
        }
    }
}
