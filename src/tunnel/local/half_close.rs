//! What happens between the end of a client's input and the end of its connection.
//!
//! The agent can't pass a half-close on, so the destination never learns of one. A client that is still there waits
//! for the destination to close, and only for one that has left does a short silence end the connection.
//! A connector does pass it on, and only has to be told when the client has left.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::info;

use crate::base::os::{ClientReader, Presence};
use crate::protocol::REPLY_TIME;
use crate::tunnel::route::Route;
use crate::tunnel::traffic::Metered;
use crate::tunnel::transport::stream::RemoteStream;

/// The pauses between looks at the client. One that closes its socket may be seen between its two steps.
pub const FIRST_CHECK: Duration = Duration::from_millis(10);
pub const MAX_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const MENTION_AFTER: Duration = Duration::from_secs(3);

/// One connection's wait for the end of its reply.
#[derive(Default)]
pub struct ReplyWait {
    is_mentioned: AtomicBool,
}

impl ReplyWait {
    /// Ends the stream's input, and watches the client for as long as that matters. It is safe to cancel and repeat.
    pub async fn run(&self, stream: &impl RemoteStream, route: &Route, presence: impl Fn() -> Presence) {
        stream.half_close();
        let mut status = stream.status();
        let mut interval = FIRST_CHECK;
        let mut quiet_since = Instant::now();
        while status.is_awaiting_close {
            match presence() {
                Presence::Gone => stream.finish(),
                Presence::Reading if !stream.has_half_close() && quiet_since.elapsed() >= MENTION_AFTER => {
                    self.mention(route)
                }
                // A client that can't be seen has most likely closed, as nearly all do.
                Presence::Reading | Presence::Unknown => {}
            }
            sleep(interval).await;
            interval = (interval * 2).min(MAX_CHECK_INTERVAL);
            let before = std::mem::replace(&mut status, stream.status());
            if status.progress != before.progress || status.is_delivering {
                quiet_since = Instant::now();
            }
        }
    }

    fn mention(&self, route: &Route) {
        if !self.is_mentioned.swap(true, Ordering::Relaxed) {
            info!(
                "Waiting for {route} to reply or close, for up to {} s of silence. The input has ended, but a \
                 tunnel can't pass that on.",
                REPLY_TIME.as_secs()
            );
        }
    }
}

impl<R: ClientReader> ClientReader for Metered<'_, R> {
    fn presence(&self) -> Presence {
        self.0.presence()
    }
}

impl<R: ClientReader + ?Sized> ClientReader for Box<R> {
    fn presence(&self) -> Presence {
        (**self).presence()
    }
}
