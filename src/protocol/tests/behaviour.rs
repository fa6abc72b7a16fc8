//! One rule each, with exact times, which only a pretend clock allows.

use super::pair::{Pair, SECOND, ms};
use crate::protocol::message::{Payload, PayloadKind};
use crate::protocol::session::MAX_BACKLOG;
use crate::protocol::smux::Frame;
use crate::protocol::stall::Stall;
use crate::protocol::{End, Event, Framing, StreamEnd};

#[test]
fn an_upload_fills_the_rate_limit_at_any_distance_without_resending() {
    for round_trip in [0, 70, 200, 600] {
        let mut pair = Pair::without_echo(Framing::Smux, round_trip);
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
fn an_upload_wakes_once_for_each_batch_until_another_stream_opens() {
    let mut pair = Pair::without_echo(Framing::Smux, 0);
    let id = pair.open();
    pair.run_until(|pair| {
        pair.top_up(id);
        pair.agent.bytes_received >= 2 << 20
    });
    assert!(pair.wake_ups < 2048 / 16, "{} wake-ups", pair.wake_ups);
    let next_batch = pair.session.deadline(pair.now, true).unwrap();
    assert!(pair.now + pair.session.read_pause(pair.now).unwrap().time > next_batch);

    pair.open();
    assert_eq!(pair.session.read_pause(pair.now).unwrap().time, ms(8));
}

#[test]
fn a_steady_transfer_saturates_a_session_and_a_burst_does_not() {
    let mut pair = Pair::opened(Framing::Raw, 70);
    pair.agent.push(Frame::Data(0, &[0; 100 * 1024]));
    for _ in 0..100 {
        pair.run_for(ms(10));
        assert!(!pair.session.is_saturated(pair.now));
    }
    pair.agent.push(Frame::Data(0, &[0; 800 * 1024]));
    assert!(pair.run_until(|pair| pair.session.is_saturated(pair.now)) < ms(300));
    pair.run_for(2 * SECOND);
    assert!(!pair.session.is_saturated(pair.now));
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
    pair.upload_for(id, 60 * SECOND);
    assert!(pair.data_messages < 100, "{} messages", pair.data_messages);
    assert_eq!(pair.session.stall(pair.now), Some(Stall::Input));
    assert_eq!(pair.events, [Event::Stalled(Stall::Input)], "the link is healthy, and the user is told once");
}

#[test]
fn an_upload_does_not_starve_a_query() {
    let mut pair = Pair::without_echo(Framing::Smux, 70);
    let upload = pair.open();
    pair.upload_for(upload, SECOND);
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
    pair.session.handle_wake(pair.now);
    pair.run_for(3 * SECOND);
    assert_eq!(pair.events, []);
    pair.session.handle_wake(pair.now);
    assert_eq!(pair.time_to_notice_silence(), SECOND);
}

#[test]
fn an_unused_session_wakes_only_to_ping() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    pair.run_for(2 * SECOND);
    pair.pings = 0;
    pair.wake_ups = 0;
    pair.run_for(3600 * SECOND);
    assert_eq!(pair.pings, 240);
    assert_eq!(pair.wake_ups, 240);
    assert_eq!(pair.agent.no_ops, 0);
}

#[test]
fn no_ops_are_sent_only_while_a_stream_is_open() {
    let mut pair = Pair::opened(Framing::Smux, 70);
    let id = pair.open();
    pair.run_for(65 * SECOND);
    assert_eq!(pair.agent.no_ops, 6);
    pair.session.as_mut().release(id);
    pair.run_for(600 * SECOND);
    assert_eq!(pair.agent.no_ops, 6);
    assert_eq!(pair.agent.opened.len(), 1);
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
    assert!(!pair.session.wants_to_read());
    assert_eq!(pair.session.stall(pair.now), Some(Stall::SlowReader));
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
    assert!(pair.session.wants_to_read() && pair.events.is_empty());
    pair.flood(1 << 20);
    pair.run_for(ms(1));
    assert_eq!(pair.end_of(id), Some(StreamEnd::Lost(End::Overflow)));
}

#[test]
fn a_raw_destination_may_speak_before_anyone_connects() {
    let mut pair = Pair::opened(Framing::Raw, 0);
    pair.agent.push(Frame::Data(0, b"SSH-2.0"));
    pair.run_for(SECOND);
    let id = pair.open();
    assert_eq!(pair.read_all(id), b"SSH-2.0");
    assert_eq!(pair.session.as_mut().open(), None);
}

#[test]
fn a_malformed_smux_frame_ends_the_session() {
    let mut pair = Pair::opened(Framing::Smux, 0);
    let id = pair.open();
    pair.agent.send(pair.now, Payload::new(PayloadKind::DATA, "not smux at all"));
    pair.run_for(ms(1));
    assert!(matches!(pair.end_of(id), Some(StreamEnd::Lost(End::Violation(_)))));
}

#[test]
fn an_old_agent_that_never_repeats_a_lost_acknowledgement_stops_nothing() {
    for framing in [Framing::Smux, Framing::Raw] {
        let mut pair = Pair::opened_with(framing, 70, true);
        pair.agent.echoes = false;
        let id = pair.open();
        let mut cuts = 0;
        pair.run_until(|pair| {
            pair.top_up(id);
            if pair.agent.bytes_received > (cuts + 1) << 20 {
                cuts += 1;
                pair.cut();
            }
            pair.agent.bytes_received > 6 << 20
        });
        pair.session.as_mut().finish(id);
        assert!(pair.run_until(|pair| pair.end_of(id).is_some()) < 10 * SECOND);
        assert_eq!(pair.end_of(id), Some(StreamEnd::Lingered { awaiting_reply: true }));
    }
}

#[test]
fn an_old_agent_is_not_assumed_to_have_a_message_that_keeps_being_lost() {
    let mut pair = Pair::opened_with(Framing::Raw, 20, true);
    let id = pair.open();
    pair.ask(id, b"warm");
    pair.filter = Box::new(|message| message.payload.bytes == b"unlucky"[..]);
    pair.write(id, b"unlucky");
    pair.session.as_mut().finish(id);
    pair.run_for(60 * SECOND);
    assert_eq!(pair.end_of(id), None);
    assert!(pair.data_messages < 1000, "{} messages", pair.data_messages);
    pair.filter = Box::new(|_| false);
    pair.run_to_end(id);
    assert_eq!(pair.read_all(id), b"unlucky");
}
