//! What is known of each end of a connection that was dialled from this machine.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::tunnel::local::relay::READ_SIZE;

/// How much input a direct connection's buffers take although its server has closed.
const BUFFERED_ANYWAY: u64 = 256 << 10;
/// How soon after its last output a server must close, for that output to be its reason.
const ANSWER_TO_CLOSE: Duration = Duration::from_secs(1);

/// One end of the connection.
#[derive(Default)]
pub struct Peer {
    /// Whether a write to it has met a reset. The system reports that only once, so its input then seems to end well.
    was_reset: AtomicBool,
    /// How many bytes have been read from it.
    sent: AtomicU64,
    /// The last output that was written to it, unless it had left by then.
    last_output: Mutex<Option<Output>>,
}

/// The moment at which a peer was given some output.
#[derive(Clone, Copy)]
struct Output {
    at: Instant,
    /// How many bytes the peer had sent by then.
    sent: u64,
}

impl Peer {
    pub fn was_reset(&self) -> bool {
        self.was_reset.load(Ordering::Relaxed)
    }

    pub fn note_input(&self, len: usize) {
        self.sent.fetch_add(len as u64, Ordering::Relaxed);
    }

    pub fn note_output(&self) {
        *self.last_output.lock() =
            Some(Output { at: Instant::now(), sent: self.sent.load(Ordering::Relaxed) });
    }

    pub fn note_refusal(&self, error: &io::Error) {
        // A broken pipe follows a close, before which all of this peer's input had arrived.
        self.was_reset.fetch_or(error.kind() != ErrorKind::BrokenPipe, Ordering::Relaxed);
        *self.last_output.lock() = None;
    }

    /// Whether a client that closed in order had read its server's answer, such as a redirect that cuts an upload short.
    /// It then knows as much as it would without us. What a server said before some bulk began is no answer to that.
    pub fn has_read_an_answer(&self) -> bool {
        let Some(output @ Output { sent: 1.., .. }) = *self.last_output.lock() else { return false };
        let has_cut_bulk_short = output.sent >= READ_SIZE as u64 && output.at.elapsed() < ANSWER_TO_CLOSE;
        has_cut_bulk_short || self.sent.load(Ordering::Relaxed) - output.sent <= BUFFERED_ANYWAY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_output_that_explains_a_close_counts_as_its_answer() {
        for (case, sent_before, seconds_to_close, sent_after, expected) in [
            ("a redirect in the middle of an upload", 100_000, 0, 5_000_000, true),
            ("a redirect that follows a request's head", 200, 0, 100_000, true),
            ("a goodbye on a connection that was closed as idle", 100_000, 300, 50, true),
            ("a greeting", 0, 0, 50, false),
            ("a handshake, and then bulk", 600, 0, 5_000_000, false),
            ("an earlier reply, and then bulk", 100_000, 5, 5_000_000, false),
        ] {
            let client = Peer::default();
            client.note_input(sent_before);
            client.note_output();
            client.note_input(sent_after);
            tokio::time::sleep(Duration::from_secs(seconds_to_close)).await;
            assert_eq!(client.has_read_an_answer(), expected, "{case}");
            client.note_refusal(&ErrorKind::BrokenPipe.into());
            assert!(!client.has_read_an_answer(), "{case}, for a client that had left");
        }
    }
}
