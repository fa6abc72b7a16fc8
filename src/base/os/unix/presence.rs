//! Asking after a client that has ended its input. Only Linux says anything of one that closed a TCP socket in order.

use std::io;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use socket2::{SockAddr, SockRef, Socket};
use tokio::io::AsyncWrite;
use tokio::net::{tcp, unix};

use super::channel::Channel;
#[cfg(target_os = "linux")]
use crate::base::os::netns;
use crate::base::os::streams::Stdin;
use crate::base::os::{ClientReader, Presence};

pub fn split_channel(
    channel: &mut Channel,
) -> (impl ClientReader + Send + Sync, impl AsyncWrite + Send + Unpin) {
    channel.split()
}

impl ClientReader for tcp::ReadHalf<'_> {
    fn presence(&self) -> Presence {
        of_tcp_peer(&SockRef::from(self.as_ref()))
    }
}

impl ClientReader for unix::ReadHalf<'_> {
    fn presence(&self) -> Presence {
        of_reader(self.as_ref())
    }
}

/// The client of stdin is whoever reads stdout.
impl ClientReader for Stdin {
    #[expect(clippy::disallowed_methods, reason = "it only asks who reads stdout")]
    fn presence(&self) -> Presence {
        let stdout = io::stdout();
        let socket = SockRef::from(&stdout);
        // As under inetd.
        let is_tcp = socket.local_addr().is_ok_and(|address| address.as_socket().is_some());
        if is_tcp { of_tcp_peer(&socket) } else { of_reader(&stdout) }
    }
}

fn of_tcp_peer(socket: &Socket) -> Presence {
    let ip = |address: io::Result<SockAddr>| address.ok()?.as_socket();
    // A connection that has been reset has no peer.
    match (ip(socket.peer_addr()), ip(socket.local_addr())) {
        #[cfg(target_os = "linux")]
        (Some(client), Some(server)) => netns::presence_of_neighbour(netns::Flow { client, server }),
        #[cfg(not(target_os = "linux"))]
        (Some(_), Some(_)) => Presence::Unknown,
        _ => Presence::Gone,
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
