//! The ways in which a client can be wrong.

use std::fmt;

/// One breach of a rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Requests are signed, and correctly. An unknown or expired key is refused, but breaks no rule.
    Signature,
    /// A token is used once, at the URL that came with it.
    Token,
    /// The first frame is the JSON text that opens the channel, and no later frame is text.
    Opening,
    /// A message has the regular header, with the right digest, flags and creation time.
    Header,
    /// An acknowledgement has the right shape, and names a message that was sent.
    Acknowledgement,
    /// A payload has a known type and shape, and data is at most 1,024 bytes.
    Payload,
    /// At most 1,000 data messages a second.
    Rate,
    /// Every requested action is answered, and no data is sent until the handshake is complete.
    Handshake,
    /// A sequence number always carries the same payload.
    Sequence,
    /// Smux frames are well formed, and stream ids are odd, from 3, and used once.
    Smux,
    /// In an encrypted session, the data key has the right context, the challenge is met, and all input is encrypted.
    Encryption,
}

impl Rule {
    pub(crate) fn broken(self, detail: impl Into<String>) -> Violation {
        Violation { rule: self, detail: detail.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.detail)
    }
}
