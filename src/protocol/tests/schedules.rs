//! Seeded schedules of loss, duplicates, reordering, delay, cuts and silence, with old and new
//! agents, against one promise: each byte arrives once and in order. `Pair` checks the rate and the window along the way.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;

use super::pair::{LinkQuality, MessageFilter, Pair, ms};
use crate::base::testing::seeds;
use crate::protocol::message::{self, MessageKind};
use crate::protocol::{Framing, StreamEnd, StreamId};

/// The most input that a stream may hold: its limit, and one write beyond it.
const MAX_BUFFERED_INPUT: usize = 8 * 1024 + 4096;
/// The same while no other stream is sending, when it may hold a burst of messages.
const MAX_BUFFERED_ALONE: usize = 24 * 1024 + 4096;

#[test]
fn every_byte_arrives_once_and_in_order() {
    seeds::play_each(|seed| play(seed, Box::new(|_| false)));
}

#[test]
fn the_schedules_catch_a_sender_that_never_resends() {
    assert_caught(|| {
        let mut sent = HashSet::new();
        Box::new(move |message| message.kind == MessageKind::Input && !sent.insert(message.sequence))
    });
}

#[test]
fn the_schedules_catch_a_receiver_that_ignores_duplicates() {
    assert_caught(|| {
        let mut acknowledged = HashSet::new();
        Box::new(move |message| {
            message.kind == MessageKind::Acknowledge
                && !acknowledged.insert(message::acknowledged_sequence(&message.payload.bytes))
        })
    });
}

/// Checks that one of the first schedules fails when the messages that `fault` picks out are dropped.
fn assert_caught(fault: impl Fn() -> MessageFilter) {
    assert!((0..50).any(|seed| catch_unwind(AssertUnwindSafe(|| play(seed, fault()))).is_err()));
}

/// A stream that sends some data, and expects it back.
struct EchoedStream {
    id: StreamId,
    data: Vec<u8>,
    written: usize,
    echoed: usize,
    is_done: bool,
}

fn play(seed: u64, filter: MessageFilter) {
    let mut rng = Rng::with_seed(seed);
    let mut sometimes = |most: f64| if rng.bool() { rng.f64() * most } else { 0.0 };
    let quality = LinkQuality {
        round_trip: Duration::from_secs_f64(sometimes(0.3)),
        jitter: Duration::from_secs_f64(sometimes(0.05)),
        loss: sometimes(0.2),
        duplication: sometimes(0.2),
    };
    let framing = if rng.u8(..4) == 0 { Framing::Raw } else { Framing::Smux };
    let mut pair = Pair::new(framing, quality, rng.u8(..3) == 0, seed);
    pair.filter = filter;
    pair.agent.ignores_first_input = rng.bool();

    let mut faults: Vec<_> = (0..rng.u8(..5)).map(|_| pair.now + ms(rng.u64(..1500))).collect();
    let mut unopened = if framing == Framing::Raw { 1 } else { rng.usize(1..6) };
    // A few schedules run long enough to meet the rate limit.
    let most_bytes = if seed % 100 < 2 { 1_200_000 } else { 40_000 } / unopened;
    let mut echoed_streams: Vec<EchoedStream> = Vec::new();

    pair.run_until(|pair| {
        if let Some(due) = faults.iter().position(|&at| at <= pair.now) {
            faults.swap_remove(due);
            pair.resume_time = ms(rng.u64(..3000));
            if rng.bool() { pair.cut() } else { pair.is_silent = true }
        }
        if unopened > 0 && pair.session.agent().is_some() {
            unopened -= 1;
            let mut data = vec![0; rng.usize(most_bytes / 8..most_bytes)];
            rng.fill(&mut data);
            echoed_streams.push(EchoedStream {
                id: pair.open(),
                data,
                written: 0,
                echoed: 0,
                is_done: false,
            });
        }
        let mut may_take = MAX_BUFFERED_ALONE;
        for stream in &mut echoed_streams {
            let taken = stream.write(pair, &mut rng);
            assert!(taken <= may_take, "a stream took too much at once");
            if taken > 0 {
                may_take = MAX_BUFFERED_INPUT;
            }
            stream.read(pair);
        }

        let written: usize = echoed_streams.iter().map(|stream| stream.written).sum();
        let may_be_ahead = echoed_streams.len() * MAX_BUFFERED_INPUT + 4096 * 1024;
        assert!(written - pair.agent.bytes_received <= may_be_ahead, "input is piling up");
        unopened == 0 && echoed_streams.iter().all(|stream| stream.is_done)
    });
    pair.run_until(|pair| pair.session.is_settled() && pair.agent.unacknowledged() == 0);
    pair.agent.closed.sort_unstable();
    assert_eq!(pair.agent.closed, pair.agent.opened, "every stream is closed once");
}

impl EchoedStream {
    /// Writes until the stream has no room, and returns how many bytes it took.
    fn write(&mut self, pair: &mut Pair, rng: &mut Rng) -> usize {
        let streams = pair.session.as_mut();
        let before = self.written;
        while self.written < self.data.len() && streams.has_room(self.id) {
            let end = self.data.len().min(self.written + rng.usize(1..=4096));
            streams.write(self.id, &self.data[self.written..end]);
            self.written = end;
            if end == self.data.len() {
                streams.finish(self.id);
            }
        }
        self.written - before
    }

    fn read(&mut self, pair: &mut Pair) {
        let streams = pair.session.as_mut();
        while let Some(chunk) = streams.read(self.id).map(|chunk| chunk.bytes) {
            assert!(self.data[self.echoed..].starts_with(&chunk), "wrong bytes at {}", self.echoed);
            self.echoed += chunk.len();
        }
        if let Some(end) = streams.end_of(self.id) {
            assert!(matches!(end, StreamEnd::Lingered { .. }), "ended with {end:?}");
            assert_eq!(self.echoed, self.data.len(), "closed before the reply was complete");
            self.is_done = true;
            streams.release(self.id);
        }
    }
}
