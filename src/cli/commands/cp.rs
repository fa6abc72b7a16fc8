//! `ssm-tunnel cp`

use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use tracing::{info, warn};

use crate::aws::{Aws, Settings};
use crate::base::os::{ExitCode, StopRequest, StopRequests};
use crate::base::scope::Scope;
use crate::cli::CpArgs;
use crate::remote::CommandLauncher;
use crate::remote::copy::{CopyJob, CopyPhase};

pub async fn run(args: CpArgs, settings: Settings, scope: &Scope) -> Result<ExitCode> {
    let job = args.job()?;
    let target = args.node.required()?;
    let copy = async {
        let aws = Aws::load(settings).await?;
        let launcher = CommandLauncher::new(
            aws,
            target,
            args.node.reason.clone(),
            args.node.wait.unwrap_or_default(),
            scope,
        );
        job.run(&launcher).await.with_context(|| format!("can't copy {}", args.describe()))
    };
    let mut stops = StopRequests::watch()?;
    let status = tokio::select! {
        biased;
        stop = stop_when_safe(&job, &mut stops) => Ok(stop.exit_code().into()),
        copied = copy => match copied {
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
                Ok(StopRequest::OUTPUT_CLOSED.exit_code().into())
            }
            copied => copied.map(super::success),
        },
    };
    // A copy that is done must say so, or running it again would put a folder inside its own copy.
    if job.phase() == CopyPhase::Staging {
        super::exit_on_interrupt(stops);
    }
    status
}

/// Waits for a request to stop that is to be obeyed. Once files are taking their names, the copy is let finish.
async fn stop_when_safe(job: &CopyJob, stops: &mut StopRequests) -> StopRequest {
    let mut has_asked = false;
    loop {
        let stop = stops.next().await;
        match job.phase() {
            CopyPhase::Staging => return stop,
            CopyPhase::CommittingOnTarget if has_asked => {
                warn!("the target may go on replacing files for a while, though it leaves none half written");
                return stop;
            }
            _ => info!("Finishing, since files have begun to take their names."),
        }
        has_asked = true;
    }
}
