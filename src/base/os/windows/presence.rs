//! Asking after a client that has ended its input, of which Windows says nothing until it is written to.

use tokio::io::{AsyncWrite, ReadHalf};
use tokio::net::tcp;

use super::channel::Channel;
use crate::base::os::streams::Stdin;
use crate::base::os::{ClientReader, Presence};

pub fn split_channel(
    channel: &mut Channel,
) -> (impl ClientReader + Send + Sync, impl AsyncWrite + Send + Unpin) {
    tokio::io::split(channel)
}

impl ClientReader for tcp::ReadHalf<'_> {
    fn presence(&self) -> Presence {
        Presence::Unknown
    }
}

/// A named pipe has no half-close.
impl ClientReader for ReadHalf<&mut Channel> {
    fn presence(&self) -> Presence {
        Presence::Gone
    }
}

impl ClientReader for Stdin {
    fn presence(&self) -> Presence {
        Presence::Unknown
    }
}
