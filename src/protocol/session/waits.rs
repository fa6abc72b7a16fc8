//! What a session is waiting for, and when it probes an agent that is silent.

use std::time::{Duration, Instant};

use super::{Event, SessionState};
use crate::protocol::end::End;
use crate::protocol::handshake::{Framing, SessionType};
use crate::protocol::stall::Stall;

/// The time between no-ops: well inside the shortest idle timeout (60 s) and old agents' smux timeout (30 s).
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// The time between probes for a raw port's reply. One is overdue within the 2 s for which an ending agent waits.
const REPLY_PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// The time without an acknowledgement, on a healthy link, that means the destination has stopped reading.
const STALLED_AFTER: Duration = Duration::from_secs(3);

impl SessionState {
    /// What the session is waiting for, if it is stuck. This is the only test of that: the pool, the warnings, the
    /// probes and a command's time limit all follow it.
    pub fn stall(&self, now: Instant) -> Option<Stall> {
        self.stall_since(now).map(|(stall, _)| stall)
    }

    /// Reports a stall that has lasted a while, and ends the session if it has reached its limit.
    pub(super) fn check_stall(&mut self, now: Instant) {
        if let Some(stall) = self.stall_timer.poll_report(now)
            && self.is_reported(stall)
        {
            self.events.push_back(Event::Stalled(stall));
        }
        if let Some((stall, at)) = self.stall_limit()
            && at <= now
        {
            self.handle_end(now, End::Stalled(stall));
        }
    }

    /// The stall, and when it began. Time in which we had no link, or were not reading it, doesn't count.
    pub(super) fn stall_since(&self, now: Instant) -> Option<(Stall, Instant)> {
        if self.is_backed_up() {
            return Some((Stall::SlowReader, now));
        }
        let listening_since = self.listening_since?;
        if let Some(waiting_since) = self.channel.sender().waiting_since() {
            let since = waiting_since.max(listening_since);
            if since + STALLED_AFTER <= now {
                return Some((Stall::Input, since));
            }
        }
        let since = self.output_timing.last_output().max(listening_since);
        if self.channel.receiver().has_gap() || self.streams.is_mid_frame() {
            return Some((Stall::MissingOutput, since));
        }
        // Only a command with no pty is unpaced, so any burst of its output may be over the gateway's limit.
        // A raw port's output that stops short is probed too, since its end would otherwise pass for the whole.
        if self.was_paused || self.is_command() || (self.is_raw_port() && self.output_timing.last_was_full())
        {
            return Some((Stall::Paused, since));
        }
        None
    }

    /// Whether a stall is worth reporting. A probe ends any pause, so silence after it is normal, unless a command's
    /// burst of output broke off in the middle.
    fn is_reported(&self, stall: Stall) -> bool {
        stall != Stall::Paused
            || (self.is_command() && (self.output_timing.last_was_full() || self.was_paused))
    }

    /// When to give up on a command's stall. Nothing on its side blocks, unlike a port's destination.
    pub(super) fn stall_limit(&self) -> Option<(Stall, Instant)> {
        if self.is_command() { self.stall_timer.limit() } else { None }
    }

    fn is_raw_port(&self) -> bool {
        let Some(agent) = &self.agent else { return false };
        agent.session_type == SessionType::Port && agent.framing() == Framing::Raw
    }

    fn is_command(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.session_type == SessionType::Command)
    }

    /// When to check that a silent agent can be heard, while only its end can say that a raw port's reply is whole.
    fn reply_probe_deadline(&self) -> Option<Instant> {
        let is_waiting = self.is_raw_port() && self.streams.has_finished_input() && self.is_settled();
        if !is_waiting || self.is_backed_up() {
            return None;
        }
        Some(self.last_sent.max(self.output_timing.last_output()) + REPLY_PROBE_INTERVAL)
    }

    /// When a message that carries nothing is next due, as a probe or a keep-alive.
    pub(super) fn no_op_deadline(&self) -> Option<Instant> {
        self.reply_probe_deadline().or_else(|| self.keepalive_deadline())
    }

    /// When the next keep-alive is due. Only a session in use gets them, so an administrator's idle timeout still works.
    fn keepalive_deadline(&self) -> Option<Instant> {
        let agent = self.agent.as_ref()?;
        if agent.framing() != Framing::Smux || self.streams.has_input() {
            return None;
        }
        let wanted = agent.needs_smux_keepalive() || (self.options.keepalive && self.streams.live() > 0);
        if wanted { Some(self.last_sent + KEEPALIVE_INTERVAL) } else { None }
    }
}
