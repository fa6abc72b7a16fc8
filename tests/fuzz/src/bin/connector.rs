#![no_main]

use std::time::{Duration, Instant};

use bytes::BytesMut;
use fuzz::connector::{Admission, Hello, Multiplexer, Outcome, Role, StreamId};

// The first byte chooses the end, and how the rest is split. That is taken for a greeting, and for a link's frames.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, wire)) = input.split_first() else { return };
    let _ = Hello::take(&mut BytesMut::from(wire));
    let _ = Admission::take(&mut BytesMut::from(wire));

    let role = if choice % 2 == 0 { Role::Connector } else { Role::Tunnel { keepalive: true } };
    let mut victim = Multiplexer::new(role);
    let mut now = Instant::now();
    let link = victim.bond.add_link(now);
    let mut held = Vec::new();
    if role != Role::Connector {
        held.extend([(); 2].map(|()| victim.streams.open("db", 1).unwrap()));
    }
    for bytes in wire.chunks(usize::from(choice) + 1) {
        if victim.handle_bytes(now, link, bytes).is_err() {
            return;
        }
        held.extend(std::iter::from_fn(|| victim.streams.poll_request()).map(|request| request.id));
        held.retain(|&id| echo(&mut victim, id));
        now += Duration::from_millis(bytes[0].into());
        victim.advance(now);
        victim.drain_changed().for_each(drop);
        victim.bond.poll_transmit(now, link);
    }
});

/// Sends back what a stream has brought, and returns whether it is still held.
fn echo(victim: &mut Multiplexer, id: StreamId) -> bool {
    let streams = &mut victim.streams;
    while let Ok(Some(data)) = streams.read(id) {
        streams.write(id, &data[..data.len().min(streams.get(id).room())]);
    }
    let stream = streams.get(id);
    if stream.end().is_none() && !stream.has_peer_left {
        return true;
    }
    streams.conclude(id, Outcome::Closed);
    streams.release(id);
    false
}
