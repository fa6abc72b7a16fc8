//! `ssm-tunnel connector`

use std::io;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tracing::info;

use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, OutputQueue};
use crate::base::parse;
use crate::base::scope::Scope;
use crate::tunnel::connector::{AllowRule, Allowed, ConnectionLog, ConnectorServer, RealNetwork};
use crate::tunnel::settings::FIRST_UNPRIVILEGED_PORT;
use crate::tunnel::{Bind, ConnectorSpec, Listener, LocalAddress};

/// How long a stop waits for the reader of the log.
const LAST_LINES_TIME: Duration = Duration::from_secs(3);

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
    let serving = scope.child();
    serving.spawn(ConnectorServer::new(allowed, RealNetwork::new(queue), log, &serving).serve(listener));
    let (reply, outcome) = oneshot::channel();
    let own_scope = scope.clone();
    scope.spawn_delivery("the log of connections".into(), async move {
        if let Err(Err(failure)) = reply.send(write_until_stopped(write_log, &serving).await) {
            own_scope.record_loss(&failure);
        }
    });
    Ok(outcome.await??)
}

/// Writes the log until that fails, or until the connector has stopped and its last connections are recorded.
async fn write_until_stopped(
    write_log: impl Future<Output = io::Result<()>>,
    serving: &Scope,
) -> Result<(), Failure> {
    let out_of_time = async {
        serving.draining().cancelled().await;
        serving.stop();
        sleep(LAST_LINES_TIME).await;
    };
    tokio::select! {
        biased;
        written = write_log => {
            written.map_err(|error| Kind::Other.because(format!("can't write the log of connections: {error}")))
        }
        () = out_of_time => Err(Kind::Lost.because("stopped with some of the log of connections unwritten")),
    }
}

/// Listens on loopback. Sockets of systemd's stay bound through a restart, so no other user can take the port meanwhile.
fn listen(port: u16) -> Result<Listener, Failure> {
    let unusable = |error| Kind::Bind.because(format!("can't use the sockets that systemd passed: {error}"));
    if let Some(listener) = Listener::inherit_on_loopback().map_err(unusable)? {
        return Ok(listener);
    }
    let hint = if port < FIRST_UNPRIVILEGED_PORT {
        "a port below 1024 must be free, and needs CAP_NET_BIND_SERVICE; or choose another with --port"
    } else {
        "stop what is using it, or choose another with --port"
    };
    Listener::bind(&LocalAddress::Tcp(Bind::Loopback, port)).map_err(|failure| failure.hint(hint))
}
