//! The ways in which a session, and a stream within it, can end.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum End {
    #[error("it was stopped from this side")]
    Stopped,
    /// The agent or the gateway closed the channel. `intact` means that no message was known to be missing.
    #[error("{}{}",
        reason.as_deref().unwrap_or("AWS closed it and gave no reason"),
        if *intact { "" } else { " (some of its data never arrived)" })]
    Closed { reason: Option<String>, intact: bool },
    #[error("it ended while the connection to AWS was down")]
    Expired,
    #[error("it could not be resumed: {0}")]
    NotResumed(String),
    /// For a reason on this side.
    #[error("{0}")]
    Failed(String),
    #[error("128 MiB of data piled up behind messages that the agent had yet to resend")]
    Overflow,
    #[error("the agent broke the protocol: {0}")]
    Violation(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StreamEnd {
    /// The destination closed the connection, and all that it sent has arrived.
    Closed {
        /// Input that was still queued, and will never be sent.
        unsent: usize,
    },
    /// Our input ended, and the stream then stayed quiet for the linger period.
    Lingered {
        /// Nothing came back after the last input, so a slow reply may have been cut off.
        awaiting_reply: bool,
    },
    /// The agent said that it could not connect.
    Refused,
    /// The channel was closed before a byte was returned or acknowledged. This is how a refusal looks
    /// without smux.
    Unanswered(Option<String>),
    Lost(End),
}
