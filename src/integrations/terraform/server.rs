//! The life of the provider's process, from its first line of stdout until Terraform lets it go.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio_util::either::Either;
use tracing::debug;

use super::grpc;
use super::provider::Provider;
use super::tls::MutualTls;
use crate::base::os::{self, ParentListener, ProcessId, StopRequest, StopRequests};
use crate::base::report::{print, printable};
use crate::base::scope::Scope;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL: &str = "6";
/// How long a shutdown waits for deliveries. Terraform kills a provider two seconds after asking it to leave, and the
/// sessions must be ended by then too.
const SHUTDOWN_DELIVERY_TIME: Duration = Duration::from_millis(500);

/// Whether Terraform started this process as a provider. The cookie alone is not enough: programs that other providers
/// run inherit it.
pub fn started_us_as_provider() -> bool {
    std::env::args_os().len() == 1 && std::env::var("TF_PLUGIN_MAGIC_COOKIE").is_ok_and(|it| it == COOKIE)
}

/// Serves Terraform until it says to stop or goes away. After a failure or Ctrl-C it closes no resource, so
/// it is the end of `scope` that ends their sessions.
pub async fn serve(scope: &Scope) -> Result<()> {
    let offered = std::env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or(PROTOCOL.into());
    ensure!(
        offered.split(',').any(|version| version == PROTOCOL),
        "this provider needs Terraform 1.10 or later"
    );
    let terraform = os::parent_id();
    let mut signals = StopRequests::watch()?;
    let tls = std::env::var("PLUGIN_CLIENT_CERT").ok().map(|pem| MutualTls::new(&pem)).transpose()?;

    let socket = ParentListener::bind().context("can't make a socket for Terraform to connect to")?;
    announce(&socket, tls.as_ref())?;

    let provider = Arc::new(Provider::new(scope.clone(), terraform));
    let finished = Arc::new(Notify::new());
    let mut terraform_exited = std::pin::pin!(os::process_exited(terraform));
    loop {
        let connection = tokio::select! {
            connection = socket.accept() => connection.context("can't accept Terraform's connection")?,
            signal = signals.next() => match signal {
                // Ctrl-C reaches us too, while Terraform still needs the tunnels for the work in flight.
                StopRequest::INTERRUPT => continue,
                _ => return Ok(scope.drain(signals.next()).await?),
            },
            () = finished.notified() => return shut_down(&provider, terraform, scope).await,
            () = &mut terraform_exited => return Ok(scope.drain(signals.next()).await?),
        };
        scope.spawn(serve_connection(connection, tls.clone(), provider.clone(), finished.clone()));
    }
}

/// Prints the line that tells Terraform where to connect, and which certificate to expect.
fn announce(socket: &ParentListener, tls: Option<&MutualTls>) -> Result<()> {
    let certificate = tls.map(MutualTls::announcement).unwrap_or_default();
    print(format!("1|{PROTOCOL}|{}|{}|grpc|{certificate}\n", ParentListener::NETWORK, socket.address()?))
}

/// Serves one connection, and then notifies `finished` unless it was not Terraform's.
async fn serve_connection(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    tls: Option<MutualTls>,
    provider: Arc<Provider>,
    finished: Arc<Notify>,
) {
    let io = match tls {
        None => Either::Left(connection),
        Some(tls) => match tls.accept(connection).await {
            Ok(secured) => Either::Right(secured),
            Err(error) => {
                debug!("refused a connection that is not Terraform's: {error}");
                return;
            }
        },
    };
    if let Err(error) = grpc::serve(io, &provider).await {
        debug!("Terraform's connection ended: {error}");
    }
    finished.notify_one();
}

/// Delivers what it can in the time that Terraform allows, and meanwhile shows the unreported failures.
async fn shut_down(provider: &Provider, terraform: ProcessId, scope: &Scope) -> Result<()> {
    let out_of_time = tokio::time::sleep(SHUTDOWN_DELIVERY_TIME);
    let showing = show_beside_terraform(provider.unreported_failures(), terraform);
    let (drained, ()) = tokio::join!(scope.drain(out_of_time), showing);
    Ok(drained?)
}

/// Writes warnings where Terraform's own errors go. Once a consumer has failed, Terraform makes no call whose answer
/// could carry them, and it shows our stderr only in its log.
async fn show_beside_terraform(failures: Vec<String>, terraform: ProcessId) {
    if failures.is_empty() {
        return;
    }
    let mut text = String::new();
    for failure in failures {
        text += &format!("ssm-tunnel: warning: {}\n", printable(&failure));
    }
    let write = move || {
        if let Some(mut stderr) = os::stderr_of(terraform) {
            let _ = stderr.write_all(text.as_bytes());
        } else if let Some(mut terminal) = os::terminal_for_prompt() {
            let _ = terminal.write_all(text.as_bytes());
        }
    };
    let _ = tokio::time::timeout(SHUTDOWN_DELIVERY_TIME, tokio::task::spawn_blocking(write)).await;
}
