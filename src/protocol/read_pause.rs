//! How long the link may go unread in the middle of a transfer. Messages and their acknowledgements come one at a time,
//! and waking for each would be most of a transfer's cost.

use std::time::Duration;

use super::message::MAX_DATA;

/// What a message adds to its data at the least: its own header, and the websocket's.
const MESSAGE_OVERHEAD: usize = 120 + 4;
/// A little more than the agent takes over a message.
const MESSAGE_TIME: Duration = Duration::from_micros(1500);

/// A wait that ends once so many bytes have arrived, or after so long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReadPause {
    pub bytes: u16,
    pub time: Duration,
}

impl ReadPause {
    /// The pause when nothing says how much is to come. It delays the end of a transfer, so it is short.
    pub(super) const UNKNOWN_LENGTH: Self = Self { bytes: 32 * 1024, time: Duration::from_millis(8) };

    /// The pause in an upload that has its session to itself. It outlasts the wait for the next batch of messages, so
    /// that one wake-up serves both.
    pub(super) const LONE_UPLOAD: Self = Self { time: Duration::from_millis(25), ..Self::UNKNOWN_LENGTH };

    /// The pause until the end of an smux frame. Nothing can overtake the frame, so this delays nothing's last byte.
    pub(super) fn for_rest_of_frame(data_left: usize) -> Option<Self> {
        let data_left = data_left.min(Self::UNKNOWN_LENGTH.bytes.into());
        let messages = data_left.div_ceil(MAX_DATA);
        if messages <= 1 {
            return None;
        }
        let bytes = data_left + messages * MESSAGE_OVERHEAD;
        let time = MESSAGE_TIME * (messages as u32 + 1);
        Some(Self { bytes: bytes as u16, time })
    }
}
