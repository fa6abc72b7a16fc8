//! What a tunnel and a connector say to each other. Both ends run this same code.
//!
//! Each session carries one *link*, which is a connection to the connector's port. From the top down:
//!
//! - [`Multiplexer`] ties the rest together, and is all that a driver needs.
//! - `streams` has the connections, each with the `window` that bounds it. Their data travels in `piece`s.
//! - `bond` makes one ordered channel of all the `link`s, and sends again what a late one is holding up.
//! - `greeting` opens a link, and `frame` and `message` are the wire format after that.

mod bond;
mod frame;
mod greeting;
mod link;
mod message;
mod piece;
mod streams;
#[cfg(test)]
mod tests;
mod window;

use std::time::Instant;

use bytes::{Bytes, TryGetError};

pub use bond::{Bond, LinkId};
pub use greeting::{Admission, BadGreeting, Hello, Secret, VERSION, preface};
use message::Message;
pub use message::{DialError, DialFailure, Outcome};
pub use piece::MAX_PLAIN;
pub use streams::{MAX_STREAMS, Request, StreamId, StreamState, Streams};

/// One end of a tunnel through a connector: its streams, and the links that carry them.
///
/// After any change, a driver calls [`Self::advance`], and serves whatever [`Self::drain_changed`] names.
pub struct Multiplexer {
    pub bond: Bond,
    pub streams: Streams,
}

/// Which end this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It opens the links and the streams. With `keepalive`, an open stream keeps the sessions from their idle timeout.
    Tunnel {
        keepalive: bool,
    },
    Connector,
}

/// Something that has changed for whoever serves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// A link has bytes to send.
    Link(LinkId),
    /// A stream has gained data or room, or has moved on towards its end.
    Stream(StreamId),
    /// A stream has been asked for, or has made room for another.
    Streams,
}

/// What the other end did that the protocol doesn't allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(&'static str);

impl Multiplexer {
    pub fn new(role: Role) -> Self {
        Self { bond: Bond::new(role), streams: Streams::new(role) }
    }

    /// Takes bytes that have come on a link, cut anywhere.
    pub fn handle_bytes(&mut self, now: Instant, link: LinkId, bytes: &[u8]) -> Result<(), Violation> {
        self.bond.handle_bytes(now, link, bytes)?;
        while let Some(payload) = self.bond.poll_payload()? {
            let (id, message) = Message::decode(payload)?;
            self.streams.handle_message(id, message)?;
        }
        Ok(())
    }

    /// Runs the timers, and gives the links as much as they have room for. Returns when to call it again.
    pub fn advance(&mut self, now: Instant) -> Option<Instant> {
        let next_payload = || -> Option<Bytes> {
            let (id, message) = self.streams.poll_message()?;
            Some(message.encode(id))
        };
        self.bond.send(now, next_payload);
        self.bond.run_timers(now, self.streams.is_in_use())
    }

    pub fn drain_changed(&mut self) -> impl Iterator<Item = Subject> {
        self.bond.links_with_output().map(Subject::Link).chain(self.streams.drain_changed())
    }
}

impl From<TryGetError> for Violation {
    fn from(_: TryGetError) -> Self {
        Self("it sent a frame that is too short")
    }
}
