//! `ssm-tunnel forward`

use anyhow::Result;
use clap::Args;
use tracing::info;

use super::print_json_lines;
use crate::aws::{Aws, Settings};
use crate::background::registry::{self, ForwardRecord, Name, Naming, Registry};
use crate::background::{Background, Ensured, Job};
use crate::base::scope::Scope;
use crate::cli::display::{self, Row};
use crate::cli::flags::{DefaultPort, IdleArgs, TunnelArgs};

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
  ssm-tunnel forward --target i-0123456789abcdef0 -D 1080 \\
      --route '*.corp.internal'")]
pub struct ForwardArgs {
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

pub async fn in_the_foreground(mut args: ForwardArgs, settings: Settings, scope: &Scope) -> Result<()> {
    let aws = Aws::load(settings).await?;
    args.tunnel.resolve_rds(&aws).await?;
    let spec = args.idle.limit(args.tunnel.spec(DefaultPort::SameAsRemote)?);
    // Before binding, because "already running" says more than "address in use".
    let registration = match &args.name {
        Some(name) => Some(Registry::locate()?.claim(name, scope).await?),
        None => None,
    };
    let (text, bound) = (format!("Connecting to {}", spec.target), registry::bind(spec)?);
    let tunnel =
        display::while_connecting(&text, registry::start(bound, &aws, registration.as_ref(), scope)).await?;
    announce(&ForwardRecord::all(&tunnel.forwards), args.tunnel.json).await?;
    tokio::select! {
        () = tunnel.ended() => Ok(()),
        never = display::show(tunnel.forwards.iter().cloned().map(Row::new).collect()) => never,
    }
}

pub async fn in_the_background(mut args: ForwardArgs, settings: Settings, scope: &Scope) -> Result<()> {
    let aws = Aws::load(settings).await?;
    args.tunnel.resolve_rds(&aws).await?;
    let spec = args.idle.limit(args.tunnel.spec(DefaultPort::SameAsRemote)?);
    let naming = args.name.map_or_else(|| Naming::Generated(Name::for_tunnel(&spec)), Naming::Exactly);
    let (text, job) = (format!("Connecting to {}", spec.target), Job::new(spec, naming));
    let background = Background::new(scope);
    let Ensured { record, is_new } = display::while_connecting(&text, background.ensure(&job, &aws)).await?;
    if is_new {
        announce(&record.forwards, args.tunnel.json).await?;
    } else {
        for forward in &record.forwards {
            info!("Already forwarding {forward}, as the tunnel {}", record.name);
        }
        print_json_lines(record.forwards.iter().filter(|_| args.tunnel.json)).await?;
    }
    detach(background).await
}

/// Leaves the new tunnels running, and says how to stop them.
pub async fn detach(background: Background) -> Result<()> {
    let names = background.detach().await?;
    if !names.is_empty() {
        info!("Running in the background until `ssm-tunnel stop {}`", names.join(" "));
    }
    Ok(())
}

async fn announce(forwards: &[ForwardRecord], json: bool) -> Result<()> {
    forwards.iter().for_each(|forward| info!("Forwarding {forward}"));
    print_json_lines(forwards.iter().filter(|_| json)).await
}
