//! One command on many nodes at once.

mod held;
mod printer;
mod report;

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::ends::Stops;
use super::{CommandLauncher, RemoteCommand, ShellJob};
use crate::aws::targets::FleetNode;
use crate::base::failure::Failure;
use crate::base::os::{self, StopRequest, StopRequests};
use crate::base::progress::show_live;
pub use printer::Format;
use printer::{NodeOutput, Printer};
use report::{Outcome, Tally};

/// How many nodes may be starting at once. That keeps the quota busy although some never answer, and keeps each wait
/// for a turn in it well inside the time for which a throttled start is retried.
const MAX_STARTING: usize = 24;
/// How much output may wait for a slow reader over all nodes, and for each one at the least.
const TOTAL_BACKLOG: usize = 12 << 20;
const MIN_BACKLOG: usize = 32 << 10;
/// How long the nodes have to end after a request to stop, and after a second one. A stuck reader can hold them up.
const STOP_TIME: Duration = Duration::from_secs(40);
const SECOND_STOP_TIME: Duration = Duration::from_secs(2);

/// A command, and the nodes that it is to run on.
pub struct FleetJob {
    pub command: RemoteCommand,
    pub nodes: Vec<FleetNode>,
    pub format: Format,
    /// The most nodes to run it on at once.
    pub parallel: usize,
    /// Whether a node that is listed as offline is waited for.
    pub waits_for_offline: bool,
}

/// What the nodes of a running job share.
struct Run<'a> {
    job: &'a FleetJob,
    launcher: &'a CommandLauncher,
    printer: Printer,
    tally: Tally<'a>,
    start_permits: Semaphore,
    /// Every request to stop so far.
    stops: watch::Sender<Vec<StopRequest>>,
}

/// One node's place in the list of requests to stop. It hears those from before it began too.
struct NodeStops {
    requests: watch::Receiver<Vec<StopRequest>>,
    heard: usize,
}

impl FleetJob {
    /// Runs the command, prints its output and a summary, and returns the status to exit with.
    pub async fn run(&self, launcher: &CommandLauncher, stops: &mut StopRequests) -> Result<u8> {
        os::raise_open_file_limit();
        let _any_output = os::allow_any_output();
        let run = Run {
            job: self,
            launcher,
            printer: Printer::new(self.format),
            tally: Tally::new(&self.nodes),
            start_permits: Semaphore::new(MAX_STARTING),
            stops: watch::Sender::default(),
        };
        let all =
            stream::iter(0..self.nodes.len()).for_each_concurrent(self.parallel, |index| run.on_node(index));
        tokio::select! {
            biased;
            () = run.pass_on_stops(stops) => {}
            () = all => {}
            never = show_live(&run.tally) => match never {},
        }
        let status = run.tally.summarise();
        run.printer.check().context("can't write the output")?;
        let first_stop = run.stops.borrow().first().copied();
        Ok(first_stop.map_or(status, StopRequest::exit_code))
    }

    fn backlog_of_each(&self) -> usize {
        (TOTAL_BACKLOG / self.parallel.min(self.nodes.len())).max(MIN_BACKLOG)
    }
}

impl Run<'_> {
    /// Tells the nodes of each request to stop, and returns once they are to be waited for no longer.
    async fn pass_on_stops(&self, stops: &mut StopRequests) {
        let first = tokio::select! {
            stop = stops.next() => stop,
            () = self.printer.broken() => StopRequest::OUTPUT_CLOSED,
        };
        self.stops.send_modify(|requests| requests.push(first));
        if let Ok(second) = timeout(STOP_TIME, stops.next()).await {
            self.stops.send_modify(|requests| requests.push(second));
            sleep(SECOND_STOP_TIME).await;
        }
    }

    async fn on_node(&self, index: usize) {
        let node = &self.job.nodes[index];
        let mut output = self.printer.for_node(node, self.job.backlog_of_each());
        let outcome = if node.is_online || self.job.waits_for_offline {
            self.run_command(index, &mut output).await
        } else {
            Outcome::Offline
        };
        self.tally.record(index, outcome.clone());
        output.finish(outcome).await;
    }

    async fn run_command(&self, index: usize, output: &mut NodeOutput) -> Outcome {
        let mut stops = NodeStops { requests: self.stops.subscribe(), heard: 0 };
        let permit = tokio::select! {
            biased;
            _ = stops.next() => return Outcome::NotStarted,
            permit = self.start_permits.acquire() => permit,
        };
        self.tally.record(index, Outcome::Unfinished);
        let node = self.job.nodes[index].id.clone();
        let launcher = self.launcher.for_one_of_fleet(node, self.job.backlog_of_each());
        // These are large, and a node that is only waiting its turn should have no room for them.
        let start = Box::pin(ShellJob::unattended(self.job.command.clone()).start(&launcher));
        let started = tokio::select! {
            biased;
            _ = stops.next() => return if launcher.has_called() { Outcome::Unfinished } else { Outcome::NotStarted },
            started = start => started,
        };
        drop(permit);
        let status = match started {
            Ok(started) => Box::pin(started.wait(launcher.target(), output, &mut stops)).await,
            Err(error) => Err(error),
        };
        match status {
            _ if stops.heard > 0 || self.printer.is_broken() => Outcome::Unfinished,
            Ok(status) => Outcome::Exited(status),
            Err(error) => Outcome::Failed(Failure::from(error)),
        }
    }
}

impl Stops for NodeStops {
    async fn next(&mut self) -> StopRequest {
        let requests = self.requests.wait_for(|requests| requests.len() > self.heard).await;
        let request = requests.expect("the run outlives its nodes")[self.heard];
        self.heard += 1;
        request
    }
}
