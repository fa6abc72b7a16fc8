//! Both ends of the protocol over links that delay, stall and break, and one end against a peer that breaks the rules.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use fastrand::Rng;

use super::frame::Frame;
use super::message::Message;
use super::piece::{Codec, MAX_PIECE, Piece, Unsent};
use super::*;
use crate::base::clock;
use crate::base::testing::seeds;

const TUNNEL: usize = 0;
const CONNECTOR: usize = 1;

/// A tunnel, a connector, and the links between them.
struct Pair {
    ends: [Multiplexer; 2],
    wires: Vec<Wire>,
    now: Instant,
}

/// One link, with the bytes that are on their way to each end.
struct Wire {
    id: LinkId,
    to: [VecDeque<u8>; 2],
    stalled_until: Instant,
}

/// One direction of one stream.
struct Transfer {
    id: StreamId,
    sender: usize,
    data: Vec<u8>,
    written: usize,
    received: Vec<u8>,
}

impl Pair {
    fn new(links: usize) -> Self {
        let ends = [Role::Tunnel { keepalive: true }, Role::Connector].map(Multiplexer::new);
        let mut pair = Self { ends, wires: Vec::new(), now: clock::now() };
        (0..links).for_each(|_| pair.add_link());
        pair
    }

    fn add_link(&mut self) {
        let [id, _] = self.ends.each_mut().map(|end| end.bond.add_link(self.now));
        self.wires.push(Wire { id, to: Default::default(), stalled_until: self.now });
    }

    /// Lets a moment pass, in which each link carries some of its bytes.
    fn step(&mut self, rng: &mut Rng) {
        self.now += Duration::from_millis(rng.u64(1..30));
        for (side, end) in self.ends.iter_mut().enumerate() {
            end.advance(self.now);
            end.drain_changed().for_each(drop);
            for wire in &mut self.wires {
                wire.to[1 - side].extend(&end.bond.poll_transmit(self.now, wire.id).unwrap_or_default()[..]);
                if wire.stalled_until <= self.now {
                    let len = rng.usize(..40_000).min(wire.to[side].len());
                    end.handle_bytes(self.now, wire.id, &wire.to[side].make_contiguous()[..len]).unwrap();
                    wire.to[side].drain(..len);
                }
            }
        }
    }

    /// Stalls a link, or replaces it and loses what was on it.
    fn interfere(&mut self, rng: &mut Rng) {
        let index = rng.usize(..self.wires.len());
        if rng.bool() {
            self.wires[index].stalled_until = self.now + Duration::from_millis(rng.u64(..5000));
            return;
        }
        let lost = self.wires.remove(index);
        self.ends.iter_mut().for_each(|end| end.bond.remove_link(lost.id));
        self.add_link();
    }
}

impl Transfer {
    /// Writes and reads some, and returns whether all has arrived with its end.
    fn step(&mut self, pair: &mut Pair, rng: &mut Rng) -> bool {
        let sender = &mut pair.ends[self.sender].streams;
        let len = rng.usize(..=sender.get(self.id).room()).min(self.data.len() - self.written);
        assert!(len == 0 || sender.write(self.id, &self.data[self.written..][..len]));
        self.written += len;
        if self.written == self.data.len() {
            sender.end(self.id);
        }
        let receiver = &mut pair.ends[1 - self.sender].streams;
        for _ in 0..rng.usize(..4) {
            self.received.extend_from_slice(&receiver.read(self.id).unwrap().unwrap_or_default());
        }
        receiver.get(self.id).has_peer_ended && !receiver.get(self.id).has_unread()
    }
}

/// Runs of bytes that shrink, and of bytes that don't.
fn mixed_bytes(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..rng.u8(..4) {
        let start = bytes.len();
        bytes.resize(start + (rng.usize(..150_000) >> rng.u8(..8)), rng.u8(..));
        if rng.bool() {
            rng.fill(&mut bytes[start..]);
        }
    }
    bytes
}

#[test]
fn every_byte_arrives_once_and_in_order_whatever_befalls_the_links() {
    seeds::play_each(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut pair = Pair::new(rng.usize(1..9));
        let ids: Vec<_> =
            (0..rng.u8(1..4)).map(|_| pair.ends[TUNNEL].streams.open("db", 1).unwrap()).collect();
        for &id in &ids {
            let request = loop {
                match pair.ends[CONNECTOR].streams.poll_request() {
                    Some(request) => break request,
                    None => pair.step(rng),
                }
            };
            assert_eq!(request, Request { id, host: "db".into(), port: 1 });
        }
        let mut transfers = Vec::new();
        for (&id, sender) in ids.iter().flat_map(|id| [(id, TUNNEL), (id, CONNECTOR)]) {
            transfers.push(Transfer { id, sender, data: mixed_bytes(rng), written: 0, received: Vec::new() });
        }
        let deadline = pair.now + Duration::from_secs(600);
        while transfers.iter_mut().map(|it| it.step(&mut pair, rng)).filter(|&is_done| !is_done).count() > 0 {
            assert!(pair.now < deadline, "seed {seed} is stuck");
            if rng.u8(..10) == 0 {
                pair.interfere(rng);
            }
            pair.step(rng);
        }
        assert!(transfers.iter().all(|it| it.received == it.data), "seed {seed}");
    });
}

#[test]
fn a_stream_makes_room_for_another_once_both_ends_have_released_it() {
    let rng = &mut Rng::with_seed(0);
    let mut pair = Pair::new(1);
    let ids: Vec<_> = std::iter::from_fn(|| pair.ends[TUNNEL].streams.open("db", 1)).collect();
    assert_eq!(ids.len(), MAX_STREAMS);
    for side in [TUNNEL, CONNECTOR] {
        assert_eq!(pair.ends[TUNNEL].streams.open("db", 1), None);
        pair.ends[side].streams.release(ids[0]);
        (0..100).for_each(|_| pair.step(rng));
    }
    assert!(pair.ends[TUNNEL].streams.open("db", 1).is_some());
    (0..100).for_each(|_| pair.step(rng));
}

#[test]
fn a_piece_is_the_same_whatever_was_compressed_before_it() {
    let secret = "password=hunter2;".repeat(100);
    let piece_of = |codec: &mut Codec| {
        let mut unsent = Unsent::default();
        unsent.push(secret.as_bytes());
        unsent.take_piece(codec)
    };
    let codec = &mut Codec::default();
    let first = piece_of(codec);
    assert!(first.is_compressed);
    assert_eq!(piece_of(codec), first);
}

/// A connector, and a tunnel that sends it anything.
struct Victim {
    connector: Multiplexer,
    link: LinkId,
    sequence: u64,
}

impl Victim {
    /// Makes one whose stream 0 is open.
    fn new() -> Self {
        let mut connector = Multiplexer::new(Role::Connector);
        let link = connector.bond.add_link(clock::now());
        let mut victim = Self { connector, link, sequence: 0 };
        victim.message(0, open()).unwrap();
        victim
    }

    fn message(&mut self, id: u64, message: Message) -> Result<(), Violation> {
        self.sequence += 1;
        self.frame(Frame::Chunk { sequence: self.sequence - 1, payload: message.encode(StreamId(id)) })
    }

    fn frame(&mut self, frame: Frame) -> Result<(), Violation> {
        let mut bytes = BytesMut::new();
        frame.encode(&mut bytes);
        self.bytes(&bytes)
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), Violation> {
        self.connector.handle_bytes(clock::now(), self.link, bytes)
    }
}

fn open() -> Message {
    Message::Open { host: "db".into(), port: 1 }
}

fn data(len: usize) -> Message {
    Message::Data(Piece { bytes: vec![0; len].into(), is_compressed: false })
}

#[test]
fn a_tunnel_that_breaks_a_rule_is_caught_before_it_has_taken_much_memory() {
    type Attack = fn(&mut Victim) -> Result<(), Violation>;
    let attacks: [(Attack, &str); 11] = [
        (|it| it.bytes(&[0xff, 0xff]), "too long"),
        (|it| it.bytes(&[0, 0]), "too short"),
        (|it| it.frame(Frame::Acknowledgement { count: 1, round_trip: Duration::ZERO }), "never sent"),
        (|it| it.message(0, open()), "twice"),
        (|it| (1..=MAX_STREAMS as u64).try_for_each(|id| it.message(id, open())), "too many"),
        (|it| it.message(1, data(1)), "not open"),
        (|it| it.message(0, Message::Read(1)), "more than was sent"),
        (|it| it.message(0, Message::End).and_then(|()| it.message(0, data(1))), "out of turn"),
        (|it| (0..600).try_for_each(|_| it.message(0, data(MAX_PIECE))), "more than there was room for"),
        (|it| (0..140_000).try_for_each(|_| it.message(0, data(0))), "more than there was room for"),
        (
            |it| {
                (2..300).try_for_each(|sequence| {
                    it.frame(Frame::Chunk { sequence, payload: vec![0; MAX_PIECE].into() })
                })
            },
            "too far ahead",
        ),
    ];
    for (attack, why) in attacks {
        let violation = attack(&mut Victim::new()).unwrap_err().to_string();
        assert!(violation.contains(why), "{violation:?} is not {why:?}");
    }
}

#[test]
fn a_piece_that_stands_for_too_much_or_for_nothing_is_never_skipped() {
    let bomb = zstd::bulk::compress(&vec![0; MAX_PLAIN + 1], 3).unwrap();
    for bytes in [bomb.into(), Bytes::from_static(b"not zstd")] {
        let mut victim = Victim::new();
        victim.message(0, Message::Data(Piece { bytes, is_compressed: true })).unwrap();
        victim.message(0, data(1)).unwrap();
        victim.message(0, Message::Release(Outcome::Closed)).unwrap();
        let streams = &mut victim.connector.streams;
        assert!(streams.read(StreamId(0)).is_err() && streams.read(StreamId(0)).is_err());
        assert_eq!(streams.get(StreamId(0)).end(), None);
    }
}

/// Another release must be able to read these, or else have another version.
#[test]
fn the_wire_format_of_this_version() {
    let hello = Hello { secret: Secret([7; 16]), is_first: true, session: "s".into() }.encode();
    assert_eq!(hello, [&b"ssm-tunnel connector\n\0\x01"[..], &[7; 16], b"\x01\x01s"].concat());
    for len in 0..hello.len() {
        assert!(Hello::take(&mut hello[..len].into()).unwrap().is_none());
    }

    let release = |outcome| Message::Release(outcome);
    for (message, body) in [
        (open(), &b"\0\0\x01db"[..]),
        (Message::Dialled, b"\x01"),
        (data(1), b"\x02\0"),
        (Message::Data(Piece { bytes: "z".into(), is_compressed: true }), b"\x03z"),
        (Message::Read(258), b"\x04\0\0\x01\x02"),
        (Message::End, b"\x05"),
        (Message::Leave, b"\x06"),
        (release(Outcome::Abandoned), b"\x07\0"),
        (release(Outcome::Closed), b"\x07\x01"),
        (release(Outcome::Delivered { still_talking: true }), b"\x07\x02\x01"),
        (release(Outcome::Reset { taken: 9 }), b"\x07\x03\0\0\0\0\0\0\0\x09"),
        (release(Outcome::NotDialled(DialFailure::Refused.because("no"))), b"\x07\x04\x01no"),
    ] {
        let bytes = message.encode(StreamId(5));
        assert_eq!(bytes, [&5_u64.to_be_bytes(), body].concat());
        assert_eq!(Message::decode(bytes), Ok((StreamId(5), message)));
    }
    for (frame, bytes) in [
        (Frame::Chunk { sequence: 3, payload: "p".into() }, &b"\0\x0a\0\0\0\0\0\0\0\0\x03p"[..]),
        (Frame::Probe, b"\0\x01\x01"),
        (
            Frame::Acknowledgement { count: 4, round_trip: Duration::from_millis(70) },
            b"\0\x0b\x02\0\0\0\0\0\0\0\x04\0\x46",
        ),
    ] {
        let mut encoded = BytesMut::new();
        frame.encode(&mut encoded);
        assert_eq!(encoded, bytes);
        assert_eq!(Frame::take(&mut encoded), Ok(Some(frame)));
    }
}
