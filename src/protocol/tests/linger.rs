//! Which silence counts towards the linger period.

use super::pair::{LINGER, Pair, SECOND, ms};
use crate::protocol::smux::Frame;
use crate::protocol::{Framing, REPLY_TIME, StreamEnd, StreamId};

/// A pair with one stream that has asked a question, and ended its input.
fn asked(framing: Framing) -> (Pair, StreamId) {
    let mut pair = Pair::without_echo(framing, 10);
    let id = pair.open();
    pair.write(id, b"question");
    pair.session.as_mut().finish(id);
    (pair, id)
}

#[test]
fn a_reply_restarts_the_linger_clock() {
    let mut pair = Pair::opened(Framing::Smux, 0);
    let id = pair.open();
    pair.session.as_mut().finish(id);
    for _ in 0..5 {
        pair.run_for(LINGER - ms(1));
        pair.agent.push(Frame::Data(3, b"."));
    }
    assert_eq!(pair.run_until(|pair| pair.agent.closed == [3]), LINGER);
    pair.run_to_end(id);
    assert_eq!(pair.read_all(id), b".....");
    assert_eq!(pair.end_of(id), Some(StreamEnd::Lingered { awaiting_reply: false }));
}

#[test]
fn a_silent_link_is_not_mistaken_for_a_quiet_stream() {
    let (mut pair, id) = asked(Framing::Smux);
    pair.run_for(ms(1500));
    pair.is_silent = true;
    pair.agent.push(Frame::Data(3, b"answer"));
    pair.run_to_end(id);
    assert_eq!(pair.read_all(id), b"answer");
}

#[test]
fn a_reply_far_down_the_agents_resends_is_waited_for() {
    let mut pair = Pair::opened(Framing::Smux, 10);
    let _download = pair.open();
    let query = pair.open();
    pair.session.as_mut().finish(query);
    pair.run_for(ms(100));
    pair.cut();
    pair.agent.push(Frame::Data(3, &[0; 60 * 1024]));
    pair.agent.push(Frame::Data(5, b"answer"));
    assert!(pair.run_until(|pair| pair.end_of(query).is_some()) > 3 * LINGER);
    assert_eq!(pair.read_all(query), b"answer");
}

#[test]
fn a_neighbours_upload_does_not_keep_a_quiet_stream_open() {
    let mut pair = Pair::without_echo(Framing::Smux, 70);
    let busy = pair.open();
    let quiet = pair.open();
    pair.session.as_mut().finish(quiet);
    let took = pair.run_until(|pair| {
        pair.top_up(busy);
        pair.end_of(quiet).is_some()
    });
    assert!(took < LINGER + ms(3 * 70 + 20), "{took:?}");
}

#[test]
fn a_reply_behind_a_neighbours_download_is_waited_for() {
    let (mut pair, query) = asked(Framing::Smux);
    pair.open();
    pair.run_for(LINGER - ms(100));
    for _ in 0..150 {
        pair.agent.push(Frame::Data(5, &[0; 32 * 1024]));
    }
    pair.agent.push(Frame::Data(3, b"answer"));
    assert!(pair.run_until(|pair| pair.end_of(query).is_some()) > 3 * LINGER);
    assert_eq!(pair.read_all(query), b"answer");
    assert_eq!(pair.end_of(query), Some(StreamEnd::Lingered { awaiting_reply: false }));
}

#[test]
fn a_neighbours_small_replies_only_delay_the_close() {
    let (mut pair, query) = asked(Framing::Smux);
    pair.open();
    for _ in 0..30 {
        pair.agent.push(Frame::Data(5, &[0; 3000]));
        pair.run_for(ms(100));
    }
    assert_eq!(pair.end_of(query), Some(StreamEnd::Lingered { awaiting_reply: true }));
}

#[test]
fn a_reply_that_is_sent_while_the_agent_is_away_is_waited_for() {
    for framing in [Framing::Smux, Framing::Raw] {
        for (leaves_at, away_for) in [(100, 3000), (100, 1950), (1500, 600), (1000, 30_000)] {
            let (mut pair, id) = asked(framing);
            pair.run_for(ms(leaves_at));
            pair.agent_is_away = true;
            pair.agent.push(Frame::Data(3, &[1; 30_000]));
            pair.run_for(ms(away_for));
            pair.agent_is_away = false;
            pair.run_to_end(id);
            assert_eq!(pair.read_all(id).len(), 30_000, "{framing:?}, away for {away_for} ms");
            assert_eq!(pair.end_of(id), Some(StreamEnd::Lingered { awaiting_reply: false }));
        }
    }
}

#[test]
fn time_in_which_we_were_not_running_does_not_close_a_stream() {
    let (mut pair, id) = asked(Framing::Raw);
    pair.run_for(ms(100));
    pair.now += 10 * SECOND;
    pair.agent.push(Frame::Data(3, b"answer"));
    pair.run_to_end(id);
    assert_eq!(pair.read_all(id), b"answer");
}

#[test]
fn a_stream_that_waits_for_the_agent_to_dial_others_is_not_quiet() {
    let mut pair = Pair::opened(Framing::Smux, 10);
    let numbers = [3, 5, 7, 9, 11];
    let ids = numbers.map(|_| pair.open());
    for id in ids {
        pair.session.as_mut().finish(id);
    }
    for number in numbers {
        pair.run_for(SECOND);
        pair.agent.push(Frame::Data(number, b"greeting"));
    }
    pair.run_until(|pair| pair.session.streams().live() == 0);
    assert!(ids.iter().all(|&id| pair.read_all(id) == b"greeting"));
}

#[test]
fn output_after_our_close_is_a_cut_reply() {
    let (mut pair, id) = asked(Framing::Smux);
    pair.agent.answers_closes = false;
    pair.run_until(|pair| pair.agent.closed == [3]);
    pair.agent.push(Frame::Data(3, b"late"));
    pair.agent.push(Frame::Close(3));
    assert_eq!(pair.run_to_end(id), StreamEnd::Cut);
}

#[test]
fn time_in_which_we_did_not_run_does_not_count_even_if_nothing_says_that_we_slept() {
    let (mut pair, id) = asked(Framing::Smux);
    pair.run_for(ms(100));
    pair.now += 2 * LINGER;
    pair.run_for(SECOND);
    pair.agent.push(Frame::Data(3, b"answer"));
    pair.run_to_end(id);
    assert_eq!(pair.read_all(id), b"answer");
}

/// A pair with one stream that has asked a question, and whose client waits for the destination to close.
fn half_closed(framing: Framing) -> (Pair, StreamId) {
    let mut pair = Pair::without_echo(framing, 10);
    let id = pair.open();
    pair.write(id, b"question");
    pair.session.as_mut().half_close(id);
    (pair, id)
}

#[test]
fn a_half_closed_stream_outlasts_every_pause_under_a_minute_and_then_gives_up() {
    for framing in [Framing::Smux, Framing::Raw] {
        let (mut pair, id) = half_closed(framing);
        for _ in 0..3 {
            pair.run_for(REPLY_TIME - SECOND);
            pair.agent.push(Frame::Data(3, b"."));
        }
        let took = pair.run_until(|pair| pair.end_of(id).is_some());
        assert!((REPLY_TIME..REPLY_TIME + SECOND).contains(&took), "{framing:?}: {took:?}");
        assert_eq!(pair.read_all(id), b"...");
        assert_eq!(pair.end_of(id), Some(StreamEnd::GaveUp));
    }
}

#[test]
fn the_agents_absence_does_not_count_towards_that_minute() {
    let (mut pair, id) = half_closed(Framing::Smux);
    pair.run_for(50 * SECOND);
    pair.agent_is_away = true;
    pair.run_for(30 * SECOND);
    pair.agent_is_away = false;
    pair.run_for(5 * SECOND);
    assert_eq!(pair.end_of(id), None);
}

#[test]
fn a_half_closed_stream_whose_client_leaves_only_lingers() {
    let (mut pair, id) = half_closed(Framing::Smux);
    pair.run_for(10 * SECOND);
    pair.session.as_mut().finish(id);
    let took = pair.run_until(|pair| pair.end_of(id).is_some());
    assert!(took < LINGER + ms(100), "{took:?}");
    assert_eq!(pair.end_of(id), Some(StreamEnd::Lingered { awaiting_reply: true }));
}
