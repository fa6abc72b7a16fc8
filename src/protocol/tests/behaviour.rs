//! One rule each, with exact times, which only a pretend clock allows.

use std::time::Duration;

use super::agent::frame;
use super::pair::{LINGER, Pair, ms};
use crate::protocol::message::{Flag, Kind, Payload, PayloadKind};
use crate::protocol::smux::Frame;
use crate::protocol::streams::MAX_BACKLOG;
use crate::protocol::{End, Event, Framing, StreamEnd, StreamId};

const SECOND: Duration = Duration::from_secs(1);

impl Pair {
    fn write(&mut self, id: StreamId, data: &[u8]) {
        self.client.streams_mut().write(id, data);
    }

    fn top_up(&mut self, id: StreamId) {
        while self.client.streams().has_room(id) {
            self.write(id, &[0; 4096]);
        }
    }

    fn end_of(&self, id: StreamId) -> Option<StreamEnd> {
        self.client.streams().end_of(id).cloned()
    }

    /// Sends `question`, and returns how long its echo took.
    fn ask(&mut self, id: StreamId, question: &[u8]) -> Duration {
        self.write(id, question);
        self.run_until(|pair| pair.read_all(id) == question)
    }

    /// Sends `bytes` of raw output at once, in messages far larger than the agent's.
    fn flood(&mut self, bytes: usize) {
        for _ in 0..bytes >> 19 {
            self.agent.send(self.now, Payload::new(PayloadKind::DATA, vec![0; 1 << 19]));
        }
    }

    fn lose_next_output(&mut self) {
        self.agent.send(self.now, Payload::new(PayloadKind::DATA, "lost"));
        self.agent.outbox.pop_back();
    }

    fn close_channel(&mut self, output: &str) {
        let payload = Payload::json(PayloadKind::NONE, &serde_json::json!({ "Output": output }));
        self.client.handle_frame(self.now, frame(Kind::ChannelClosed, 0, payload));
    }

    fn time_to_notice_silence(&mut self) -> Duration {
        self.is_silent = true;
        self.run_until(|pair| pair.events.contains(&Event::LinkSilent))
    }
}

#[test]
fn an_upload_fills_the_rate_limit_at_any_distance_without_resending() {
    for round_trip in [0, 70, 200, 600] {
        let mut pair = Pair::opened(Framing::Smux, round_trip);
        pair.agent.echoes = false;
        let id = pair.open();
        let took = pair.run_until(|pair| {
            pair.top_up(id);
            pair.agent.bytes_received >= 2 << 20
        });
        let rate = f64::from(2 << 20) / (took - ms(round_trip / 2)).as_secs_f64();
        assert!(rate > 940_000.0, "{rate} B/s at {round_trip} ms");
        assert_eq!(pair.resends, 0, "at {round_trip} ms");
    }
}

#[test]
fn a_steady_transfer_saturates_a_session_and_a_burst_does_not() {
    let mut pair = Pair::opened(Framing::Raw, 70);
    pair.agent.push(Frame::Data(0, &[0; 100 * 1024]));
    for _ in 0..100 {
        pair.run_for(ms(10));
        assert!(!pair.client.is_saturated(pair.now));
    }
    pair.agent.push(Frame::Data(0, &[0; 800 * 1024]));
    assert!(pair.run_until(|pair| pair.client.is_saturated(pair.now)) < ms(300));
    pair.run_for(2 * SECOND);
    assert!(!pair.client.is_saturated(pair.now));
}

#[test]
fn an_ignored_first_message_is_resent_within_milliseconds() {
    let mut pair = Pair::opened(Framing::Smux, 0);
    pair.agent.ignores_first_input = true;
    let id = pair.open();
    assert!(pair.ask(id, b"hello") <= ms(5));
}

#[test]
fn a_later_acknowledgement_repairs_a_loss_sooner_than_the_timer() {
    let mut pair = Pair::opened(Framing::Raw, 20);
    let id = pair.open();
    pair.ask(id, b"warm");
    pair.agent.ignores_first_input = true;
    pair.write(id, &[1; 2048]);
    let took = pair.run_until(|pair| pair.agent.bytes_received == 4 + 2048);
    assert!(took <= ms(45), "{took:?}, where the timer alone takes 80 ms");
}

#[test]
fn a_stalled_destination_is_probed_and_not_flooded() {
    let mut pair = Pair::opened(Framing::Smux, 10);
    let id = pair.open();
    pair.ask(id, b"warm");
    pair.agent.is_stalled = true;
    let until = pair.now + 60 * SECOND;
    pair.run_until(|pair| {
        pair.top_up(id);
        pair.now >= until
    });
    assert!(pair.data_messages < 100, "{} messages", pair.data_messages);
    assert!(pair.client.is_stalled(pair.now));
    assert_eq!(pair.events, [], "the link is healthy");
}

#[test]
fn an_upload_does_not_starve_a_query() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    pair.agent.echoes = false;
    let upload = pair.open();
    let until = pair.now + SECOND;
    pair.run_until(|pair| {
        pair.top_up(upload);
        pair.now >= until
    });
    pair.open();
    let took = pair.run_until(|pair| {
        pair.top_up(upload);
        pair.agent.opened.len() == 2
    });
    assert!(took <= ms(35 + 6), "{took:?}");
}

#[test]
fn acknowledgements_lost_with_a_link_are_repeated_on_the_next() {
    let mut pair = Pair::opened(Framing::Raw, 200);
    let id = pair.open();
    pair.agent.push(Frame::Data(0, &[0; 50 * 1024]));
    let mut received = 0;
    pair.run_until(|pair| {
        received += pair.read_all(id).len();
        received == 50 * 1024
    });
    pair.cut();
    assert!(pair.agent.unacknowledged() >= 50);
    assert_eq!(pair.run_until(|pair| pair.agent.unacknowledged() == 0), pair.resume_time + ms(100));
}

#[test]
fn a_silent_link_is_noticed_in_25_seconds_when_idle_and_in_5_when_busy() {
    for idle_for in [2, 14, 16, 100] {
        let mut pair = Pair::opened(Framing::Smux, 70);
        pair.run_for(idle_for * SECOND);
        assert!(pair.time_to_notice_silence() <= 25 * SECOND);
    }

    let mut downloading = Pair::opened(Framing::Raw, 70);
    downloading.agent.push(Frame::Data(0, &[0; 1 << 20]));
    downloading.run_for(ms(500));
    assert!(downloading.time_to_notice_silence() <= 5 * SECOND + ms(70));

    let mut asking = Pair::opened(Framing::Raw, 70);
    let id = asking.open();
    asking.run_for(3 * SECOND);
    asking.write(id, b"anyone there?");
    assert!(asking.time_to_notice_silence() <= 5 * SECOND);
}

#[test]
fn waking_tests_the_link_at_once_and_keeps_a_live_one() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    pair.client.handle_wake(pair.now);
    pair.run_for(3 * SECOND);
    assert_eq!(pair.events, []);
    pair.client.handle_wake(pair.now);
    assert_eq!(pair.time_to_notice_silence(), SECOND);
}

#[test]
fn an_unused_session_wakes_only_to_ping() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    pair.run_for(2 * SECOND);
    (pair.pings, pair.wake_ups) = (0, 0);
    pair.run_for(3600 * SECOND);
    assert_eq!((pair.pings, pair.wake_ups, pair.agent.no_ops), (240, 240, 0));
}

#[test]
fn no_ops_are_sent_only_while_a_stream_is_open() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    let id = pair.open();
    pair.run_for(65 * SECOND);
    assert_eq!(pair.agent.no_ops, 6);
    pair.client.streams_mut().release(id);
    pair.run_for(600 * SECOND);
    assert_eq!((pair.agent.no_ops, pair.agent.opened.len()), (6, 1));
}

#[test]
fn a_reply_restarts_the_linger_clock() {
    let mut pair = Pair::opened(Framing::Smux, 0);
    let id = pair.open();
    pair.client.streams_mut().finish(id);
    for _ in 0..5 {
        pair.run_for(LINGER - ms(1));
        pair.agent.push(Frame::Data(3, b"."));
    }
    assert_eq!(pair.run_until(|pair| pair.agent.closed == [3]), LINGER);
    assert_eq!(pair.read_all(id), b".....");
    assert_eq!(pair.end_of(id), Some(StreamEnd::Lingered { awaiting_reply: false }));
}

#[test]
fn a_silent_link_is_not_mistaken_for_a_quiet_stream() {
    let mut pair = Pair::opened(Framing::Smux, 10);
    pair.agent.echoes = false;
    let id = pair.open();
    pair.write(id, b"question");
    pair.client.streams_mut().finish(id);
    pair.run_for(ms(1500));
    pair.is_silent = true;
    pair.agent.push(Frame::Data(3, b"answer"));
    pair.run_until(|pair| pair.end_of(id).is_some());
    assert_eq!(pair.read_all(id), b"answer");
}

#[test]
fn a_reply_far_down_the_agents_resends_is_waited_for() {
    let mut pair = Pair::opened(Framing::Smux, 10);
    let [_download, query] = [pair.open(), pair.open()];
    pair.client.streams_mut().finish(query);
    pair.run_for(ms(100));
    pair.cut();
    pair.agent.push(Frame::Data(3, &[0; 60 * 1024]));
    pair.agent.push(Frame::Data(5, b"answer"));
    assert!(pair.run_until(|pair| pair.end_of(query).is_some()) > 3 * LINGER);
    assert_eq!(pair.read_all(query), b"answer");
}

#[test]
fn a_busy_neighbour_does_not_keep_a_quiet_stream_open() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    let [busy, quiet] = [pair.open(), pair.open()];
    pair.client.streams_mut().finish(quiet);
    let took = pair.run_until(|pair| {
        pair.top_up(busy);
        pair.end_of(quiet).is_some()
    });
    assert!(took < LINGER + ms(100), "{took:?}");
}

#[test]
fn a_slow_reader_stops_reading_without_the_link_being_taken_for_dead() {
    let mut pair = Pair::opened(Framing::Raw, 0);
    let id = pair.open();
    pair.flood(MAX_BACKLOG + (4 << 20));
    pair.run_for(ms(1));
    // Its copies of so large a message would fill the pretend socket.
    pair.agent.forget_unacknowledged();
    pair.run_for(120 * SECOND);
    assert!(!pair.client.wants_to_read() && pair.client.is_stalled(pair.now));
    assert_eq!(pair.events, []);
    assert_eq!(pair.read_all(id).len(), MAX_BACKLOG);
    pair.run_for(ms(1));
    assert_eq!(pair.read_all(id).len(), 4 << 20);
}

#[test]
fn a_gap_is_always_read_past_until_too_much_waits_on_it() {
    let mut pair = Pair::opened(Framing::Raw, 0);
    let id = pair.open();
    pair.flood(MAX_BACKLOG - (1 << 19));
    pair.lose_next_output();
    pair.flood(127 << 20);
    pair.run_for(ms(1));
    assert!(pair.client.wants_to_read() && pair.events.is_empty());
    pair.flood(1 << 20);
    pair.run_for(ms(1));
    assert_eq!(pair.end_of(id), Some(StreamEnd::Lost(End::Overflow)));
}

#[test]
fn a_refusal_is_matched_with_the_right_stream() {
    let mut pair = Pair::opened(Framing::Smux, 0);
    let [given_up, served, refused, closed] = [(); 4].map(|()| pair.open());
    pair.ask(served, b"hello");
    pair.client.streams_mut().release(given_up);
    pair.run_for(ms(5));
    for closes in [&[3][..], &[5, 7, 9]] {
        pair.agent.send(pair.now, Payload::flag(Flag::ConnectFailed));
        closes.iter().for_each(|&id| pair.agent.push(Frame::Close(id)));
        pair.run_for(ms(5));
    }
    let cleanly = Some(StreamEnd::Closed { unsent: 0 });
    assert_eq!(
        [served, refused, closed].map(|id| pair.end_of(id)),
        [cleanly.clone(), Some(StreamEnd::Refused), cleanly]
    );
}

#[test]
fn a_closed_channel_is_a_clean_end_only_for_a_raw_stream_with_no_reason_and_no_gap() {
    let lost = |reason: Option<&str>, intact| {
        StreamEnd::Lost(End::Closed { reason: reason.map(Into::into), intact })
    };
    for (framing, has_spoken, has_gap, reason, expected) in [
        (Framing::Raw, true, false, "", StreamEnd::Closed { unsent: 0 }),
        (Framing::Raw, false, false, "", StreamEnd::Unanswered(None)),
        (Framing::Raw, false, false, "refused", StreamEnd::Unanswered(Some("refused".into()))),
        (Framing::Raw, true, false, "timed out", lost(Some("timed out"), true)),
        (Framing::Raw, true, true, "", lost(None, false)),
        (Framing::Smux, true, false, "", lost(None, true)),
    ] {
        let mut pair = Pair::opened(framing, 0);
        let id = pair.open();
        if has_spoken {
            pair.ask(id, b"hello");
        }
        if has_gap {
            pair.lose_next_output();
            pair.flood(1 << 19);
        }
        pair.run_for(ms(1));
        pair.close_channel(reason);
        assert_eq!(pair.end_of(id), Some(expected));
    }
}

#[test]
fn a_raw_destination_may_speak_before_anyone_connects() {
    let mut pair = Pair::opened(Framing::Raw, 0);
    pair.agent.push(Frame::Data(0, b"SSH-2.0"));
    pair.run_for(SECOND);
    let id = pair.open();
    assert_eq!(pair.read_all(id), b"SSH-2.0");
    assert_eq!(pair.client.streams_mut().open(), None);
}

#[test]
fn a_malformed_smux_frame_ends_the_session() {
    let mut pair = Pair::opened(Framing::Smux, 0);
    let id = pair.open();
    pair.agent.send(pair.now, Payload::new(PayloadKind::DATA, "not smux at all"));
    pair.run_for(ms(1));
    assert!(matches!(pair.end_of(id), Some(StreamEnd::Lost(End::Violation(_)))));
}
