//! The promise that every schedule is held to.

use super::plan::{Manner, PlannedExchange, Schedule};
use super::play::{ClientView, Played};
use crate::tunnel::local::connection::ClientKind;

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
        && !may_lose(schedule)
    {
        return Err(format!("the tunnel failed for no reason: {failure}"));
    }
    Ok(())
}

/// Whether anything happens that excuses a loss, so long as it is reported.
fn may_lose(schedule: &Schedule) -> bool {
    schedule.ends_sessions() || schedule.stop_at.is_some()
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
            // A client that converses knows the length of its reply, and a signal is the user's own wish.
            let can_tell = self.exchange.manner == Manner::Converses && self.schedule.stop_at.is_some();
            if !can_tell && !self.is_loss_reported() {
                return Err("its reply was cut in silence");
            }
            if !may_lose(self.schedule) {
                return Err("its reply was lost for no reason");
            }
        }
        if self.client.saw_error && !may_lose(self.schedule) {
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
            || self.played.log.iter().any(|line| line.text.contains("no progress"))
            || schedule.client == ClientKind::Stdio;
        schedule.ends_sessions() || (schedule.stop_at.is_some() && is_excused_by_stop)
    }
}
