//! The promise that every schedule is held to.

use super::plan::{Manner, Mishap, PlannedExchange, Schedule};
use super::play::{ClientView, Played};
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::tests::rig::AgentVersion;

pub fn check(schedule: &Schedule, played: &Played) -> Result<(), String> {
    for data in played.arrived.iter().filter(|data| !data.is_empty()) {
        if !schedule.exchanges.iter().any(|exchange| exchange.request().starts_with(data)) {
            return Err("the destination got bytes that nobody had sent".into());
        }
    }
    for (exchange, client) in schedule.exchanges.iter().zip(&played.clients) {
        let Some(client) = client else { continue };
        let case = Case { schedule, played, exchange, client };
        case.check().map_err(|why| format!("connection {}: {why}", exchange.index))?;
    }
    if played.sessions_left_open > 0 {
        return Err("a session was left open".into());
    }
    if let Err(failure) = &played.exit
        && !may_lose(schedule, played)
        && !played.was_cut_short
        && !may_lack_proof(schedule, played)
    {
        return Err(format!("the tunnel failed for no reason: {failure}"));
    }
    Ok(())
}

/// Whether anything happened that excuses a loss, so long as it is reported.
fn may_lose(schedule: &Schedule, played: &Played) -> bool {
    loses_sessions(schedule, played) || schedule.stop_at.is_some()
}

/// Whether a session was ended from the far side, or went silent before its handshake was done.
///
/// A raw session also ends with its connection, and its agent then waits only two seconds for us.
fn loses_sessions(schedule: &Schedule, played: &Played) -> bool {
    let goes_silent =
        schedule.mishaps.iter().any(|(_, mishap)| matches!(mishap, Mishap::SilentLink | Mishap::SilenceOne));
    let was_never_open = goes_silent && played.has_said("its agent did not answer in 20 s");
    let was_missed =
        played.has_said("while the connection to AWS was down") || played.has_said("may never have arrived");
    let loses_messages = schedule.impairment.loss > 0.0 || !schedule.mishaps.is_empty();
    let ended_unseen = schedule.is_ssh && !schedule.has_connector && loses_messages && was_missed;
    schedule.ends_sessions() || was_never_open || ended_unseen
}

/// Whether input that arrived may be reported as lost, because the destination's close came before its acknowledgement.
fn may_lack_proof(schedule: &Schedule, played: &Played) -> bool {
    let impairment = schedule.impairment;
    let is_disorderly = impairment.loss > 0.0 || !impairment.jitter.is_zero();
    // An old agent never repeats an acknowledgement that was lost with a link.
    let loses_acknowledgements = schedule.agent != AgentVersion::Current && !schedule.mishaps.is_empty();
    (is_disorderly || loses_acknowledgements)
        && !schedule.has_connector
        && played.has_said("closed the connection before all of its input was sent")
}

/// One connection of a schedule that has been played.
struct Case<'a> {
    schedule: &'a Schedule,
    played: &'a Played,
    exchange: &'a PlannedExchange,
    client: &'a ClientView,
}

impl Case<'_> {
    fn check(&self) -> Result<(), &'static str> {
        let request = self.exchange.request();
        let reply = self.exchange.reply();
        let arrivals: Vec<_> =
            self.played.arrived.iter().filter(|data| data.first() == request.first()).collect();
        if arrivals.len() > 1 {
            return Err("its request was sent twice");
        }
        if !reply.starts_with(self.client.reply()) {
            return Err("it got bytes that nobody had sent it");
        }
        if arrivals != [&request] {
            if !self.is_loss_reported() {
                return Err("its request was lost in silence");
            }
            if !self.may_lose_request() {
                return Err("its request was lost for no reason");
            }
        }
        if self.client.reply() != reply {
            // A signal before the end of stdin drops the reply by the user's own wish.
            let can_tell = self.exchange.manner == Manner::Converses
                && self.schedule.client == ClientKind::Stdio
                && self.schedule.stop_at.is_some();
            if !can_tell && !self.is_loss_reported() {
                return Err("its reply was cut in silence");
            }
            if !may_lose(self.schedule, self.played) {
                return Err("its reply was lost for no reason");
            }
        }
        if self.client.saw_error
            && !may_lose(self.schedule, self.played)
            && !may_lack_proof(self.schedule, self.played)
        {
            return Err("it was reset for no reason");
        }
        Ok(())
    }

    /// Whether its client saw an error, or else the tunnel both named this connection's loss and failed.
    fn is_loss_reported(&self) -> bool {
        if self.client.saw_error {
            return true;
        }
        if self.played.exit.is_ok() {
            return false;
        }
        let is_named = self
            .client
            .log
            .iter()
            .any(|line| line.text.contains("lost input") || line.text.starts_with("cut a"));
        let had_verdict = self
            .client
            .log
            .iter()
            .any(|line| line.text.starts_with("closed a") || line.text.starts_with("dropped a"));
        self.schedule.client == ClientKind::Stdio || is_named || (self.played.was_cut_short && !had_verdict)
    }

    /// One signal delivers the request of a client that has finished sending.
    fn may_lose_request(&self) -> bool {
        let schedule = self.schedule;
        let is_excused_by_stop = self.exchange.manner == Manner::Converses
            || schedule.second_signal_after.is_some()
            || self.played.has_said("no progress")
            || schedule.client == ClientKind::Stdio;
        loses_sessions(schedule, self.played) || (schedule.stop_at.is_some() && is_excused_by_stop)
    }
}
