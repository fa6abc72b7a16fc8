//! What a request to stop, such as Ctrl-C, does to a command.
//!
//! Work is raced against the request by [`unless`], which turns it into an error. [`OnStop`] then says what the caller
//! sees. A command that watches for no request is simply killed by one.

use std::io::{self, ErrorKind};

use anyhow::{Context, Error, Result, anyhow};

use crate::aws;
use crate::base::os::{ExitCode, StopRequest, StopRequests};
use crate::base::report;
use crate::base::scope::Scope;

/// How a command exits once it has been stopped.
#[derive(Clone, Copy)]
pub enum OnStop {
    /// It succeeds, because its usual end is a request to stop. An unusual request gives that request's status.
    Succeed,
    /// It fails, because its caller takes success to mean that it finished.
    Fail,
    /// It exits with the status that a shell gives a process which the request has killed.
    ExitWithStatus,
    /// It is killed by the request after all, once `main` has ended its sessions and saved its login.
    Reraise,
}

impl OnStop {
    /// Runs a command until it ends or is asked to stop, and then delivers its clients' input. A further request skips
    /// that.
    pub async fn run(
        self,
        scope: &Scope,
        command: impl Future<Output = Result<impl Into<ExitCode>>>,
    ) -> Result<ExitCode> {
        let mut stops = watch()?;
        let outcome = unless(stops.next(), command).await;
        let drained = scope.drain(stops.next()).await;
        exit_on_interrupt(stops);
        // The command's own failure outranks a loss of input, and that outranks a request to stop.
        let has_failed = outcome.as_ref().is_err_and(|error| !error.is::<StopRequest>());
        if !has_failed {
            drained?;
        }
        self.conclude(outcome.map(Into::into))
    }

    /// Turns the outcome of a command that may have been stopped into the process's.
    pub fn conclude(self, outcome: Result<ExitCode>) -> Result<ExitCode> {
        let Err(error) = &outcome else { return outcome };
        let Some(&stop) = error.downcast_ref::<StopRequest>() else { return outcome };
        match self {
            Self::Succeed if stop.is_routine() => Ok(ExitCode::SUCCESS),
            Self::Succeed | Self::ExitWithStatus => Ok(stop.exit_code().into()),
            Self::Fail => Err(anyhow!("{stop}")),
            Self::Reraise => outcome,
        }
    }
}

/// Starts to catch requests to stop. From now on, none of them ends the process by itself.
pub fn watch() -> Result<StopRequests> {
    StopRequests::watch().context("can't watch for signals")
}

/// Runs `work` unless `stop` comes first, in which case the request is the error.
pub async fn unless<T>(
    stop: impl Future<Output = StopRequest>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        stop = stop => Err(stop.into()),
        outcome = work => outcome,
    }
}

/// Takes the closing of stdout for a request to stop, as most programs do, and passes any other error on.
pub fn if_stdout_closed(error: Error) -> Error {
    match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => StopRequest::OUTPUT_CLOSED.into(),
        _ => error,
    }
}

/// Makes Ctrl-C exit from now on, without waiting for any clean-up but that of credentials.
pub fn exit_on_interrupt(mut stops: StopRequests) {
    tokio::spawn(async move {
        while stops.next().await != StopRequest::INTERRUPT {}
        aws::finish_renewals().await;
        report::finish();
        std::process::exit(StopRequest::INTERRUPT.exit_code().into());
    });
}
