//! A connection through the target, on whichever transport the user chose.

use bytes::Bytes;

use super::connector::ConnectorStream;
use super::session::Stream;
use super::stream::{RemoteStream, StreamStatus};
use crate::protocol::StreamEnd;

/// The stream that a dialer gives.
pub enum TargetStream {
    /// One of a session, or of an Instance Connect Endpoint.
    Session(Stream),
    Connector(ConnectorStream),
}

/// Evaluates one expression for either kind of stream.
macro_rules! either {
    ($target:expr, $stream:ident => $expression:expr) => {
        match $target {
            Self::Session($stream) => $expression,
            Self::Connector($stream) => $expression,
        }
    };
}

impl TargetStream {
    /// Waits until the destination has been dialled, and returns how the stream ended if it can't be. Only a connector
    /// tells, so any other stream passes at once.
    pub async fn dialled(&self) -> Result<(), StreamEnd> {
        match self {
            Self::Session(_) => Ok(()),
            Self::Connector(stream) => stream.dialled().await,
        }
    }

    /// The next output, and after the last of it, how the stream ended. It takes a half-close for a close.
    pub async fn read(&self) -> Result<Bytes, StreamEnd> {
        let output = self.next_output().await;
        output.ok_or_else(|| self.end().unwrap_or(StreamEnd::Closed { undelivered: 0 }))
    }
}

impl RemoteStream for TargetStream {
    fn has_half_close(&self) -> bool {
        either!(self, stream => stream.has_half_close())
    }

    fn queue(&self, data: &[u8]) -> bool {
        either!(self, stream => stream.queue(data))
    }

    async fn has_room(&self) {
        either!(self, stream => stream.has_room().await)
    }

    fn half_close(&self) {
        either!(self, stream => stream.half_close())
    }

    fn finish(&self) {
        either!(self, stream => stream.finish())
    }

    fn close(&self) {
        either!(self, stream => stream.close())
    }

    fn reset(&self) {
        either!(self, stream => stream.reset())
    }

    async fn next_output(&self) -> Option<Bytes> {
        either!(self, stream => stream.next_output().await)
    }

    fn end(&self) -> Option<StreamEnd> {
        either!(self, stream => stream.end())
    }

    async fn ended(&self) -> StreamEnd {
        either!(self, stream => stream.ended().await)
    }

    fn status(&self) -> StreamStatus {
        either!(self, stream => stream.status())
    }
}

impl From<Stream> for TargetStream {
    fn from(stream: Stream) -> Self {
        Self::Session(stream)
    }
}
