//! A stream of a session, or of an Instance Connect Endpoint.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Notify;

use super::shared::{Shared, SharedState};
use crate::protocol::{Chunk, StreamEnd, StreamId, Streams};
use crate::tunnel::transport::stream::{RemoteStream, StreamStatus};

type AnyProtocol = dyn AsMut<Streams> + Send;

/// A handle to one stream in a protocol's state. It is a port's connection, or a command's input and output.
pub struct Stream {
    shared: Arc<Shared<AnyProtocol>>,
    id: StreamId,
    signal: Arc<Notify>,
}

impl Stream {
    pub(super) fn open(shared: Arc<Shared<AnyProtocol>>) -> Option<Self> {
        let mut state = shared.lock();
        let id = state.protocol.as_mut().open()?;
        let signal = state.stream_signals.entry(id).or_default().clone();
        state.wake_driver();
        drop(state);
        Some(Self { shared, id, signal })
    }

    /// Queues `data`, and then waits until there is room for more.
    pub async fn write(&self, data: &[u8]) {
        self.queue(data);
        self.has_room().await;
    }

    /// Queues `data`, or returns false if the stream is closed. It takes any amount, so the bound on memory holds
    /// only if the caller waits for [`Self::has_room`].
    pub fn queue(&self, data: &[u8]) -> bool {
        self.change(|streams| streams.write(self.id, data))
    }

    pub async fn has_room(&self) {
        self.until(|state| state.protocol.as_mut().has_room(self.id).then_some(())).await;
    }

    /// The next output, and after the last of it, how the stream ended.
    pub async fn read(&self) -> Result<Chunk, StreamEnd> {
        self.until(|state| {
            let streams = state.protocol.as_mut();
            let was_backlogged = streams.is_backlogged();
            let Some(chunk) = streams.read(self.id) else { return streams.end_of(self.id).cloned().map(Err) };
            if was_backlogged {
                state.wake_driver();
            }
            Some(Ok(chunk))
        })
        .await
    }

    /// How the stream ended, without waiting for its output to be read.
    pub async fn ended(&self) -> StreamEnd {
        self.until(|state| state.protocol.as_mut().end_of(self.id).cloned()).await
    }

    fn change<T>(&self, change: impl FnOnce(&mut Streams) -> T) -> T {
        let mut state = self.shared.lock();
        state.wake_driver();
        change(state.protocol.as_mut())
    }

    async fn until<T>(&self, mut check: impl FnMut(&mut SharedState<AnyProtocol>) -> Option<T>) -> T {
        loop {
            let signalled = self.signal.notified();
            if let Some(outcome) = check(&mut self.shared.lock()) {
                return outcome;
            }
            signalled.await;
        }
    }
}

impl RemoteStream for Stream {
    fn has_half_close(&self) -> bool {
        false
    }

    fn queue(&self, data: &[u8]) -> bool {
        Self::queue(self, data)
    }

    async fn has_room(&self) {
        Self::has_room(self).await;
    }

    fn half_close(&self) {
        self.change(|streams| streams.half_close(self.id));
    }

    fn finish(&self) {
        self.change(|streams| streams.finish(self.id));
    }

    fn close(&self) {
        self.change(|streams| streams.close(self.id));
    }

    /// The agent can only close.
    fn reset(&self) {
        self.close();
    }

    async fn next_output(&self) -> Option<Bytes> {
        let chunk = self.read().await.ok()?;
        Some(chunk.bytes.into())
    }

    fn end(&self) -> Option<StreamEnd> {
        self.shared.lock().protocol.as_mut().end_of(self.id).cloned()
    }

    async fn ended(&self) -> StreamEnd {
        Self::ended(self).await
    }

    fn status(&self) -> StreamStatus {
        let mut state = self.shared.lock();
        let is_link_down = state.link_lost_at.is_some();
        let streams = state.protocol.as_mut();
        StreamStatus {
            progress: streams.progress(self.id),
            has_had_output: streams.has_had_output(self.id),
            is_output_over: false,
            is_delivering: streams.is_delivering(self.id),
            is_awaiting_close: streams.is_awaiting_close(self.id),
            is_link_down,
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.shared.lock().stream_signals.remove(&self.id);
        self.change(|streams| streams.release(self.id));
        self.shared.changed.notify_one();
    }
}
