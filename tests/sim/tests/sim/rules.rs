//! Clients that are wrong on purpose.

use serde_json::json;
use ssm_sim::message::{INPUT, Message, OUTPUT, payload};
use ssm_sim::{Document, Rule, Sim, servers};
use tokio_tungstenite::tungstenite::Message as Frame;

use crate::client::{Client, resume_session, smux, ssm_signed_with, start_session};

#[test]
fn a_bad_header_is_caught() {
    let no_op = Message::data(INPUT, 1, payload::DATA, smux(3, 0, b""));
    let mut wrong_digest = no_op.encode();
    wrong_digest[80] ^= 1;
    let no_time = Message { created_ms: 0, ..no_op.clone() }.encode();
    for frame in [wrong_digest, no_time, Message { flags: 1, ..no_op }.encode(), vec![0; 3]] {
        breaks(Rule::Header, |client| client.send_frame(frame));
    }
}

#[test]
fn an_acknowledgement_with_the_wrong_id_is_caught() {
    let never_sent = Message::data(OUTPUT, 0, payload::DATA, "");
    breaks(Rule::Acknowledgement, |client| client.send_frame(never_sent.acknowledgement().encode()));
}

#[test]
fn too_much_data_in_a_message_is_caught() {
    breaks(Rule::Payload, |client| client.send(payload::DATA, &smux(3, 0, b"").repeat(129)));
}

#[test]
fn an_unpaced_client_is_caught() {
    breaks(Rule::Rate, |client| (0..5000).for_each(|_| client.send(payload::DATA, &smux(3, 0, b""))));
}

#[test]
fn a_reused_sequence_number_is_caught() {
    breaks(Rule::Sequence, |client| {
        client.sequence = 0;
        client.send(payload::DATA, &smux(3, 0, b""));
    });
}

#[test]
fn bad_smux_is_caught() {
    let reused = [smux(0, 3, b""), smux(1, 3, b""), smux(0, 3, b"")].concat();
    for frames in [smux(0, 4, b""), smux(0, 3, b"data"), smux(2, 5, b"unopened"), smux(9, 3, b""), reused] {
        breaks(Rule::Smux, |client| client.send(payload::DATA, &frames));
    }
}

#[test]
fn a_later_text_frame_is_caught() {
    breaks(Rule::Opening, |client| client.socket.send(Frame::text("hello")).unwrap());
}

#[test]
fn data_before_the_handshake_is_caught() {
    let sim = Sim::start();
    let mut client = Client::open(&sim, &start_session(&sim, Document::Ssh, 22)).unwrap();
    client.send(payload::DATA, b"too soon");
    expect(&sim, Rule::Handshake);
}

#[test]
fn a_reused_token_and_an_old_url_are_caught() {
    let sim = Sim::start();
    let ticket = start_session(&sim, Document::Ssh, 22);
    Client::open(&sim, &ticket).unwrap().peek();
    let _again = Client::open(&sim, &ticket);
    expect(&sim, Rule::Token);

    sim.wait_for("the disconnection", |view| !view.sessions[0].connected);
    resume_session(&sim);
    assert!(Client::open(&sim, &ticket).is_none());
    expect(&sim, Rule::Token);
}

#[test]
#[should_panic(expected = "the client broke a rule. Signature")]
fn a_violation_fails_the_test() {
    ssm_signed_with(&Sim::start(), "StartSession", &json!({}), "the wrong secret");
}

fn breaks(rule: Rule, misbehave: impl FnOnce(&mut Client)) {
    let (sim, echo) = (Sim::start(), servers::echo());
    let mut client = Client::ready(&sim, Document::PortForwarding, echo.port());
    misbehave(&mut client);
    sim.wait_for("a violation", |_| !sim.violations().is_empty());
    client.socket.close(None).ok();
    sim.wait_for("the last frame", |view| !view.sessions[0].connected);
    expect(&sim, rule);
}

fn expect(sim: &Sim, rule: Rule) {
    sim.wait_for("a violation", |_| !sim.violations().is_empty());
    let violations = sim.take_violations();
    assert!(violations.iter().all(|violation| violation.rule == rule), "{violations:?}");
}
