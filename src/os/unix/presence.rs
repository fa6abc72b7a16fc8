//! Asking after a client that has ended its input. Only Linux says anything of one that closed a TCP socket in order.

use std::io;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::io::{AsyncWrite, Stdin};
use tokio::net::{tcp, unix};

use super::channel::Channel;
use crate::os::{ClientReader, Presence};

pub fn split_channel(channel: &mut Channel) -> (impl ClientReader, impl AsyncWrite + Unpin) {
    channel.split()
}

impl ClientReader for tcp::ReadHalf<'_> {
    fn presence(&self) -> Presence {
        // A connection that has been reset has no peer.
        match (self.peer_addr(), self.local_addr()) {
            #[cfg(target_os = "linux")]
            (Ok(client), Ok(ours)) => super::sock_diag::presence(client, ours).unwrap_or(Presence::Unknown),
            #[cfg(not(target_os = "linux"))]
            (Ok(_), Ok(_)) => Presence::Unknown,
            _ => Presence::Gone,
        }
    }
}

impl ClientReader for unix::ReadHalf<'_> {
    fn presence(&self) -> Presence {
        of_reader(self.as_ref())
    }
}

/// The client of stdin is whoever reads stdout.
impl ClientReader for Stdin {
    fn presence(&self) -> Presence {
        of_reader(io::stdout())
    }
}

/// The presence of whoever reads what is written to `output`. A file is always there.
fn of_reader(output: impl AsFd) -> Presence {
    let mut polled = [PollFd::new(output.as_fd(), PollFlags::POLLOUT)];
    let events = poll(&mut polled, PollTimeout::ZERO).ok().and(polled[0].revents());
    match events {
        Some(events) if events.intersects(PollFlags::POLLHUP | PollFlags::POLLERR) => Presence::Gone,
        _ => Presence::Reading,
    }
}
