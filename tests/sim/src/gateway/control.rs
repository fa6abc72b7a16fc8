//! Things that a test can do to running sessions.

use std::sync::Arc;

use super::Session;
use crate::Ending;
use crate::message::{self, PAUSE_PUBLICATION};

/// Some sessions to act on. What concerns the link does nothing to a session that has none.
pub struct Control(Vec<Arc<Session>>);

impl Control {
    pub(crate) fn new(sessions: Vec<Arc<Session>>) -> Self {
        Self(sessions)
    }

    /// Closes the websocket with code 1000, as the gateway does about hourly.
    pub fn hourly_close(&self) {
        self.0.iter().filter_map(|session| session.take_link()).for_each(|link| link.close());
    }

    /// Resets the TCP connection, losing whatever was on its way.
    pub fn cut(&self) {
        self.0.iter().filter_map(|session| session.take_link()).for_each(|link| link.wire.reset());
    }

    /// Turns the link into a black hole, which the gateway itself notices only after
    /// [`notice_silence_after`](crate::Settings::notice_silence_after).
    pub fn silence(&self) {
        for session in &self.0 {
            if let Some(link) = session.link() {
                link.wire.silence(session.world.settings.lock().notice_silence_after);
            }
        }
    }

    /// Sends the client any bytes at all, as one binary frame.
    pub fn send_raw(&self, frame: &[u8]) {
        self.0.iter().filter_map(|session| session.link()).for_each(|link| link.send(frame.to_vec()));
    }

    /// Sends `pause_publication`, and pauses nothing.
    pub fn pause_publication(&self) {
        self.send_raw(&message::publication(PAUSE_PUBLICATION));
    }

    /// Pauses the agent without a word to the client. It sends no more output until a message reaches it.
    /// A separate stream that has output meanwhile is never read again.
    pub fn pause_agent(&self) {
        self.0.iter().for_each(|session| session.pause_agent());
    }

    /// Ends the session at once. A client that is not connected finds out when it tries to resume.
    pub fn end(&self, reason: &str) {
        self.0.iter().for_each(|session| session.end(Ending::Forced(reason.into())));
    }
}
