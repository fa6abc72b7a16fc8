//! One ordered channel, made of any number of links.
//!
//! Each payload becomes a numbered chunk, and goes on the least busy link. A link loses nothing by itself, but one that
//! is late holds up every chunk behind its own. So those go again on another link, and the receiver drops the copies.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::frame::Frame;
use super::link::Link;
use super::piece::MAX_PIECE;
use super::window::cost;
use super::{Role, Violation};

/// How far the sender runs ahead of its oldest unacknowledged chunk, since the receiver must hold all of that.
const MAX_LEAD: usize = 4 << 20;

/// The wait, on top of twice the usual one, after which a link is late.
const LATE_MARGIN: Duration = Duration::from_millis(200);
/// The longest wait that is taken for a slow network. A longer one was an outage.
const LONGEST_USUAL_WAIT: Duration = Duration::from_secs(10);
/// The further wait after which a link that has brought nothing at all is lost.
const SILENCE_MARGIN: Duration = Duration::from_millis(300);
/// The time between a link's keep-alives, which is well inside AWS's shortest idle timeout.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);

/// A link's number within its bond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

/// The links, and the chunks that are on their way in each direction.
#[derive(Debug)]
pub struct Bond {
    role: Role,
    links: BTreeMap<LinkId, Link>,
    next_link: LinkId,
    unacknowledged: BTreeMap<u64, SentChunk>,
    next_sequence: u64,
    /// The cost of all the chunks that have been numbered.
    sent_cost: u64,
    /// The chunks that have arrived and are yet to be taken, with their cost.
    arrived: BTreeMap<u64, Bytes>,
    arrived_cost: usize,
    next_expected: u64,
    /// How long an acknowledgement takes. It rises at once and falls slowly, so that on a slow network no link is late.
    usual_wait: Duration,
    last_chunk_at: Option<Instant>,
}

#[derive(Debug)]
struct SentChunk {
    payload: Bytes,
    /// The cost of all the chunks before it.
    offset: u64,
    /// The link that was last given it.
    link: LinkId,
}

impl Bond {
    pub(super) fn new(role: Role) -> Self {
        Self {
            role,
            links: BTreeMap::new(),
            next_link: LinkId(0),
            unacknowledged: BTreeMap::new(),
            next_sequence: 0,
            sent_cost: 0,
            arrived: BTreeMap::new(),
            arrived_cost: 0,
            next_expected: 0,
            usual_wait: Duration::ZERO,
            last_chunk_at: None,
        }
    }

    /// Adds a link whose greeting is over.
    pub fn add_link(&mut self, now: Instant) -> LinkId {
        let id = self.next_link;
        self.next_link.0 += 1;
        self.links.insert(id, Link::new(now));
        id
    }

    /// Forgets a link. What it had in flight goes again on the others.
    pub fn remove_link(&mut self, id: LinkId) {
        self.links.remove(&id);
    }

    /// Notes what a link's session knows: its round trip, and whether it has lost its websocket.
    pub fn handle_session(&mut self, now: Instant, id: LinkId, round_trip: Duration, is_down: bool) {
        if let Some(link) = self.links.get_mut(&id) {
            link.set_round_trip(round_trip);
            link.set_down(now, is_down);
        }
    }

    /// Takes the bytes to write to a link, if there are any.
    pub fn poll_transmit(&mut self, now: Instant, id: LinkId) -> Option<Bytes> {
        self.links.get_mut(&id)?.poll_transmit(now)
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    /// How long no link has brought anything.
    pub fn silence(&self, now: Instant) -> Duration {
        self.links.values().map(|link| now - link.heard_at()).min().unwrap_or_default()
    }

    /// Whether a link went down or fell silent while it was in use, and has yet to catch up.
    pub fn is_lost(&self, id: LinkId) -> bool {
        self.links.get(&id).is_some_and(Link::is_lost)
    }

    pub fn is_working(&self, id: LinkId) -> bool {
        self.links.get(&id).is_some_and(Link::is_working)
    }

    /// Whether no link is working, so that data may be waiting at the other end.
    pub fn is_cut_off(&self) -> bool {
        !self.links.values().any(Link::is_working)
    }

    /// Whether it is cut off while something is waiting to get through.
    pub fn is_stuck(&self) -> bool {
        self.is_cut_off() && self.links.values().any(Link::is_lost)
    }

    /// A summary of the links, which changes whenever any of the four answers above may have.
    pub fn condition(&self) -> Vec<(bool, bool)> {
        self.links.values().map(|link| (link.is_down(), link.is_lost())).collect()
    }

    pub(super) fn links_with_output(&self) -> impl Iterator<Item = LinkId> {
        self.links.iter().filter(|(_, link)| link.has_output()).map(|(&id, _)| id)
    }

    pub(super) fn handle_bytes(&mut self, now: Instant, id: LinkId, bytes: &[u8]) -> Result<(), Violation> {
        let Some(link) = self.links.get_mut(&id) else { return Ok(()) };
        link.handle_bytes(now, bytes);
        while let Some(frame) = link.poll_frame()? {
            match frame {
                Frame::Chunk { sequence, payload } => {
                    self.last_chunk_at = Some(now);
                    if sequence >= self.next_expected && !self.arrived.contains_key(&sequence) {
                        self.arrived_cost += cost(payload.len());
                        self.arrived.insert(sequence, payload);
                    }
                }
                Frame::Probe => {}
                Frame::Acknowledgement { count, round_trip } => {
                    if self.role == Role::Connector {
                        link.set_round_trip(round_trip);
                    }
                    for frame in link.acknowledge(count)? {
                        let wait = (now - frame.sent_at).min(LONGEST_USUAL_WAIT);
                        self.usual_wait = wait.max((self.usual_wait * 7 + wait) / 8);
                        if let Some(sequence) = frame.sequence {
                            self.unacknowledged.remove(&sequence);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Takes the next payload, if it has arrived.
    pub(super) fn poll_payload(&mut self) -> Result<Option<Bytes>, Violation> {
        let Some(payload) = self.arrived.remove(&self.next_expected) else {
            // The sender stops only once it has reached its lead, so one chunk may go past that.
            if self.arrived_cost > MAX_LEAD + 2 * MAX_PIECE {
                return Err(Violation("it ran too far ahead of a missing chunk"));
            }
            return Ok(None);
        };
        self.next_expected += 1;
        self.arrived_cost -= cost(payload.len());
        Ok(Some(payload))
    }

    /// Fills the links: first with the chunks that others are holding up, and then with what `next_payload` gives.
    pub(super) fn send(&mut self, now: Instant, mut next_payload: impl FnMut() -> Option<Bytes>) {
        self.find_late_links(now);
        while let Some(id) = self.next_link() {
            let held_up = if self.is_healthy(id) { self.first_held_up() } else { None };
            let Some(sequence) = held_up.or_else(|| self.number(id, &mut next_payload)) else { return };
            let chunk = self.unacknowledged.get_mut(&sequence).expect("it is unacknowledged");
            chunk.link = id;
            let link = self.links.get_mut(&id).expect("it was just chosen");
            link.send_chunk(now, sequence, chunk.payload.clone());
            self.last_chunk_at = Some(now);
        }
    }

    /// Sends the probes that are due, and finds the links that are lost. Returns when there will be more to do.
    pub(super) fn run_timers(&mut self, now: Instant, has_streams: bool) -> Option<Instant> {
        let mut deadlines = Vec::new();
        for link in self.links.values_mut() {
            let patience = patience(link, self.usual_wait);
            if let Role::Tunnel { keepalive } = self.role {
                // A session that idles out ends every connection, so all links share in any traffic.
                let is_in_use =
                    (keepalive && has_streams) || self.last_chunk_at > Some(link.transmitted_at());
                deadlines.push(probe(link, now, is_in_use));
                deadlines.push(find_whether_lost(link, now, patience + SILENCE_MARGIN));
            }
            if link.is_healthy() {
                deadlines.push(link.waiting_since().map(|since| since + patience));
            }
        }
        deadlines.into_iter().flatten().min()
    }

    fn is_healthy(&self, id: LinkId) -> bool {
        self.links.get(&id).is_some_and(Link::is_healthy)
    }

    fn find_late_links(&mut self, now: Instant) {
        for link in self.links.values_mut() {
            if link.waiting_since().is_some_and(|since| now - since >= patience(link, self.usual_wait)) {
                link.mark_late();
            }
        }
    }

    /// The link for the next chunk, if any has room. One in doubt is used only when all are.
    fn next_link(&self) -> Option<LinkId> {
        let is_any_healthy = self.links.values().any(Link::is_healthy);
        let usable =
            self.links.iter().filter(|(_, link)| link.has_room() && link.is_healthy() == is_any_healthy);
        usable.min_by_key(|(_, link)| link.load()).map(|(&id, _)| id)
    }

    /// The first chunk that no healthy link is carrying.
    fn first_held_up(&self) -> Option<u64> {
        let held_up = self.unacknowledged.iter().find(|(_, chunk)| !self.is_healthy(chunk.link));
        held_up.map(|(&sequence, _)| sequence)
    }

    /// Makes a chunk of the next payload, if there is one and the lead allows it.
    fn number(&mut self, link: LinkId, next_payload: impl FnOnce() -> Option<Bytes>) -> Option<u64> {
        let oldest = self.unacknowledged.values().next().map_or(self.sent_cost, |chunk| chunk.offset);
        if self.sent_cost - oldest >= MAX_LEAD as u64 {
            return None;
        }
        let payload = next_payload()?;
        let sequence = self.next_sequence;
        let offset = self.sent_cost;
        self.next_sequence += 1;
        self.sent_cost += cost(payload.len()) as u64;
        self.unacknowledged.insert(sequence, SentChunk { payload, offset, link });
        Some(sequence)
    }
}

/// How long a link may take over an acknowledgement before it is late.
fn patience(link: &Link, usual_wait: Duration) -> Duration {
    usual_wait.max(link.round_trip()) * 2 + LATE_MARGIN
}

/// Probes a link that has nothing in flight: at once in a download, which could otherwise stop unseen, and now and then
/// while the tunnel `is_in_use`. Returns when the next probe is due.
fn probe(link: &mut Link, now: Instant, is_in_use: bool) -> Option<Instant> {
    if link.waiting_since().is_some() {
        return None;
    }
    let keepalive_at = if is_in_use { Some(link.transmitted_at() + KEEPALIVE_INTERVAL) } else { None };
    if link.has_news() || keepalive_at.is_some_and(|at| at <= now) {
        link.send_probe(now);
        return None;
    }
    keepalive_at
}

/// Marks a link as lost if it is waited for while it is down, or has been silent for `limit`. Returns when it may be.
fn find_whether_lost(link: &mut Link, now: Instant, limit: Duration) -> Option<Instant> {
    let lost_at = link.silent_since()? + limit;
    if link.is_lost() {
        return None;
    }
    if link.is_down() || lost_at <= now {
        link.mark_lost(now);
        return None;
    }
    Some(lost_at)
}
