//! An open connection to a destination, through the target or straight from this machine.

use std::future::ready;
use std::sync::Arc;

use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::destinations::KnownDestination;
use super::direct;
use crate::base::os::ClientReader;
use crate::protocol::StreamEnd;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::local::relay::{Relay, Relayed};
use crate::tunnel::traffic::{Counted, Metered, Traffic};
use crate::tunnel::transport::session::Stream;
use crate::tunnel::transport::stream::RemoteStream;

/// An open connection to a destination, which counts in that destination's traffic until it is dropped.
pub struct Upstream {
    path: UpstreamPath,
    counted: Counted,
}

enum UpstreamPath {
    ThroughTarget(Stream, Arc<KnownDestination>),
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
    pub(super) fn through_target(stream: Stream, known: Arc<KnownDestination>) -> Self {
        let counted = known.traffic.count_connection();
        Self { path: UpstreamPath::ThroughTarget(stream, known), counted }
    }

    pub(super) fn direct(socket: TcpStream, traffic: &Arc<Traffic>) -> Self {
        Self { path: UpstreamPath::Direct(socket), counted: traffic.count_connection() }
    }

    /// Copies between the client and the destination. After `stop`, it delivers what the client has written.
    pub async fn relay(self, client: ClientHalves<'_>, stop: &CancellationToken) -> Relayed {
        let Counted(traffic) = &self.counted;
        let reader = Metered(client.reader, traffic);
        let writer = Metered(client.writer, traffic);
        match self.path {
            UpstreamPath::ThroughTarget(stream, known) => {
                let relay = Relay { route: &known.route, client: client.kind, stop };
                let relayed = relay.run::<Stream>((reader, writer), ready(Ok(&stream))).await;
                record_whether_resolved(&known, &stream);
                relayed
            }
            UpstreamPath::Direct(socket) => direct::relay(reader, writer, socket, stop).await,
        }
    }
}

/// Records what a finished stream has shown of its host. A name that doesn't resolve ends the session itself, whereas
/// a port that refuses leaves it open.
fn record_whether_resolved(known: &KnownDestination, stream: &Stream) {
    if let Some(end @ StreamEnd::Unanswered(_)) = stream.end()
        && let Err(failure) = known.route.check(&end)
    {
        known.unresolved.record(failure);
    } else if stream.status().has_had_output {
        known.unresolved.forget();
    }
}
