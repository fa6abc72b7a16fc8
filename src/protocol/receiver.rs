//! The agent's direction of the channel: acknowledging, and putting messages back in order.
//!
//! The agent resends only its oldest unacknowledged message, ten times a second, while new data keeps
//! coming at full rate. Every message or acknowledgement that we drop therefore costs a tenth of a second.
//! So nothing that arrives is discarded, and duplicates are acknowledged again.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::message::{Payload, Receipt};

/// The most memory that undelivered messages may take.
pub const MAX_BUFFERED: usize = 128 << 20;
/// The bytes charged for each message beside its payload, so that empty ones are bounded too.
const MESSAGE_OVERHEAD: usize = 96;

/// How many acknowledgements are repeated on a new link: over half a second's worth at the agent's pace.
const RECENT_RECEIPTS: usize = 512;
/// The most acknowledgements queued, which only a link that takes no writes reaches. The agent will ask again.
const MAX_UNSENT_RECEIPTS: usize = 16 * 1024;

/// The messages that have arrived and are yet to be delivered, and the acknowledgements that are owed.
#[derive(Debug, Default)]
pub struct Receiver {
    /// The lowest sequence number that has not arrived.
    expected: u64,
    in_order: VecDeque<Payload>,
    /// The messages that wait behind a gap.
    early: BTreeMap<u64, Payload>,
    /// The memory that both kinds take, in bytes.
    buffered: usize,
    /// The end of the messages that are known to exist because they, or a later one, came damaged.
    damaged_below: u64,
    unsent_receipts: VecDeque<Receipt>,
    recent_receipts: VecDeque<Receipt>,
}

/// The error when more than [`MAX_BUFFERED`] is waiting.
#[derive(Debug)]
pub struct Overflow;

impl Receiver {
    pub fn on_message(&mut self, receipt: Receipt, mut payload: Payload) -> Result<(), Overflow> {
        if self.unsent_receipts.len() < MAX_UNSENT_RECEIPTS {
            self.unsent_receipts.push_back(receipt);
        }
        if self.has(receipt.sequence) {
            return Ok(());
        }
        self.buffered += cost(&payload);
        if self.buffered > MAX_BUFFERED {
            return Err(Overflow);
        }
        if receipt.sequence == self.expected && self.in_order.is_empty() {
            self.push_in_order(payload);
        } else {
            // This one has to wait, and as a slice it would pin the whole buffer that it was read into.
            payload.bytes = Bytes::copy_from_slice(&payload.bytes);
            self.early.insert(receipt.sequence, payload);
        }
        while let Some(payload) = self.early.remove(&self.expected) {
            self.push_in_order(payload);
        }
        Ok(())
    }

    /// Notes a message that could not be read. One with no readable number is taken for the next.
    pub fn on_damaged(&mut self, sequence: Option<u64>) {
        let sequence = sequence.unwrap_or(self.expected);
        self.damaged_below = self.damaged_below.max(sequence.saturating_add(1));
    }

    /// Queues the last acknowledgements again, since they were probably lost with the old link.
    pub fn on_new_link(&mut self) {
        while let Some(receipt) = self.recent_receipts.pop_back() {
            self.unsent_receipts.push_front(receipt);
        }
    }

    pub fn poll_payload(&mut self) -> Option<Payload> {
        let payload = self.in_order.pop_front()?;
        self.buffered -= cost(&payload);
        Some(payload)
    }

    pub fn poll_receipt(&mut self) -> Option<Receipt> {
        let receipt = self.unsent_receipts.pop_front()?;
        if self.recent_receipts.len() == RECENT_RECEIPTS {
            self.recent_receipts.pop_front();
        }
        self.recent_receipts.push_back(receipt);
        Some(receipt)
    }

    pub fn has_undelivered(&self) -> bool {
        !self.in_order.is_empty()
    }

    /// Whether a message is known to be missing, because a later one has come.
    pub fn has_gap(&self) -> bool {
        !self.early.is_empty()
    }

    /// How many messages are known to be missing.
    pub fn missing(&self) -> u64 {
        let Some((&last, _)) = self.early.last_key_value() else { return 0 };
        let arrived_before_last = self.early.len() as u64 - 1;
        last - self.expected - arrived_before_last
    }

    pub fn has(&self, sequence: u64) -> bool {
        sequence < self.expected || self.early.contains_key(&sequence)
    }

    /// Whether every message that is known to exist has arrived whole.
    pub fn is_complete(&self) -> bool {
        !self.has_gap() && self.expected >= self.damaged_below
    }

    fn push_in_order(&mut self, payload: Payload) {
        self.in_order.push_back(payload);
        self.expected += 1;
    }
}

fn cost(payload: &Payload) -> usize {
    payload.bytes.len() + MESSAGE_OVERHEAD
}
