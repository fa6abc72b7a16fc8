//! One connection to the destination, as the code that copies bytes sees it.

use std::sync::Arc;

use tokio::sync::Notify;

use super::shared::{Shared, State};
use crate::protocol::{Chunk, StreamEnd, StreamId, Streams};

/// Dropping this closes the connection, after any input that is still queued.
#[derive(Debug)]
pub struct Stream {
    shared: Arc<Shared>,
    id: StreamId,
    signal: Arc<Notify>,
}

impl Stream {
    pub(super) fn open(shared: &Arc<Shared>) -> Option<Self> {
        let mut state = shared.lock();
        let id = state.client.streams_mut().open()?;
        let signal = state.stream_signals.entry(id).or_default().clone();
        state.wake_driver();
        Some(Self { shared: shared.clone(), id, signal })
    }

    /// Queues `data`, and then waits until there is room for more.
    pub async fn write(&self, data: &[u8]) {
        self.queue(data);
        self.has_room().await;
    }

    /// Takes any amount, so the bound on memory holds only if the caller waits for [`Self::has_room`].
    pub fn queue(&self, data: &[u8]) {
        self.change(|streams| streams.write(self.id, data));
    }

    pub async fn has_room(&self) {
        self.until(|state| state.client.streams().has_room(self.id).then_some(())).await;
    }

    /// Marks the end of input.
    pub fn finish(&self) {
        self.change(|streams| streams.finish(self.id));
    }

    pub fn set_terminal_size(&self, columns: u16, rows: u16) {
        let mut state = self.shared.lock();
        state.client.set_terminal_size(columns, rows);
        state.wake_driver();
    }

    /// The next output, and after the last of it, how the stream ended.
    pub async fn read(&self) -> Result<Chunk, StreamEnd> {
        self.until(|state| {
            let streams = state.client.streams_mut();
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
        self.until(|state| state.client.streams().end_of(self.id).cloned()).await
    }

    fn change(&self, change: impl FnOnce(&mut Streams)) {
        let mut state = self.shared.lock();
        change(state.client.streams_mut());
        state.wake_driver();
    }

    async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let signalled = self.signal.notified();
            if let Some(outcome) = check(&mut self.shared.lock()) {
                return outcome;
            }
            signalled.await;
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
