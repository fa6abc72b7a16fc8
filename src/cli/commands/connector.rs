//! `ssm-tunnel connector`

use anyhow::{Context, Result, bail};
use clap::Args;
use tokio::sync::oneshot;
use tracing::info;

use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, OutputQueue};
use crate::base::parse;
use crate::base::scope::Scope;
use crate::tunnel::connector::{AllowRule, Allowed, ConnectionLog, ConnectorServer, RealNetwork};
use crate::tunnel::{Bind, ConnectorSpec, Listener, LocalAddress};

/// Run on the target, to carry the tunnels that use --via connector (Linux only)
///
/// It listens on loopback, needs neither root nor AWS credentials, and dials only what --allow names. It prints a line of
/// JSON for each connection that it opens, ends or refuses.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel connector --allow db.internal:5432
  ssm-tunnel connector --allow '*.corp.internal' --allow 10.0.0.0/16:443 \\
      --allow localhost:22")]
pub struct ConnectorArgs {
    /// Dial this host, pattern (*.corp.internal) or CIDR range, on any port or on the one after a colon; repeat it for more
    #[arg(long, value_name = "PATTERN[:PORT]", value_parser = AllowRule::parse, required = true)]
    pub allow: Vec<AllowRule>,

    /// The port to listen on, or 0 for a free one, unless systemd passes its sockets
    #[arg(long, default_value_t = ConnectorSpec::DEFAULT_PORT, value_parser = parse::local_port)]
    pub port: u16,
}

pub async fn run(args: ConnectorArgs, scope: &Scope) -> Result<()> {
    let Some(queue) = OutputQueue::of_this_system() else {
        bail!(
            Kind::Usage
                .because(
                    "a connector runs only on Linux, which tells it when a destination has taken its input"
                )
                .hint("tunnels on any system can use one, with --via connector")
        );
    };
    os::raise_open_file_limit();
    let listener = listen(args.port)?;
    let allowed = Allowed(args.allow);
    info!("Listening on {} for tunnels to {allowed}", listener.address());

    let (log, write_log) = ConnectionLog::new(os::stdout());
    let (failed, failure) = oneshot::channel();
    // It outlasts a stop, for the lines of the connections that the stop cuts.
    scope.spawn_with_clean_up(async move {
        let _ = failed.send(write_log.await);
    });
    scope.spawn(ConnectorServer::new(allowed, RealNetwork::new(queue), log, scope).serve(listener));
    failure.await?.context("can't write the log of connections to stdout")
}

/// Listens on loopback. Sockets of systemd's stay bound through a restart, so no other user can take the port meanwhile.
fn listen(port: u16) -> Result<Listener, Failure> {
    let unusable = |error| Kind::Bind.because(format!("can't use the sockets that systemd passed: {error}"));
    if let Some(listener) = Listener::inherit_on_loopback().map_err(unusable)? {
        return Ok(listener);
    }
    Listener::bind(&LocalAddress::Tcp(Bind::Loopback, port))
        .map_err(|failure| failure.hint("stop what is using it, or choose another with --port"))
}
