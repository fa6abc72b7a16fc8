//! The ways in which a session, and a stream within it, can end.

use super::connector::DialError;
use super::stall::Stall;

/// Words of the reason with which the agent ends a session to a host on its deny list.
pub const FORBIDDEN_HOST: &str = "is forbidden";

/// Why a session ended.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum End {
    #[error("it was stopped from this side")]
    Stopped,
    /// The agent or the gateway closed the channel. `intact` means that nothing suggests missing output.
    #[error("{}{}",
        reason.as_deref().unwrap_or("AWS closed it and gave no reason"),
        if *intact { "" } else { " (some of its data may never have arrived)" })]
    Closed { reason: Option<String>, intact: bool },
    #[error("it ended while the connection to AWS was down")]
    Expired,
    #[error("it could not be resumed: {0}")]
    NotResumed(String),
    /// A failure on this side.
    #[error("{0}")]
    Failed(String),
    #[error("128 MiB of data piled up behind messages that the agent had yet to resend")]
    Overflow,
    #[error("it made no progress for a minute: {0}")]
    Stalled(Stall),
    #[error("the agent broke the protocol: {0}")]
    Violation(String),
}

/// Why a stream ended, and what is known of its input and output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StreamEnd {
    /// The destination closed the connection, and all that it sent has arrived.
    Closed {
        /// About how much input was still queued or unacknowledged, in bytes.
        undelivered: usize,
    },
    /// Our input ended and was delivered, and the destination was then quiet for the linger period.
    Lingered {
        /// Whether nothing came back after the last input, so a slow reply may have been cut off.
        awaiting_reply: bool,
    },
    /// Our input ended and was delivered, and the destination then neither spoke nor closed for
    /// [`REPLY_TIME`](super::REPLY_TIME). Nothing shows that its reply is whole.
    GaveUp,
    /// The client left, and its input was delivered.
    Delivered {
        /// Whether the destination never fell quiet, so its kernel may have dropped input that it had yet to read.
        still_talking: bool,
    },
    /// The destination reset the connection, which only a connector can tell from a close.
    Reset {
        /// About how much input it may not have read, in bytes.
        undelivered: usize,
    },
    /// Output arrived after the close that ends the linger period, so the rest of that reply is lost.
    Cut,
    /// The client sent nothing and stopped during an outage, so the destination was never dialled.
    NotDialled,
    /// The agent said that it could not connect.
    Refused,
    /// A connector said why it has no connection.
    DialFailed(DialError),
    /// The client left, and the agent was still dialling after [`Options::dial_time`](super::Options::dial_time).
    DialTimedOut,
    /// The channel was closed before a byte was returned or acknowledged. This is how a refusal looks without
    /// smux, and how a host that doesn't resolve looks with it.
    Unanswered(Option<String>),
    Lost(End),
}
