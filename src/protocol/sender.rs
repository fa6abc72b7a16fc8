//! Our direction of the channel: numbering, the window, pacing and resending.
//!
//! A message is sent again when one sent after it has been acknowledged and it is overdue itself, as in
//! TCP's RACK. When nothing is acknowledged at all, a timer resends just one message as a probe: silence
//! usually means a stalled destination, and whole windows of copies would only pile up in front of it.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::pacer::{self, Pacer};
use super::rtt::Rtt;

const MIN_WINDOW: usize = 32;
pub const MAX_WINDOW: usize = 1024;
/// How far we run ahead of the oldest unacknowledged message, since the agent must hold all of that.
const MAX_LEAD: u64 = 4096;

/// The gateway reorders messages, so being overtaken is not yet proof of loss.
const REORDER_MARGIN: Duration = Duration::from_millis(10);
const TIMEOUT_MARGIN: Duration = Duration::from_millis(50);
const EAGER_MARGIN: Duration = Duration::from_millis(2);
const MAX_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Sender {
    next_sequence: u64,
    unacknowledged: BTreeMap<u64, Sent>,
    /// Sequence numbers in the order of their latest transmission. The front is always unacknowledged.
    by_age: VecDeque<u64>,
    /// Counts every transmission, first or repeated.
    transmissions: u64,
    /// Transmissions below this were overtaken by one that is acknowledged.
    overtaken_below: u64,
    /// Transmissions below this went out on a link that has since been lost.
    stranded_below: u64,
    /// The latest probe, and how many there have been since the last acknowledgement.
    probes: Option<(Instant, u32)>,
    /// A message that the agent is likely to ignore.
    doubtful: Option<u64>,
    waiting_since: Instant,
    rtt: Rtt,
    pacer: Pacer,
}

#[derive(Debug)]
struct Sent {
    frame: Bytes,
    at: Instant,
    transmission: u64,
    repeated: bool,
}

enum Due {
    Lost(Instant),
    Probe(Instant),
}

impl Sender {
    pub fn new(now: Instant) -> Self {
        Self {
            next_sequence: 0,
            unacknowledged: BTreeMap::new(),
            by_age: VecDeque::new(),
            transmissions: 0,
            overtaken_below: 0,
            stranded_below: 0,
            probes: None,
            doubtful: None,
            waiting_since: now,
            rtt: Rtt::default(),
            pacer: Pacer::new(now),
        }
    }

    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    /// Every message below this number has been acknowledged.
    pub fn acknowledged_below(&self) -> u64 {
        self.unacknowledged.first_key_value().map_or(self.next_sequence, |(&sequence, _)| sequence)
    }

    pub fn is_acknowledged(&self, sequence: u64) -> bool {
        sequence < self.next_sequence && !self.unacknowledged.contains_key(&sequence)
    }

    /// Since when messages have been outstanding with none of them acknowledged.
    pub fn waiting_since(&self) -> Option<Instant> {
        (!self.unacknowledged.is_empty()).then_some(self.waiting_since)
    }

    pub fn window_is_open(&self) -> bool {
        let round_trip = self.rtt.unloaded().as_secs_f64() * f64::from(pacer::RATE);
        let window = (MIN_WINDOW + (round_trip * 1.25) as usize).min(MAX_WINDOW);
        self.unacknowledged.len() < window && self.next_sequence - self.acknowledged_below() < MAX_LEAD
    }

    pub fn pacer(&self) -> &Pacer {
        &self.pacer
    }

    /// Records that `frame`, numbered [`Self::next_sequence`], is going out.
    pub fn on_send(&mut self, now: Instant, frame: Bytes) {
        if self.unacknowledged.is_empty() {
            self.waiting_since = now;
        }
        self.transmit(now, self.next_sequence, frame, false);
        self.next_sequence += 1;
    }

    /// The agent often ignores what arrives just after its handshake, so don't wait long for the next
    /// message to be acknowledged.
    pub fn doubt_next_message(&mut self) {
        self.doubtful = Some(self.next_sequence);
    }

    pub fn on_acknowledgement(&mut self, now: Instant, sequence: u64) {
        let Some(sent) = self.unacknowledged.remove(&sequence) else { return };
        // After a resend there is no telling which copy was answered.
        if !sent.repeated {
            self.rtt.on_sample(now - sent.at);
        }
        if !sent.repeated || now - sent.at >= self.rtt.unloaded() / 2 {
            self.overtaken_below = self.overtaken_below.max(sent.transmission);
        }
        self.probes = None;
        self.waiting_since = now;
        self.drop_acknowledged_front();
    }

    pub fn on_new_link(&mut self, now: Instant) {
        self.stranded_below = self.transmissions;
        self.probes = None;
        self.waiting_since = now;
        self.rtt.on_new_link();
    }

    pub fn poll_resend(&mut self, now: Instant) -> Option<Bytes> {
        if !self.pacer.allows(now) {
            return None;
        }
        match self.due()? {
            Due::Lost(at) | Due::Probe(at) if now < at => return None,
            Due::Lost(_) => {}
            Due::Probe(_) => self.probes = Some((now, self.probes.map_or(1, |(_, count)| count + 1))),
        }
        let sequence = self.by_age.pop_front()?;
        let frame = self.unacknowledged[&sequence].frame.clone();
        self.transmit(now, sequence, frame.clone(), true);
        self.drop_acknowledged_front();
        Some(frame)
    }

    pub fn resend_deadline(&self) -> Option<Instant> {
        self.due().map(|(Due::Lost(at) | Due::Probe(at))| self.pacer.wake_for(at))
    }

    /// When and why the message that was sent longest ago should go again.
    fn due(&self) -> Option<Due> {
        let oldest = &self.unacknowledged[self.by_age.front()?];
        let Rtt { smoothed, variation, .. } = self.rtt;
        if oldest.transmission < self.stranded_below {
            return Some(Due::Lost(oldest.at));
        }
        let is_eager = self.doubtful.is_some_and(|sequence| self.unacknowledged.contains_key(&sequence));
        let usual_wait = smoothed + smoothed / 4;
        if oldest.transmission < self.overtaken_below {
            let margin = if is_eager { EAGER_MARGIN } else { REORDER_MARGIN };
            return Some(Due::Lost(oldest.at + usual_wait + margin));
        }
        let timeout =
            if is_eager { usual_wait + EAGER_MARGIN } else { smoothed + (variation * 4).max(TIMEOUT_MARGIN) };
        let (since, count) = self.probes.unwrap_or((oldest.at, 0));
        Some(Due::Probe(since + (timeout * (1 << count.min(10))).min(MAX_TIMEOUT)))
    }

    fn transmit(&mut self, now: Instant, sequence: u64, frame: Bytes, repeated: bool) {
        self.unacknowledged
            .insert(sequence, Sent { frame, at: now, transmission: self.transmissions, repeated });
        self.by_age.push_back(sequence);
        self.transmissions += 1;
        self.pacer.on_send(now);
    }

    fn drop_acknowledged_front(&mut self) {
        while self.by_age.pop_front_if(|sequence| !self.unacknowledged.contains_key(sequence)).is_some() {}
    }
}
