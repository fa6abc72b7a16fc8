//! Whether a client whose input has ended is still there to read.
//!
//! The end of the input looks the same whether the client has only stopped sending or has left. Writing to it would
//! tell them apart, but would put bytes into its stream, so the system is asked instead.

use tokio::io::AsyncRead;

/// What the system knows of a client's reading side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Reading,
    Gone,
    Unknown,
}

/// The side of a connection from which a client's input is read.
pub trait ClientReader: AsyncRead + Unpin {
    /// Asks after the client. It never blocks. Over TCP, nothing is known of one that has not ended its input.
    fn presence(&self) -> Presence;
}

impl<R: ClientReader + ?Sized> ClientReader for &mut R {
    fn presence(&self) -> Presence {
        (**self).presence()
    }
}
