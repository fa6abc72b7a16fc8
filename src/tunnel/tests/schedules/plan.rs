//! A schedule as plain data: the agent, the network, the clients and their destinations, and what goes wrong when.

use std::time::Duration;

use fastrand::Rng;

use crate::tunnel::Sessions;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::tests::rig::{AgentVersion, Impairment, random_bytes};

pub const LINGER: Duration = Duration::from_secs(2);
/// What a talkative destination says after each read.
pub const CHATTER: &[u8] = b"progress\n";

#[derive(Debug, Clone)]
pub struct Schedule {
    pub client: ClientKind,
    /// Whether `stdio` uses the document for one raw stream.
    pub is_ssh: bool,
    pub agent: AgentVersion,
    pub sessions: Sessions,
    /// Whether the sessions lead to a connector.
    pub has_connector: bool,
    /// Whether `--linger` ends each reply. Otherwise the destination closes once it has replied.
    pub lingers: bool,
    pub round_trip: Duration,
    pub impairment: Impairment,
    pub exchanges: Vec<PlannedExchange>,
    pub mishaps: Vec<(Duration, Mishap)>,
    /// When the first signal comes, unless it waits until every connection has ended.
    pub stop_at: Option<Duration>,
    /// How long after it a second one comes.
    pub second_signal_after: Option<Duration>,
}

/// One connection: a request, and perhaps a reply.
#[derive(Debug, Clone, Copy)]
pub struct PlannedExchange {
    /// Its index, which is also the first byte of its request.
    pub index: u8,
    pub starts_at: Duration,
    pub request_len: usize,
    pub reply_len: usize,
    pub manner: Manner,
    /// Whether the system can't say if the client is still there.
    pub is_hidden: bool,
    /// The destination's pause after each read, and before its reply.
    pub read_pause: Duration,
    pub reply_delay: Duration,
    pub is_talkative: bool,
    pub is_compressible: bool,
}

/// What a client does once it has written its request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Manner {
    /// It closes its socket, and wants no reply.
    Leaves,
    /// It ends its input, and reads to the end.
    HalfCloses,
    /// It reads until it has the whole reply, and then closes.
    Converses,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    Cut,
    HourlyClose,
    SilentLink,
    AgentAway(Duration),
    /// A cut, after which AWS can't be reached for a while.
    Outage(Duration),
    Wake,
    EndSessions,
    /// A cut or a silence of the first link alone.
    CutOne,
    SilenceOne,
}

impl Schedule {
    pub fn draw(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let client = pick(rng, [ClientKind::Tcp, ClientKind::Tcp, ClientKind::Pipe, ClientKind::Stdio]);
        let is_ssh = client == ClientKind::Stdio && rng.bool();
        let agent = pick(
            rng,
            [
                AgentVersion::Current,
                AgentVersion::Current,
                AgentVersion::WithSmuxKeepalive,
                AgentVersion::WithoutSmux,
            ],
        );
        // An agent that can't multiplex tells of a destination's close only in an SSH session.
        let lingers = rng.bool() || (agent == AgentVersion::WithoutSmux && !is_ssh);
        let count = if client == ClientKind::Stdio { 1 } else { rng.u8(1..5) };
        let exchanges = (0..count).map(|index| PlannedExchange::draw(rng, index, client, lingers)).collect();
        let loss = pick(rng, [0.0, 0.0, 0.02]);
        Self {
            client,
            is_ssh,
            agent,
            sessions: pick(rng, [Sessions::AsNeeded, Sessions::Exactly(1), Sessions::Exactly(2)]),
            has_connector: false,
            lingers,
            round_trip: Duration::from_millis(pick(rng, [2, 20, 100, 300])),
            impairment: Impairment {
                loss,
                duplication: loss,
                jitter: Duration::from_millis(pick(rng, [0, 0, 5])),
            },
            exchanges,
            mishaps: (0..rng.u8(..3)).map(|_| (moment(rng), Mishap::draw(rng))).collect(),
            stop_at: if rng.u8(..3) == 0 { Some(moment(rng)) } else { None },
            second_signal_after: if rng.u8(..8) == 0 { Some(moment(rng)) } else { None },
        }
    }

    /// The same schedule through a connector, with more sessions, more data and more that goes wrong.
    pub fn draw_with_connector(seed: u64) -> Self {
        let mut schedule = Self::draw(seed);
        let rng = &mut Rng::with_seed(!seed);
        schedule.has_connector = true;
        schedule.lingers = false;
        schedule.sessions = Sessions::Exactly(rng.usize(1..5));
        for exchange in &mut schedule.exchanges {
            exchange.is_compressible = rng.bool();
            if exchange.manner != Manner::Leaves && rng.u8(..10) == 0 {
                exchange.reply_len = rng.usize(1..1_000_000);
            }
        }
        for _ in 0..rng.u8(..3) {
            schedule.mishaps.push((moment(rng), pick(rng, [Mishap::CutOne, Mishap::SilenceOne])));
        }
        schedule
    }

    /// Whether a session may end from the far side. An old agent ends one that has been silent for half a minute.
    pub fn ends_sessions(&self) -> bool {
        self.mishaps.iter().any(|(_, mishap)| match mishap {
            Mishap::EndSessions => true,
            Mishap::SilentLink | Mishap::SilenceOne => self.agent == AgentVersion::WithSmuxKeepalive,
            _ => false,
        })
    }
}

impl PlannedExchange {
    fn draw(rng: &mut Rng, index: u8, client: ClientKind, lingers: bool) -> Self {
        let manner = pick(rng, [Manner::Leaves, Manner::HalfCloses, Manner::Converses]);
        let read_pause = Duration::from_millis(pick(rng, [0, 0, 30]));
        // A reply that a client has chosen to linger for must begin in time.
        let must_be_prompt = lingers && manner == Manner::HalfCloses;
        Self {
            index,
            starts_at: if index == 0 { Duration::ZERO } else { moment(rng) },
            request_len: size(rng),
            reply_len: if manner == Manner::Leaves { 0 } else { size(rng) },
            manner,
            is_hidden: client == ClientKind::Tcp && rng.u8(..8) == 0,
            read_pause,
            reply_delay: Duration::from_millis(if must_be_prompt {
                pick(rng, [0, 500])
            } else {
                pick(rng, [0, 0, 500, 4000])
            }),
            is_talkative: rng.u8(..3) == 0 || (must_be_prompt && !read_pause.is_zero()),
            is_compressible: false,
        }
    }

    pub fn request(&self) -> Vec<u8> {
        let mut request = self.bytes(self.request_len as u64, self.request_len);
        request[0] = self.index;
        request
    }

    /// The reply. Its first byte tells it from chatter.
    pub fn reply(&self) -> Vec<u8> {
        let mut reply = self.bytes(self.index.into(), self.reply_len);
        if let Some(first) = reply.first_mut() {
            *first = 0;
        }
        reply
    }

    fn bytes(&self, seed: u64, len: usize) -> Vec<u8> {
        let mut bytes = random_bytes(seed, len);
        if self.is_compressible {
            bytes.iter_mut().for_each(|byte| *byte &= 3);
        }
        bytes
    }
}

impl Mishap {
    fn draw(rng: &mut Rng) -> Self {
        let time = Duration::from_millis(rng.u64(100..8000));
        pick(
            rng,
            [
                Self::Cut,
                Self::Cut,
                Self::HourlyClose,
                Self::SilentLink,
                Self::AgentAway(time),
                Self::Outage(time),
                Self::Wake,
                Self::EndSessions,
            ],
        )
    }
}

fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}

/// A time within the first seconds, and more often early.
fn moment(rng: &mut Rng) -> Duration {
    Duration::from_millis(rng.u64(..4000) >> rng.u8(..6))
}

/// A size that is usually a message or a few, and now and then more than a kernel keeps through a reset.
fn size(rng: &mut Rng) -> usize {
    let limit = match rng.u8(..100) {
        0 => 400_000,
        1..8 => 70_000,
        8..40 => 8000,
        _ => 400,
    };
    rng.usize(1..limit)
}
