//! A stream through a connector.

use bytes::Bytes;

use super::hub::StreamHandle;
use crate::protocol::StreamEnd;
use crate::protocol::connector::{StreamId, Streams};
use crate::tunnel::transport::stream::{RemoteStream, StreamStatus};

/// A handle to one connection that a connector makes.
pub struct ConnectorStream(pub(super) StreamHandle);

impl ConnectorStream {
    /// Waits until the connector has dialled, and returns how the stream ended if it has no connection.
    pub async fn dialled(&self) -> Result<(), StreamEnd> {
        self.0.until(|stream| stream.is_dialled).await;
        match self.end() {
            Some(end) if !self.0.look(|stream| stream.is_dialled) => Err(end),
            _ => Ok(()),
        }
    }

    fn change(&self, change: impl FnOnce(&mut Streams, StreamId)) {
        self.0.hub.change(|state| change(&mut state.multiplexer.streams, self.0.id));
    }
}

impl RemoteStream for ConnectorStream {
    fn has_half_close(&self) -> bool {
        true
    }

    fn queue(&self, data: &[u8]) -> bool {
        self.0.write(data)
    }

    async fn has_room(&self) {
        self.0.until(|stream| stream.room() > 0).await;
    }

    fn half_close(&self) {
        self.change(Streams::end);
    }

    /// Nobody is there for the output, and only a session's stream needs it to tell when to close.
    fn finish(&self) {
        self.close();
    }

    fn close(&self) {
        self.change(Streams::end);
        self.change(Streams::leave);
    }

    fn reset(&self) {
        self.change(Streams::leave);
    }

    async fn next_output(&self) -> Option<Bytes> {
        self.0.read().await
    }

    fn end(&self) -> Option<StreamEnd> {
        self.0.hub.look(|state| {
            let own_end = state.multiplexer.streams.get(self.0.id).end();
            own_end.or_else(|| state.end.clone().map(StreamEnd::Lost))
        })
    }

    async fn ended(&self) -> StreamEnd {
        self.0.until(|_| false).await;
        self.end().expect("only an end stops that wait")
    }

    fn status(&self) -> StreamStatus {
        self.0.hub.look(|state| {
            let stream = state.multiplexer.streams.get(self.0.id);
            let is_live = state.end.is_none();
            StreamStatus {
                progress: stream.progress,
                has_had_output: stream.has_had_data,
                is_output_over: stream.has_peer_ended && !stream.has_unread(),
                is_delivering: is_live && stream.is_delivering(),
                is_awaiting_close: is_live && stream.is_awaiting_close(),
                is_link_down: state.multiplexer.bond.is_cut_off(),
            }
        })
    }
}
