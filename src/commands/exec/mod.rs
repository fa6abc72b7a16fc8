//! `ssm-tunnel exec`

mod database;
mod placeholders;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use tracing::debug;

use super::plan::{DefaultPort, Plan};
use super::{options, print_json_lines};
use crate::aws::{Aws, Settings};
use crate::cli::{ExecArgs, TunnelArgs};
use crate::os::{self, StopRequests};
use crate::registry::ForwardRecord;
use crate::saved;
use crate::scope::Scope;
use database::Database;

pub async fn run(args: ExecArgs, settings: Settings, scope: &Scope) -> Result<ExitCode> {
    let mut stops = StopRequests::watch().context("can't watch for signals")?;
    let command = tokio::select! {
        prepared = prepare(&args, settings, scope) => prepared?,
        stop = stops.next() => return Ok(stop.exit_code().into()),
    };
    let name = command.get_program().display().to_string();
    crate::report::flushed().await;
    let status = os::run_child(command, &mut stops).await.with_context(|| format!("can't run {name}"))?;

    // The command may have written its last bytes and left, with those still on their way.
    let drained = scope.drain(stops.next()).await;
    match drained.err().or(scope.first_loss()) {
        Some(loss) if status == 0 => {
            Err(loss.context(format_args!("not all that {name} sent was delivered")).into())
        }
        _ => Ok(status.into()),
    }
}

async fn prepare(args: &ExecArgs, settings: Settings, scope: &Scope) -> Result<Command> {
    let saved = saved_tunnels(args)?;
    let TunnelArgs { session, listen, .. } = &args.tunnel;
    let asks_for_a_tunnel = session.node.target.is_some() || listen.has_destination();
    let tunnels = match &saved[..] {
        [] if args.export_credentials && !asks_for_a_tunnel => Vec::new(),
        [] => vec![&args.tunnel],
        saved => saved.iter().map(|it| &it.args.tunnel).collect(),
    };
    let bind = |tunnel| anyhow::Ok(Plan::new(tunnel, DefaultPort::Free)?.bind()?);
    let plans = tunnels.into_iter().map(bind).collect::<Result<Vec<_>>>()?;
    let listeners: Vec<_> = plans.iter().flat_map(|plan| &plan.forwards).collect();
    let values = placeholders::values(listeners.iter().map(|(listener, _)| listener.address()));
    let mut words = args.command.iter().map(|word| placeholders::replace(word, &values));
    let mut command = Command::new(words.next().context("there is no command")?);
    command.args(words);
    command.envs(values.iter().map(|(name, value)| (format!("SSM_TUNNEL_{}", name.to_uppercase()), value)));

    let database = args
        .rds_user
        .as_deref()
        .map(|user| Database::behind(listeners.first().copied(), user))
        .transpose()?;

    let identities = match &saved[..] {
        [] => vec![Aws::load(settings).await?],
        saved => options::identities(saved).await.into_iter().collect::<Result<_, _>>()?,
    };
    let opening = plans.into_iter().zip(&identities).map(|(plan, aws)| plan.open(aws, None, scope));
    let forwards = try_join_all(opening).await?.concat();
    let aws = &identities[0];
    if args.tunnel.json {
        print_json_lines(forwards.iter().map(|forward| ForwardRecord::of(forward)))?;
    }
    if let Some(database) = database {
        database.configure(aws, &mut command).await?;
    }
    if args.export_credentials {
        export_credentials(aws, &mut command).await?;
    }
    Ok(command)
}

fn saved_tunnels(args: &ExecArgs) -> Result<Vec<saved::Tunnel>> {
    if args.saved.is_empty() {
        return Ok(Vec::new());
    }
    let file = saved::File::read(args.config.as_deref())?;
    debug!("using {}", file.path().display());
    Ok(file.tunnels(&args.saved)?)
}

async fn export_credentials(aws: &Aws, command: &mut Command) -> Result<()> {
    let credentials = aws.credentials().await?;
    let expiry = credentials.expiry().map(|at| humantime::format_rfc3339_seconds(at).to_string());
    for (name, value) in [
        ("AWS_ACCESS_KEY_ID", Some(credentials.access_key_id())),
        ("AWS_SECRET_ACCESS_KEY", Some(credentials.secret_access_key())),
        ("AWS_SESSION_TOKEN", credentials.session_token()),
        ("AWS_CREDENTIAL_EXPIRATION", expiry.as_deref()),
        ("AWS_REGION", aws.region().ok()),
        ("AWS_DEFAULT_REGION", aws.region().ok()),
        // Some tools would prefer these, and so act as someone else.
        ("AWS_SECURITY_TOKEN", None),
        ("AWS_PROFILE", None),
        ("AWS_DEFAULT_PROFILE", None),
    ] {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(())
}
