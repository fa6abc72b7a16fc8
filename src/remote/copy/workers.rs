//! The sessions of one copy, and how they share its ranges.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tracing::{debug, info};

use super::encoding::Encoding;
use super::request::ShellRequest;
use super::schedule::{ClaimedRange, RangeSchedule};
use super::shell::{Program, RemoteShell, ShellReply};
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};
use crate::base::os;
use crate::base::progress::{self, ProgressBar};
use crate::remote::CommandLauncher;

const DEFAULT_MAX_SESSIONS: usize = 8;
/// The bytes that make another session worth its start.
const BYTES_PER_SESSION: u64 = 2 << 20;
/// How many ranges a session has on their way, so that it never waits for a round trip.
const PIPELINE: usize = 3;
/// How many ranges go plain after one that didn't compress.
const PLAIN_RUN: u8 = 8;
/// How many times each session may be lost, with nothing copied in between.
const MAX_LOSSES: usize = 3;
/// How long to keep trying to replace a lost session.
const REPLACE_WITHIN: Duration = Duration::from_secs(60);

/// The bytes of a copy, in either direction. Its methods may block.
pub trait CopyPayload: Send + Sync {
    fn size(&self) -> u64;

    /// Makes the request that copies a range.
    fn request(&self, range: Range<u64>, encoding: Encoding) -> Result<ShellRequest>;

    /// Takes the reply to that request.
    fn accept(&self, range: Range<u64>, encoding: Encoding, reply: ShellReply) -> Result<RangeOutcome>;
}

/// What became of a range whose reply has come.
pub enum RangeOutcome {
    Whole,
    /// The range must be asked for again, which the payload will do in another way.
    Retry,
}

/// The sessions of one copy, whether they are starting or idle. Those at work belong to the transfer.
pub struct Workers<'a> {
    launcher: &'a CommandLauncher,
    program: &'a Program,
    max_sessions: Option<usize>,
    /// How many sessions have been asked for, not counting replacements.
    sessions: usize,
    starting: FuturesUnordered<LocalBoxFuture<'a, Result<RemoteShell, Failure>>>,
    idle: Vec<RemoteShell>,
    /// The failure of the latest session that did not start.
    failure: Option<Failure>,
}

impl<'a> Workers<'a> {
    pub fn new(launcher: &'a CommandLauncher, program: &'a Program, max_sessions: Option<usize>) -> Self {
        let starting = FuturesUnordered::new();
        Self { launcher, program, max_sessions, sessions: 0, starting, idle: Vec::new(), failure: None }
    }

    /// Asks for as many sessions as are worth having for `size` bytes, and at least one.
    pub async fn grow_for(&mut self, size: u64) -> Result<(), Failure> {
        let worthwhile = size.div_ceil(BYTES_PER_SESSION).max(1);
        let most = match self.max_sessions {
            Some(most) => most,
            None if worthwhile > 1 && self.launcher.is_charged().await? => {
                info!(
                    "Using one session, since AWS charges for each on a hybrid node. `--sessions 8` would be faster."
                );
                1
            }
            None => DEFAULT_MAX_SESSIONS,
        };
        while (self.sessions as u64) < worthwhile.min(most as u64) {
            self.sessions += 1;
            self.starting.push(Box::pin(RemoteShell::start(self.launcher, self.program)));
        }
        Ok(())
    }

    /// Lets sessions start while `work` is done.
    pub async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                output = &mut work => return output,
                Some(started) = self.starting.next() => self.on_started(started),
            }
        }
    }

    /// Takes the session that was last known to work, or else the first to start.
    pub async fn take(&mut self) -> Result<RemoteShell, Failure> {
        loop {
            if let Some(shell) = self.idle.pop() {
                return Ok(shell);
            }
            let started = self.starting.next().await.ok_or_else(|| self.exhausted())?;
            self.on_started(started);
        }
    }

    pub fn put_back(&mut self, shell: RemoteShell) {
        self.idle.push(shell);
    }

    /// Copies the ranges of `payload` that `journal` lacks.
    pub async fn transfer(&mut self, payload: Arc<dyn CopyPayload>, journal: &[u8]) -> Result<(), Failure> {
        let schedule = RangeSchedule::new(payload.size(), journal, self.sessions * PIPELINE);
        let progress = ProgressBar::new(payload.size() - schedule.unclaimed(), payload.size());
        if progress.done() > 0 {
            info!("Continuing from the {} that had arrived.", progress::size(progress.done()));
        }
        let transfer = Transfer { payload, schedule, progress, losses: Cell::new(0) };
        progress::with_progress(&transfer.progress, self.share_out(&transfer)).await
    }

    /// Gives up the sessions that are still starting, and lets the others exit.
    pub async fn finish(self) {
        drop(self.starting);
        join_all(self.idle.into_iter().map(|shell| shell.script.finish())).await;
    }

    /// Puts each session to work as it comes free, until every range has been copied.
    async fn share_out(&mut self, transfer: &Transfer) -> Result<(), Failure> {
        let mut busy = FuturesUnordered::new();
        while !busy.is_empty() || transfer.schedule.unclaimed() > 0 {
            if transfer.schedule.unclaimed() > 0 {
                busy.extend(self.idle.drain(..).map(|shell| transfer.work(shell)));
            }
            tokio::select! {
                Some(started) = self.starting.next() => self.on_started(started),
                Some(outcome) = busy.next() => match outcome {
                    Ok(shell) => self.idle.push(shell),
                    Err(loss @ Failure { kind: Kind::Lost, .. }) => self.replace(loss, &transfer.losses)?,
                    Err(failure) => return Err(failure),
                },
                else => return Err(self.exhausted()),
            }
        }
        Ok(())
    }

    fn replace(&mut self, loss: Failure, losses: &Cell<usize>) -> Result<(), Failure> {
        losses.update(|count| count + 1);
        if losses.get() > MAX_LOSSES * self.sessions {
            return Err(loss);
        }
        info!("Starting another session, because {loss}.");
        let launcher = self.launcher;
        let program = self.program;
        let replacement = retry(REPLACE_WITHIN, move || RemoteShell::start(launcher, program));
        self.starting.push(Box::pin(replacement));
        Ok(())
    }

    fn on_started(&mut self, started: Result<RemoteShell, Failure>) {
        match started {
            Ok(shell) => self.idle.push(shell),
            Err(failure) => {
                debug!("there is one session fewer: {failure}");
                self.failure = Some(failure);
            }
        }
    }

    fn exhausted(&mut self) -> Failure {
        self.failure.take().unwrap_or_else(|| Kind::Lost.because("no session is left"))
    }
}

/// What the sessions share while they copy.
struct Transfer {
    payload: Arc<dyn CopyPayload>,
    schedule: RangeSchedule,
    progress: ProgressBar,
    /// How many sessions have been lost since a range last arrived.
    losses: Cell<usize>,
}

/// A range whose request has been sent, and whose reply is awaited.
struct RequestedRange<'a> {
    claim: ClaimedRange<'a>,
    encoding: Encoding,
    /// The number of bytes of input that went with the request.
    sent: usize,
}

impl Transfer {
    /// Copies ranges until none is unclaimed.
    async fn work(&self, shell: RemoteShell) -> Result<RemoteShell, Failure> {
        let mut on_their_way = VecDeque::new();
        let mut plain_run = 0_u8;
        loop {
            while on_their_way.len() < PIPELINE
                && let Some(claim) = self.schedule.claim()
            {
                let encoding = if plain_run > 0 { Encoding::Plain } else { shell.encoding };
                plain_run = plain_run.saturating_sub(1);
                on_their_way.push_back(self.request(&shell, claim, encoding).await?);
            }
            let Some(requested) = on_their_way.pop_front() else { return Ok(shell) };
            let reply = unless_interrupted(&shell, shell.receive()).await??;
            let carried = (requested.sent + reply.output.len()) as u64;
            if requested.encoding == Encoding::Gzip && carried >= requested.claim.len() {
                plain_run = PLAIN_RUN;
            }
            self.accept(requested, reply).await?;
        }
    }

    /// Sends the request for a range, once the session has room for it.
    async fn request<'a>(
        &self,
        shell: &RemoteShell,
        claim: ClaimedRange<'a>,
        encoding: Encoding,
    ) -> Result<RequestedRange<'a>, Failure> {
        let payload = self.payload.clone();
        let range = claim.range.clone();
        let request = os::off_thread(move || payload.request(range, encoding)).await?;
        unless_interrupted(shell, shell.script.has_room()).await?;
        shell.send(&request);
        Ok(RequestedRange { claim, encoding, sent: request.input.len() })
    }

    /// Gives the payload a range's reply. Unless the range is whole, it goes back to the schedule.
    async fn accept(&self, requested: RequestedRange<'_>, reply: ShellReply) -> Result<(), Failure> {
        let RequestedRange { claim, encoding, .. } = requested;
        let payload = self.payload.clone();
        let range = claim.range.clone();
        let outcome = os::off_thread(move || payload.accept(range, encoding, reply)).await?;
        if let RangeOutcome::Whole = outcome {
            self.progress.advance(claim.len());
            self.losses.set(0);
            claim.complete();
        }
        Ok(())
    }
}

/// Waits for the target. Only such waits count as its silence, and not those for our own disk.
///
/// A session that loses its link is given up, and not resumed: the agent would take minutes to resend what a new one
/// gets in seconds.
async fn unless_interrupted<T>(shell: &RemoteShell, wait: impl Future<Output = T>) -> Result<T, Failure> {
    tokio::select! {
        biased;
        loss = shell.script.interrupted() => Err(loss),
        output = wait => Ok(output),
    }
}
