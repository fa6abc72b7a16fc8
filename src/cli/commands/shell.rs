//! `ssm-tunnel shell`

use anyhow::Result;

use crate::aws::targets::{Selector, Target};
use crate::aws::{Aws, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::os::{ExitCode, StopRequests};
use crate::base::scope::Scope;
use crate::cli::ShellArgs;
use crate::cli::display::while_connecting;
use crate::remote::{CommandLauncher, ShellJob};

const USER_HINT: &str =
    "Session Manager chooses the user, so leave the user out, and use sudo to act as another";

pub async fn run(args: ShellArgs, settings: Settings, scope: &Scope) -> Result<ExitCode> {
    if let Some(user) = &args.login_name {
        return Err(Kind::Usage.because(format!("can't log in as {user}")).hint(USER_HINT).into());
    }
    let job = ShellJob::new(args.remote_command(), args.tty, args.input(), args.document, args.parameters)?;
    let target = args.node.required()?;
    let start = async {
        let aws = Aws::load(settings).await?;
        let wait = args.node.wait.unwrap_or_default();
        job.start(&CommandLauncher::new(aws, target.clone(), args.node.reason, wait, scope)).await
    };
    let mut stops = StopRequests::watch()?;
    let text = format!("Connecting to {target}");
    let status = tokio::select! {
        started = while_connecting(&text, start) => match started {
            Ok(started) => started.wait(&target, &mut stops).await,
            Err(error) => Err(with_user_hint(error.into(), &target).into()),
        },
        stop = stops.next() => Ok(stop.exit_code()),
    };
    super::exit_on_interrupt(stops);
    status.map(ExitCode::from)
}

/// Explains a target that was not found and looks like ssh's `user@host`. It is looked up first, since a name may have an `@`.
fn with_user_hint(failure: Failure, target: &Target) -> Failure {
    match &target.selector {
        Selector::Name(name) if failure.kind == Kind::TargetAbsent && name.contains('@') => {
            failure.hint(USER_HINT)
        }
        _ => failure,
    }
}
