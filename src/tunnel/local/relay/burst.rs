//! Whether a client's input was coming in bulk when it ended.
//!
//! A reset drops whatever the client's kernel had yet to send, and doesn't say how much that was. Its kernel holds input
//! back while ours is full, and also behind a short write that ours has yet to acknowledge, which it does as we read. So
//! none can be missing if the reset comes after a pause.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use tokio::task::coop::has_budget_remaining;
use tokio::time::Instant;

use crate::base::os::{ClientReader, Presence};

/// The size of a burst after which the client may have more waiting in its kernel.
pub const BULK: usize = 32 * 1024;

/// The size of a goodbye, such as TLS's. It has nothing behind it, and TCP drops one that crosses a close without a word.
pub const MAX_GOODBYE: usize = 256;
/// The pause that ends a transfer. After a shorter one, the very next write may have the rest of it behind it.
pub const LONG_PAUSE: Duration = Duration::from_millis(50);

/// A client's reader, which counts the bytes that come without a pause.
pub struct BurstReader<R> {
    reader: R,
    /// The bytes since any pause, and since a long one.
    burst: usize,
    transfer: usize,
    paused_at: Option<Instant>,
}

impl<R: ClientReader> BurstReader<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, burst: 0, transfer: 0, paused_at: None }
    }

    pub fn is_in_bulk(&self) -> bool {
        self.burst > MAX_GOODBYE && self.transfer >= BULK
    }

    /// How much longer the client must be silent for a long transfer to be over.
    pub fn rest_of_pause(&self) -> Duration {
        if self.transfer < BULK {
            return Duration::ZERO;
        }
        LONG_PAUSE.saturating_sub(self.paused_at.map_or(Duration::ZERO, |at| at.elapsed()))
    }

    fn count(&mut self, len: usize) {
        if self.paused_at.take().is_some_and(|at| at.elapsed() >= LONG_PAUSE) {
            self.transfer = 0;
        }
        self.burst += len;
        self.transfer += len;
    }

    /// Whether a read that gave nothing shows that the client has paused.
    ///
    /// Such a read may only have been put off to let other tasks run. It may also have a reset waiting behind it,
    /// since tokio doesn't ask the system again after a short read.
    fn has_paused(&self) -> bool {
        has_budget_remaining() && !(self.is_in_bulk() && self.presence() == Presence::Gone)
    }
}

impl<R: ClientReader> AsyncRead for BurstReader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        space: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = space.filled().len();
        let polled = Pin::new(&mut self.reader).poll_read(cx, space);
        if polled.is_ready() {
            self.count(space.filled().len() - before);
        } else if self.paused_at.is_none() && self.has_paused() {
            self.burst = 0;
            self.paused_at = Some(Instant::now());
        }
        polled
    }
}

impl<R: ClientReader> ClientReader for BurstReader<R> {
    fn presence(&self) -> Presence {
        self.reader.presence()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::AsyncReadExt;
    use tokio::task::coop::consume_budget;

    use super::*;

    /// A client that has sent one burst, and nothing since.
    struct Client {
        unread: usize,
        presence: Presence,
    }

    impl AsyncRead for Client {
        fn poll_read(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
            space: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            if self.unread == 0 {
                return Poll::Pending;
            }
            space.put_slice(&vec![0; std::mem::take(&mut self.unread)]);
            Poll::Ready(Ok(()))
        }
    }

    impl ClientReader for Client {
        fn presence(&self) -> Presence {
            self.presence
        }
    }

    fn is_in_bulk_after_an_empty_read(presence: Presence) -> bool {
        let mut reader = BurstReader::new(Client { unread: BULK, presence });
        let mut space = vec![0; BULK];
        assert!(reader.read(&mut space).now_or_never().is_some());
        assert!(reader.is_in_bulk());
        assert!(reader.read(&mut space).now_or_never().is_none());
        reader.is_in_bulk()
    }

    #[tokio::test]
    async fn only_a_client_that_is_still_there_can_pause() {
        assert!(!is_in_bulk_after_an_empty_read(Presence::Reading));
        assert!(!is_in_bulk_after_an_empty_read(Presence::Unknown));
        assert!(is_in_bulk_after_an_empty_read(Presence::Gone));
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_soon_after_a_burst_belongs_to_it_unless_it_is_a_goodbye() {
        for (pause_ms, len, expected) in [(1, 4096, true), (1, MAX_GOODBYE, false), (50, 4096, false)] {
            let mut reader = BurstReader::new(Client { unread: BULK, presence: Presence::Unknown });
            let mut space = vec![0; BULK];
            while reader.read(&mut space).now_or_never().is_some() {}
            tokio::time::sleep(Duration::from_millis(pause_ms)).await;
            reader.reader.unread = len;
            assert_eq!(reader.read(&mut space).await.unwrap(), len);
            assert_eq!(reader.is_in_bulk(), expected, "{len} bytes after {pause_ms} ms");
        }
    }

    #[tokio::test]
    async fn a_read_that_is_put_off_for_other_tasks_is_no_pause() {
        while has_budget_remaining() {
            consume_budget().await;
        }
        assert!(is_in_bulk_after_an_empty_read(Presence::Reading));
    }
}
