//! `ssm-tunnel forward`

use anyhow::Result;
use clap::Args;
use tracing::{info, warn};

use crate::aws::Aws;
use crate::background::registry::{self, ForwardRecord, Name, Naming, Registry};
use crate::background::{Background, Ensured, Job};
use crate::base::os::{self, ExitCode};
use crate::base::progress::while_connecting;
use crate::base::scope::Scope;
use crate::cli::database::{self, Asking};
use crate::cli::display::{self, ForwardRow};
use crate::cli::flags::{PositionalTarget, TunnelArgs};
use crate::cli::output::print_json_lines;
use crate::cli::running::{ProjectArgs, Running};
use crate::cli::saved::refuse_saved_name;
use crate::cli::stopping::OnStop;
use crate::tunnel::TunnelSpec;
use crate::tunnel::settings::{DefaultPort, IdentityArgs, IdleArgs, TunnelSettings};

/// Listen on a local port, and forward each connection through a target
///
/// It listens on the remote port's number unless you choose another, or on a free port if that number is under
/// 1024. The port stays open until you stop the command. A dropped link to AWS is resumed without disturbing open
/// connections, and a session that has ended is replaced on the next connection.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel forward --target i-0123456789abcdef0 --remote-host db.internal \\
      --port 5432
  ssm-tunnel forward --target i-0123456789abcdef0 --port 80 --local-port 8080 \\
      --detach --name web
  ssm-tunnel forward --target i-0123456789abcdef0 -L 5432:db.internal:5432 \\
      -L 6379:cache.internal:6379
  ssm-tunnel forward bastion --document Acme-OrdersDb --local-port 5432
  ssm-tunnel forward --rds orders --rds-user app --rds-login
  ssm-tunnel forward --target i-0123456789abcdef0 -D 1080 \\
      --route '*.corp.internal'
  sudo ssm-tunnel forward --target i-0123456789abcdef0 --transparent \\
      --route '*.corp.internal' --route 10.0.0.0/16")]
pub struct ForwardArgs {
    #[command(flatten)]
    pub positional: PositionalTarget,

    #[command(flatten)]
    pub tunnel: TunnelArgs,

    /// Go into the background once the tunnel is usable, unless the same tunnel is there already
    #[arg(long)]
    pub detach: bool,

    /// What `status` and `stop` call this tunnel [default with --detach: after its destination, as in db-5432]
    #[arg(long)]
    pub name: Option<Name>,

    #[command(flatten)]
    pub idle: IdleArgs,
}

impl ForwardArgs {
    pub fn settings(&self, identity: IdentityArgs) -> TunnelSettings {
        TunnelSettings { idle: self.idle.clone(), ..self.tunnel.settings(identity) }
    }
}

pub async fn run(args: ForwardArgs, identity: IdentityArgs, scope: &Scope) -> Result<ExitCode> {
    let settings = args.settings(identity);
    refuse_saved_name(&settings, "up")?;
    if args.detach {
        OnStop::Reraise.run(scope, in_the_background(args, settings, scope)).await
    } else {
        serve(scope, in_the_foreground(args, settings, scope)).await
    }
}

/// Runs tunnels in the foreground until they are stopped. A loss of input at any time is a failure, unless `stop` has
/// reported it.
pub async fn serve(
    scope: &Scope,
    tunnels: impl Future<Output = Result<impl Into<ExitCode>>>,
) -> Result<ExitCode> {
    let status = OnStop::Succeed.run(scope, tunnels).await?;
    match scope.dated_first_loss() {
        Some(loss) if status == ExitCode::SUCCESS => Err(loss.context("not all input was delivered").into()),
        _ => Ok(status),
    }
}

/// Tells systemd that the tunnels are usable, if it has asked to be told.
pub fn announce_readiness() {
    if let Err(error) = os::notify_ready() {
        warn!("can't tell systemd that the tunnel is ready: {error}");
    }
}

/// Leaves the new tunnels running, and says how to stop them.
pub async fn detach(background: Background) -> Result<()> {
    let ids = background.detach().await?;
    if ids.is_empty() {
        return Ok(());
    }
    let names: Vec<_> =
        match async { Running::find(&Registry::locate()?, &ProjectArgs::default()).await }.await {
            Ok(known) => ids.iter().map(|id| known.label(id)).collect(),
            Err(_) => ids.iter().map(ToString::to_string).collect(),
        };
    info!("Running in the background until `ssm-tunnel stop {}`", names.join(" "));
    Ok(())
}

async fn in_the_foreground(args: ForwardArgs, settings: TunnelSettings, scope: &Scope) -> Result<()> {
    let (spec, aws) = plan(settings).await?;
    // The name is claimed before the port is bound, because "already running" says more than "address in use".
    let registration = match &args.name {
        Some(name) => Some(Registry::locate()?.claim(&name.clone().into(), scope).await?),
        None => None,
    };
    let text = format!("Connecting to {}", spec.target);
    let bound = registry::bind(spec, None)?;
    let tunnel = while_connecting(&text, registry::start(bound, &aws, registration.as_ref(), scope)).await?;

    let forwards = ForwardRecord::all(&tunnel.forwards);
    for forward in &forwards {
        info!("Forwarding {forward}");
        database::mention_password(forward);
    }
    if args.tunnel.json {
        print_json_lines(&forwards).await?;
    }
    announce_readiness();
    let rows = tunnel.forwards.iter().cloned().map(ForwardRow::new).collect();
    tokio::select! {
        () = tunnel.ended() => Ok(()),
        never = display::show(rows) => never,
    }
}

async fn in_the_background(args: ForwardArgs, settings: TunnelSettings, scope: &Scope) -> Result<()> {
    let (spec, aws) = plan(settings).await?;
    let naming = match args.name {
        Some(name) => Naming::Exactly(name.into()),
        None => Naming::Generated(Name::for_tunnel(&spec)),
    };
    let text = format!("Connecting to {}", spec.target);
    let job = Job::new(spec, naming);
    let background = Background::new(scope);
    let Ensured { record, is_new } = while_connecting(&text, background.ensure(&job, &aws)).await?;

    for forward in &record.forwards {
        if is_new {
            info!("Forwarding {forward}");
        } else {
            info!("Already forwarding {forward}, as the tunnel {}", record.name);
        }
        database::mention_password(forward);
    }
    if args.tunnel.json {
        print_json_lines(&record.forwards).await?;
    }
    detach(background).await
}

async fn plan(mut settings: TunnelSettings) -> Result<(TunnelSpec, Aws)> {
    let aws = Aws::load(settings.identity.resolve()?).await?;
    database::look_up(&mut settings, &aws, Asking::Allowed).await?;
    Ok((settings.listening_spec(DefaultPort::SameAsRemote)?, aws))
}
