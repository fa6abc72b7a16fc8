//! The command's end of the pipes to its worker.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tracing::error;
use tracing::level_filters::LevelFilter;

use super::worker::{ANSWER_MARK, FLAG, WorkerRequest};
use crate::aws::net::own_addresses;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::Scope;
use crate::base::{os, report};

/// A request in JSON, and where its answer goes.
type Question = (Value, oneshot::Sender<Result<Value, Failure>>);

/// A handle to a worker, which is spawned when it is first asked for something.
pub struct Worker {
    scope: Scope,
    questions: OnceLock<mpsc::UnboundedSender<Question>>,
}

impl Worker {
    pub fn new(scope: Scope) -> Self {
        Self { scope, questions: OnceLock::new() }
    }

    pub fn is_running(&self) -> bool {
        self.questions.get().is_some()
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: WorkerRequest) -> Result<T, Failure> {
        // JSON has no way to write a path that is not UTF-8.
        let request = serde_json::to_value(request)
            .map_err(|why| Kind::Usage.because(format!("can't detach: {why}")))?;
        let questions = self.questions.get_or_init(|| self.spawn());
        let (sender, answer) = oneshot::channel();
        let _ = questions.send((request, sender));
        let gone = || Kind::Other.because("the background process failed, or was stopped by a signal");
        let Ok(answer) = answer.await else { return Err(gone()) };
        serde_json::from_value(answer?).map_err(|_| gone())
    }

    /// Starts the task that talks to the worker, and returns the way to it.
    fn spawn(&self) -> mpsc::UnboundedSender<Question> {
        let (questions, inbox) = mpsc::unbounded_channel();
        let scope = self.scope.clone();
        self.scope.spawn_with_clean_up(async move {
            if let Err(why) = run(inbox, scope).await {
                error!("can't use a background process: {why}");
            }
        });
        questions
    }
}

/// Spawns the worker, sends it the questions, and relays its log until it has detached or exited. Once our scope stops,
/// its stdin is closed, which stops it unless it has detached.
async fn run(mut inbox: mpsc::UnboundedReceiver<Question>, scope: Scope) -> std::io::Result<()> {
    let mut arguments = vec![FLAG.to_owned(), LevelFilter::current().to_string()];
    arguments.extend(own_addresses::all().iter().map(ToString::to_string));
    let (stdin, stderr) = os::spawn_worker(&arguments)?;
    let mut stdin = Some(stdin);
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut unanswered = HashMap::new();
    let mut next_id = 0_u64;
    loop {
        tokio::select! {
            () = scope.stopped(), if stdin.is_some() => stdin = None,
            Some((request, sender)) = inbox.recv() => if let Some(stdin) = &mut stdin {
                // A worker that has exited shows as the end of its stderr.
                let _ = stdin.write_all(format!("{}\n", json!((next_id, request))).as_bytes()).await;
                unanswered.insert(next_id, sender);
                next_id += 1;
            },
            line = lines.next_segment() => {
                let Some(line) = line? else { return Ok(()) };
                let line = String::from_utf8_lossy(&line);
                let Some(answer) = line.strip_prefix(ANSWER_MARK) else {
                    report::write_stderr(format!("{line}\n"));
                    continue;
                };
                let (id, answer): (u64, _) = serde_json::from_str(answer)?;
                if let Some(sender) = unanswered.remove(&id) {
                    let _ = sender.send(answer);
                }
            }
        }
    }
}
