//! `ssm-tunnel exec`

mod database;
mod placeholders;
mod proxy;
mod saved;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::future::try_join_all;
use tracing::debug;

use super::print_json_lines;
use crate::aws::Aws;
use crate::background::registry::{self, ForwardRecord, Name};
use crate::base::os::{self, ExitCode, StopRequests};
use crate::base::scope::Scope;
use crate::cli::flags::{DefaultPort, GlobalArgs, TunnelArgs};
use crate::cli::saved::{Catalog, Flags, SavedTunnel, identities};
use crate::tunnel::BoundTunnel;
use database::Login;

/// Run a command, with tunnels that last as long as it does
///
/// The command finds its tunnel in SSM_TUNNEL_HOST and SSM_TUNNEL_PORT, and several in SSM_TUNNEL_PORT_1,
/// SSM_TUNNEL_PORT_2 and so on. In its arguments, {host}, {port} and {port_2} are replaced, except after a $;
/// write {{port}} for the text itself. The local port is a free one unless you choose it. With -D, HTTPS_PROXY and
/// its kin are set, and {proxy} is the URL.
///
/// Signals are passed on, and the tunnels stay up until the command ends. The exit status is the command's,
/// or 255 if ssm-tunnel itself fails.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel exec --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432 -- psql -h {host} -p {port}
  ssm-tunnel exec --tunnel db -- psql -h {host} -p {port}
  ssm-tunnel exec --target bastion -D 0 -- curl https://wiki.internal
  ssm-tunnel exec --role-arn arn:aws:iam::123456789012:role/deploy \\
      --export-credentials -- ./deploy.sh")]
pub struct ExecArgs {
    /// Use this tunnel or group from ssm-tunnel.toml, with any flags in place of its keys; repeat it for more
    #[arg(long = "tunnel", value_name = "NAME", group = "destination")]
    pub saved: Vec<Name>,

    /// Read --tunnel from this file, which may set every key, instead of looking for one
    #[arg(long, value_name = "FILE", requires = "saved")]
    pub config: Option<PathBuf>,

    /// Give the command the keys that ssm-tunnel uses, after any --role-arn; this needs no target
    #[arg(long)]
    pub export_credentials: bool,

    /// Set the variables with which psql, mysql and their kin log in to the first tunnel's database as this IAM user
    #[arg(long, value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    pub rds_user: Option<String>,

    /// The command and its arguments
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub tunnel: TunnelArgs,
}

pub async fn run(args: ExecArgs, global: GlobalArgs, scope: &Scope) -> Result<ExitCode> {
    let mut stops = StopRequests::watch().context("can't watch for signals")?;
    let command = tokio::select! {
        command = start_tunnels(&args, global, scope) => command?,
        stop = stops.next() => return Ok(stop.exit_code().into()),
    };
    let name = command.get_program().display().to_string();
    crate::base::report::flushed().await;
    let status = os::run_child(command, &mut stops).await.with_context(|| format!("can't run {name}"))?;

    // The command may have written its last bytes and left, with those still on their way.
    let drained = scope.drain(stops.next()).await;
    match drained.err().or(scope.first_loss()) {
        Some(loss) if status == ExitCode::SUCCESS => {
            Err(loss.context(format_args!("not all that {name} sent or was sent was delivered")).into())
        }
        _ => Ok(status),
    }
}

/// Starts the tunnels, and returns the command with all that it is to be told of them.
async fn start_tunnels(args: &ExecArgs, global: GlobalArgs, scope: &Scope) -> Result<Command> {
    let mut saved = saved_tunnels(args, &global)?;
    for tunnel in &saved {
        tunnel.flags.tunnel.listen.claim_addresses(DefaultPort::Free);
    }
    let identities = match &saved[..] {
        [] => vec![Aws::load(global.settings()?).await?],
        saved => identities(saved).await.into_iter().collect::<Result<_, _>>()?,
    };
    let TunnelArgs { session, listen, json, .. } = &args.tunnel;
    let asks_for_a_tunnel = session.node.target.is_some() || listen.has_destination();
    let (mut specs, mut databases) = (Vec::new(), Vec::new());
    if saved.is_empty() && (asks_for_a_tunnel || !args.export_credentials) {
        let mut tunnel = args.tunnel.clone();
        databases.push(tunnel.resolve_rds(&identities[0]).await?);
        specs.push(tunnel.spec(DefaultPort::Free)?);
    }
    for (tunnel, aws) in saved.iter_mut().zip(&identities) {
        databases.push(tunnel.flags.tunnel.resolve_rds(aws).await?);
        specs.push(saved::spec(tunnel, &args.tunnel, aws)?);
    }
    let mut bound = specs.into_iter().map(registry::bind).collect::<Result<Vec<_>, _>>()?;
    let values = placeholders::values(&bound);
    let mut words = args.command.iter().map(|word| placeholders::replace(word, &values));
    let mut command = os::command(words.next().context("there is no command")?);
    command.args(words);
    command.envs(values.iter().map(|(name, value)| (format!("SSM_TUNNEL_{}", name.to_uppercase()), value)));
    if let Some(address) = bound.iter().find_map(BoundTunnel::proxy) {
        proxy::configure(&address.proxy_url(), &mut command);
    }
    saved::set_variables(&saved, &bound, &mut command);

    let saved_user =
        saved.iter().enumerate().find_map(|(index, it)| Some((index, it.flags.rds_user.as_ref()?)));
    let login = args.rds_user.as_ref().map(|user| (0, user)).or(saved_user).map(|(index, user)| {
        let in_rds = databases.into_iter().nth(index).flatten();
        Login::new(bound.get_mut(index), in_rds, user, &identities[index], &command)
    });
    let login = login.transpose()?;

    let starts =
        bound.into_iter().zip(&identities).map(|(bound, aws)| registry::start(bound, aws, None, scope));
    let (tunnels, aws) = (try_join_all(starts).await?, &identities[0]);
    print_json_lines(tunnels.iter().filter(|_| *json).flat_map(|it| ForwardRecord::all(&it.forwards)))
        .await?;
    if let Some(login) = login {
        login.configure(&mut command, scope).await?;
    }
    if args.export_credentials {
        export_credentials(aws, &mut command).await?;
    }
    Ok(command)
}

fn saved_tunnels(args: &ExecArgs, global: &GlobalArgs) -> Result<Vec<SavedTunnel>> {
    if args.saved.is_empty() {
        return Ok(Vec::new());
    }
    let catalog = Catalog::read(args.config.as_deref())?;
    debug!("using {}", catalog.paths());
    let flags = Flags { tunnel: args.tunnel.clone(), global: global.clone(), ..Flags::default() };
    let tunnels = catalog.tunnels(&args.saved, &flags)?;
    saved::vet(&tunnels, args.rds_user.is_some())?;
    Ok(tunnels)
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
