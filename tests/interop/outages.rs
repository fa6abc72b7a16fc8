//! The ways in which a link to the gateway is lost, for tests that must live through them.

use ssm_sim::{Control, Sim};

pub type Outage = fn(&Control);

pub const CLOSES_AND_CUTS: [Outage; 4] =
    [Control::hourly_close, Control::cut, Control::hourly_close, Control::cut];

/// Breaks the newest session's link, and waits for the client to resume that session.
#[track_caller]
pub fn inflict(sim: &Sim, outage: Outage) {
    let before = sim.sessions().pop().expect("a session");
    assert!(before.connected, "there is no link to break: {before:#?}");
    outage(&sim.session(&before.id));
    sim.wait_for("the session to be resumed", |view| {
        view.sessions
            .iter()
            .any(|it| it.id == before.id && it.connected && it.connections > before.connections)
    });
}
