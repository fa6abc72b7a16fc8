//! Whether a client's input was coming in bulk when it ended.
//!
//! A reset drops whatever the client's kernel had yet to send, and doesn't say how much that was. Its kernel holds
//! input back only while ours is full, so none can be missing if little has come since ours was last empty.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::task::coop::has_budget_remaining;

use crate::base::os::{ClientReader, Presence};

/// The size of a burst after which the client may have more waiting in its kernel.
pub const BULK: usize = 32 * 1024;

/// A client's reader, which counts the bytes that come without a pause.
pub struct BurstReader<R> {
    reader: R,
    burst: usize,
}

impl<R: ClientReader> BurstReader<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, burst: 0 }
    }

    pub fn is_in_bulk(&self) -> bool {
        self.burst >= BULK
    }

    /// Whether a read that gave nothing shows that the client has paused.
    ///
    /// Such a read may only have been put off to let other tasks run. It may also have a reset waiting behind it,
    /// since tokio doesn't ask the system again after a short read.
    fn has_paused(&self) -> bool {
        has_budget_remaining() && self.presence() != Presence::Gone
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
        self.burst += space.filled().len() - before;
        if polled.is_pending() && self.is_in_bulk() && self.has_paused() {
            self.burst = 0;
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

    #[tokio::test]
    async fn a_read_that_is_put_off_for_other_tasks_is_no_pause() {
        while has_budget_remaining() {
            consume_budget().await;
        }
        assert!(is_in_bulk_after_an_empty_read(Presence::Reading));
    }
}
