//! One connection to a destination, as the relay sees it on any transport.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use crate::protocol::StreamEnd;

/// The time between looks at a stream that may have stalled.
const PROGRESS_CHECK: Duration = Duration::from_millis(500);

/// A connection to a destination, which accounts for the input that it is given.
///
/// Dropping it aborts the connection, and any queued input with it. To deliver that, end the input in one of the four
/// ways, and wait until it has [ended](Self::ended).
pub trait RemoteStream: Send + Sync {
    /// Whether the destination learns of a [half-close](Self::half_close). A session's agent can't pass one on.
    fn has_half_close(&self) -> bool;

    /// Queues `data`, or returns false if the stream is closed. It takes any amount, so the bound on memory holds only
    /// if the caller waits for [`Self::has_room`].
    fn queue(&self, data: &[u8]) -> bool;

    fn has_room(&self) -> impl Future<Output = ()> + Send;

    /// Ends the input of a client that may want the whole reply.
    fn half_close(&self);

    /// Ends the input of a client that has left. Output still comes, until the stream has lingered.
    fn finish(&self);

    /// Ends the input, and all interest in the output.
    fn close(&self);

    /// The same for a client whose input was cut short. The destination is given what there is, and then a reset.
    fn reset(&self);

    /// The next output. If that runs out before the stream has an [end](Self::end), the destination has half-closed.
    fn next_output(&self) -> impl Future<Output = Option<Bytes>> + Send;

    /// How the stream ended, if it has. There may still be output to read.
    fn end(&self) -> Option<StreamEnd>;

    fn ended(&self) -> impl Future<Output = StreamEnd> + Send;

    fn status(&self) -> StreamStatus;
}

/// How far a stream has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StreamStatus {
    /// A number that grows whenever the stream sends input or gets output.
    pub progress: u64,
    pub has_had_output: bool,
    /// Whether the destination has half-closed, and all of its output has been taken.
    pub is_output_over: bool,
    /// Whether it has input that is not yet known to have reached the far end's socket.
    pub is_delivering: bool,
    /// Whether it has been half-closed, and only the destination can end it well.
    pub is_awaiting_close: bool,
    /// Whether its link to AWS is down, so that output may be waiting at the far end.
    pub is_link_down: bool,
}

/// Returns once a stream has moved nothing for `time`, although `should_move` said all along that it should.
///
/// It counts its own checks and not the clock, so time in which this process was not running is left out.
pub async fn stalled_for(
    stream: &impl RemoteStream,
    time: Duration,
    should_move: impl Fn(StreamStatus) -> bool,
) {
    let mut before = stream.status();
    let mut waited = Duration::ZERO;
    while waited < time {
        sleep(PROGRESS_CHECK).await;
        let status = stream.status();
        if status.progress == before.progress && should_move(before) && should_move(status) {
            waited += PROGRESS_CHECK;
        } else {
            waited = Duration::ZERO;
        }
        before = status;
    }
}
