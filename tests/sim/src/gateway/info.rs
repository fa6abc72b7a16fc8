//! A session, as a test sees it.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default)]
pub struct SessionInfo {
    pub id: String,
    pub target: String,
    pub document: String,
    pub parameters: BTreeMap<String, String>,
    pub reason: Option<String>,
    /// As given in the handshake.
    pub client_version: Option<String>,

    pub state: SessionState,
    /// Whether the gateway believes that it has a link to the client.
    pub connected: bool,
    /// Websockets that were opened with a good token.
    pub connections: u32,
    /// `ResumeSession` calls that were given a token.
    pub resumes: u32,
    /// Whether the in-band terminate flag reached the gateway, even after the end.
    pub terminate_flag: bool,
    /// Whether a `TerminateSession` call was allowed, even if it came after the end.
    pub terminate_call: bool,

    /// The agent's attempts to connect to the destination.
    pub dials: u32,
    pub open_streams: u32,
    pub smux_closes: u32,
    pub smux_noops: u32,
    pub pings: u32,

    pub from_client: Traffic,
    pub from_agent: Traffic,
    /// The most data messages that arrived from the client within one second, scheduling jitter included.
    pub peak_messages_per_second: usize,
    /// Messages that the agent has sent, and not yet seen acknowledged.
    pub unacknowledged: usize,
}

/// What one side has sent to the gateway, whether or not it was lost afterwards.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Numbered messages, each counted once.
    pub messages: u64,
    /// The data in them, smux headers included.
    pub bytes: u64,
    pub resends: u64,
    pub acks: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum SessionState {
    /// The client has yet to connect, or to complete the handshake.
    #[default]
    Starting,
    Running,
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// By the client, with the flag or the API.
    Terminated,
    /// The destination of a raw session closed, or a shell or command exited.
    Finished,
    IdleTimeout,
    /// The agent gave up, with this reason, which may be empty.
    Failed(String),
    /// By the test, with this reason, which may be empty.
    Forced(String),
}

impl SessionInfo {
    pub fn is_running(&self) -> bool {
        self.state == SessionState::Running
    }

    pub fn is_ended(&self) -> bool {
        matches!(self.state, SessionState::Ended(_))
    }
}

impl Ending {
    /// What `channel_closed` tells the client.
    pub(crate) fn output(&self) -> &str {
        match self {
            Self::Terminated | Self::Finished => "",
            Self::IdleTimeout => "Your session timed out due to inactivity and has been terminated.",
            Self::Failed(reason) | Self::Forced(reason) => reason,
        }
    }
}
