//! What can befall a client while it runs.

use fastrand::Rng;
use harness::{Process, Signal};
use ssm_sim::{Action, Fault, Sim};

use super::seeds::Draw;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    /// Every websocket is reset.
    CutLinks,
    /// Every session is ended by AWS.
    EndSessions,
    /// The gateway answers the first websocket with a server's error.
    RefusedLink,
    CtrlC,
    Kill,
}

/// A mishap and its moment.
#[derive(Debug, Clone, Copy)]
pub struct Strike {
    pub mishap: Mishap,
    /// How many messages the sessions have carried by then, both ways together.
    pub after_messages: u64,
}

impl Strike {
    /// Draws a moment in a run that moves about `bytes`, with extra weight on its start and its end.
    pub fn draw(rng: &mut Rng, bytes: usize) -> Self {
        use Mishap::*;
        let bulk = bytes as u64 / 1024;
        let after_messages = match rng.u32(..3) {
            0 => rng.u64(..12),
            1 => rng.u64(..=bulk),
            _ => bulk + rng.u64(..24),
        };
        let mishap =
            rng.pick(&[CutLinks, CutLinks, EndSessions, EndSessions, RefusedLink, CtrlC, CtrlC, Kill, Kill]);
        Self { mishap, after_messages }
    }

    /// Does what must be done before the client starts.
    pub fn prepare(self, sim: &Sim) {
        if self.mishap == Mishap::RefusedLink {
            sim.fault(Action::OpenDataChannel, Fault::Flaky(1));
        }
    }

    pub fn is_due(self, sim: &Sim) -> bool {
        let sessions = sim.sessions();
        let messages: u64 = sessions.iter().map(|it| it.from_client.messages + it.from_agent.messages).sum();
        !sessions.is_empty() && messages >= self.after_messages
    }

    /// Strikes a client that has not been waited for.
    pub fn land(self, sim: &Sim, client: &mut Process) {
        match self.mishap {
            Mishap::CutLinks => sim.all_sessions().cut(),
            Mishap::EndSessions => sim.all_sessions().end(""),
            Mishap::RefusedLink => {}
            Mishap::CtrlC => client.signal(Signal::SIGINT),
            Mishap::Kill => client.kill(),
        }
    }
}
