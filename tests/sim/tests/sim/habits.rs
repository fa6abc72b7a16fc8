//! The gateway and the agent behave as the tests built on them assume.

use std::io::{ErrorKind, Write};
use std::iter;
use std::time::{Duration, Instant};

use ssm_sim::message::{flag, payload};
use ssm_sim::{Document, Ending, Options, Rule, SessionState, Sim, TARGET, Target, servers};
use tokio_tungstenite::tungstenite::{Error, Message as Frame};

use crate::client::{Client, resume_session, smux};

#[test]
fn a_refused_stream_brings_a_flag_and_then_a_close() {
    let (sim, closed) = (Sim::start(), servers::closed_port());
    let mut client = Client::ready(&sim, Document::PortForwarding, closed.port());
    client.send(payload::DATA, &smux(0, 3, b""));
    assert_eq!(client.receive().payload, flag::CONNECT_FAILED);
    assert_eq!(client.receive().payload, smux(1, 3, b""));
    assert!(sim.sessions()[0].is_running());
}

#[test]
fn an_old_agent_dials_again_after_a_disconnect() {
    let (sim, echo) = (Sim::start(), servers::echo());
    sim.add_target(Target::new(TARGET).agent("2.3.1000.0"));
    let mut client = Client::ready(&sim, Document::PortForwarding, echo.port());
    sim.wait_for("the dial", |view| view.sessions[0].open_streams == 1);
    for text in ["first", "second"] {
        client.send(payload::DATA, text.as_bytes());
        assert_eq!(client.receive().payload, text);
        client.send(payload::FLAG, flag::DISCONNECT);
    }
    client.send(payload::FLAG, flag::TERMINATE);
    sim.wait_for("the end", |view| view.sessions[0].state == SessionState::Ended(Ending::Terminated));
    assert_eq!(echo.connections(), 2);
}

#[test]
fn the_agent_is_paced_and_resends_only_its_oldest_message() {
    let (sim, source) = (Sim::start(), servers::serve(|mut stream| stream.write_all(&[0; 400 << 10])));
    let started = Instant::now();
    let mut client = Client::ready(&sim, Document::Ssh, source.port());
    let numbers: Vec<_> = iter::repeat_with(|| client.peek().sequence).take_while(|&n| n < 401).collect();
    assert!(started.elapsed() > Duration::from_millis(480));
    let resent: Vec<_> = numbers.windows(2).filter(|pair| pair[1] < pair[0]).map(|pair| pair[1]).collect();
    assert!(!resent.is_empty() && resent.iter().all(|&number| number <= 2), "{resent:?}");
}

#[test]
fn a_stalled_destination_stops_the_acknowledgements_but_not_the_pongs() {
    // Messages of the lawful size and rate would take over 4 s to fill the agent's buffer.
    let sim = Sim::with(Options { tolerate: vec![Rule::Payload], ..Options::default() });
    sim.firewall_host("localhost");
    let mut client = Client::ready(&sim, Document::PortForwarding, 80);
    client.send(payload::DATA, &smux(0, 3, b""));
    for _ in 0..400 {
        client.send(payload::DATA, &smux(2, 3, &[0; 16 << 10]));
        std::thread::sleep(Duration::from_millis(1));
    }
    client.socket.send(Frame::Ping(Default::default())).unwrap();
    while !client.socket.read().unwrap().is_pong() {}
    // The buffer holds 256 of them.
    sim.wait_for("the buffer to fill", |view| view.sessions[0].from_agent.acks >= 256);
    let session = &sim.sessions()[0];
    assert!(session.from_agent.acks + 50 < session.from_client.messages, "{session:?}");
}

#[test]
fn a_session_outlives_a_close_a_cut_and_silence() {
    let (sim, echo) = (Sim::start(), servers::echo());
    sim.set(|settings| settings.notice_silence_after = Duration::from_millis(50));
    let mut client = Client::ready(&sim, Document::Ssh, echo.port());
    assert_eq!(resume_session(&sim)["__type"], "ValidationException");
    let resume = |client: &mut Client| {
        sim.wait_for("the disconnection", |view| !view.sessions[0].connected);
        client.socket = Client::open(&sim, &resume_session(&sim)).unwrap().socket;
        client.send(payload::DATA, b"still here");
        assert_eq!(client.receive().payload, "still here");
    };

    sim.all_sessions().hourly_close();
    let close = iter::repeat_with(|| client.socket.read().unwrap()).find(Frame::is_close);
    assert!(matches!(close, Some(Frame::Close(Some(frame))) if u16::from(frame.code) == 1000));
    resume(&mut client);

    sim.all_sessions().cut();
    let error = iter::repeat_with(|| client.socket.read()).find_map(Result::err);
    assert!(matches!(error, Some(Error::Io(error)) if error.kind() == ErrorKind::ConnectionReset));
    resume(&mut client);

    sim.all_sessions().silence();
    resume(&mut client);

    sim.all_sessions().end("");
    assert_eq!(resume_session(&sim)["TokenValue"], "");
}

#[test]
fn an_idle_session_ends_with_a_short_header() {
    let (sim, echo) = (Sim::start(), servers::echo());
    let mut client = Client::ready(&sim, Document::Ssh, echo.port());
    sim.set(|settings| settings.idle_timeout = Duration::from_millis(100));
    let mut frames = iter::repeat_with(|| client.socket.read().unwrap().into_data());
    let closed = frames.find(|frame| frame[4..].starts_with(b"channel_closed")).unwrap();
    assert_eq!(closed[3], 112);
    assert!(String::from_utf8_lossy(&closed[116..]).contains("inactivity"));
}
