//! The binary as a Terraform provider, and what `terraform external` shares with it.
//!
//! Terraform starts a provider as a child, reads one line from its stdout, and then speaks gRPC to it. Only
//! unary calls and a handful of messages are needed, so they are written out here, over `h2` and `prost`.

mod accounts;
mod config;
pub mod external;
mod grpc;
pub mod hints;
mod install;
mod preflight;
mod provider;
mod schema;
mod settings;
mod tls;
mod tokens;
mod tunnels;
mod unused;
mod wire;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::Notify;
use tokio_util::either::Either;
use tracing::debug;

use crate::base::os::{self, ParentListener, ProcessId, StopRequest, StopRequests};
use crate::base::report::printable;
use crate::base::scope::Scope;
pub use install::install;
use provider::Provider;
use tls::MutualTls;

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL: &str = "6";
/// How long a shutdown waits for deliveries. Terraform kills a provider two seconds after asking it to leave, and the sessions must be ended by then too.
const SHUTDOWN_DELIVERY_TIME: Duration = Duration::from_millis(500);

/// Whether Terraform started this process as a provider. The cookie alone is not enough: programs that other providers run inherit it.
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
    let certificate = tls.as_ref().map(MutualTls::announcement).unwrap_or_default();
    writeln!(
        std::io::stdout(),
        "1|{PROTOCOL}|{}|{}|grpc|{certificate}",
        ParentListener::NETWORK,
        socket.address()?
    )?;

    let (provider, finished) = (Arc::new(Provider::new(scope.clone(), terraform)), Arc::new(Notify::new()));
    let mut terraform_exited = std::pin::pin!(os::process_exited(terraform));
    loop {
        let connection = tokio::select! {
            connection = socket.accept() => connection.context("can't accept Terraform's connection")?,
            signal = signals.next() => match signal {
                // Ctrl-C reaches us too, while Terraform still needs the tunnels for the work in flight.
                StopRequest::INTERRUPT => continue,
                _ => return Ok(scope.drain(signals.next()).await?),
            },
            () = finished.notified() => {
                let out_of_time = tokio::time::sleep(SHUTDOWN_DELIVERY_TIME);
                let failures = provider.unreported_failures().await;
                let (drained, ()) = tokio::join!(scope.drain(out_of_time), show_beside_terraform(failures, terraform));
                return Ok(drained?);
            }
            () = &mut terraform_exited => return Ok(scope.drain(signals.next()).await?),
        };
        let (tls, provider, finished) = (tls.clone(), provider.clone(), finished.clone());
        scope.spawn(async move {
            let io = match tls {
                None => Either::Left(connection),
                Some(tls) => match tls.accept(connection).await {
                    Ok(secured) => Either::Right(secured),
                    Err(error) => return debug!("refused a connection that is not Terraform's: {error}"),
                },
            };
            if let Err(error) = grpc::serve(io, &provider).await {
                debug!("Terraform's connection ended: {error}");
            }
            finished.notify_one();
        });
    }
}

/// Writes warnings where Terraform's own errors go. Once a consumer has failed, Terraform makes no call whose answer
/// could carry them, and it shows our stderr only in its log.
async fn show_beside_terraform(failures: Vec<String>, terraform: ProcessId) {
    if failures.is_empty() {
        return;
    }
    let lines: Vec<_> =
        failures.iter().map(|it| format!("ssm-tunnel: warning: {}\n", printable(it))).collect();
    let write = move || match os::stderr_of(terraform) {
        Some(mut stderr) => stderr.write_all(lines.concat().as_bytes()),
        None => os::terminal_for_prompt().map_or(Ok(()), |mut it| it.write_all(lines.concat().as_bytes())),
    };
    let _ = tokio::time::timeout(SHUTDOWN_DELIVERY_TIME, tokio::task::spawn_blocking(write)).await;
}
