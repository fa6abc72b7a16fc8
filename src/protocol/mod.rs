//! The SSM data channel, with no sockets, clock or SDK.
//!
//! Everything here is handed bytes and the time, and is asked what to send, what happened and when to wake.
//! That is what lets the tests play hours of bad network in seconds. From the top down:
//!
//! - [`Client`] ties the rest together, and is all that a session's driver needs. [`EndpointClient`] is the same for an
//!   Instance Connect Endpoint.
//! - `streams` shares the channel among local connections, with `smux` framing, and decides how each ends.
//! - `channel` runs the `handshake` and any `cipher`, and makes delivery reliable with a `sender` and a
//!   `receiver`.
//! - `message` is the wire format.

mod activity;
mod channel;
mod cipher;
mod client;
mod end;
mod endpoint;
mod handshake;
mod liveness;
mod load;
mod mending;
mod message;
mod pacer;
mod read_pause;
mod receiver;
mod rtt;
mod sender;
mod smux;
mod stall;
mod streams;
#[cfg(test)]
mod tests;

pub use cipher::DataKey;
pub use client::{Client, Event, Options, Transmit};
pub use end::{End, FORBIDDEN_HOST, StreamEnd};
pub use endpoint::EndpointClient;
pub use handshake::{Agent, CLIENT_VERSION, Framing, KeyRequest, SessionType, opening_frame};
pub use message::MAX_MESSAGE;
pub use streams::{Chunk, Outlet, REPLY_TIME, StreamId, Streams};
