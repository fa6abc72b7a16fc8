//! `--rds`: looks the database up, and finds a target for it if the user named none.

use anyhow::Result;
use tracing::{info, warn};

use super::display;
use crate::aws::net::host_and_port;
use crate::aws::rds::{Admission, Database, NearbyNode};
use crate::aws::targets::{Candidate, Target, list_candidates};
use crate::aws::{Aws, without_evicting};
use crate::background::registry::ForwardRecord;
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, StopRequest};
use crate::tunnel::settings::TunnelSettings;

/// Whether the user may be asked to choose, if they are at a terminal.
#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    Allowed,
    /// Other tunnels are starting, and would write over the list.
    Never,
}

/// Replaces any `rds` with what it stands for, a target included, and returns that database.
pub async fn look_up(settings: &mut TunnelSettings, aws: &Aws, asking: Asking) -> Result<Option<Database>> {
    let database = settings.look_up_rds(aws).await?;
    if let Some(database) = &database {
        settings.fit_login_to(database);
        fill_in_target(settings, database, aws, asking).await?;
    }
    Ok(database)
}

/// Gives a tunnel that has no target one that can reach its database.
pub async fn fill_in_target(
    settings: &mut TunnelSettings,
    database: &Database,
    aws: &Aws,
    asking: Asking,
) -> Result<()> {
    let via = settings.session.transport.resolve()?;
    if settings.session.node.target.is_some() || !via.has_sessions() {
        return Ok(());
    }
    let may_ask = asking == Asking::Allowed && os::is_interactive();
    let node = &settings.session.node;
    let target = match retry(node.wait.unwrap_or_default(), || possible_targets(database, aws)).await {
        Ok((vpc, nodes)) => choose(&nodes, &vpc, database, node.any, may_ask).await?,
        Err(failure) if may_ask && failure.kind == Kind::Denied => {
            warn!("{failure}");
            picked(display::pick_target(&settings.identity.resolve()?, via).await?)?
        }
        Err(failure) => return Err(failure.into()),
    };
    settings.session.node.target = Some(target);
    Ok(())
}

/// Says how to log in at a forward's port, if that has a password.
pub fn mention_password(forward: &ForwardRecord) {
    let ForwardRecord { remote_host: host, remote_port: port, rds_user: Some(user), .. } = forward else {
        return;
    };
    let user = os::quote_for_shell(user);
    info!(
        "Log in as {user}, with the password from `ssm-tunnel rds password --hostname {host} --port {port} \
         --username={user}`"
    );
}

/// Returns a database's VPC, and the online nodes there that no security group rules out. It fails if there are none.
async fn possible_targets(database: &Database, aws: &Aws) -> Result<(String, Vec<NearbyNode>), Failure> {
    let (vpc, nodes) = without_evicting(aws.nodes_near(database)).await.map_err(|failure| {
        failure.context(format_args!("can't find a target for {}", database.host)).or_try("name a target")
    })?;
    let (blocked, possible): (Vec<_>, Vec<_>) =
        nodes.into_iter().partition(|node| matches!(node.admission, Admission::Blocked(_)));
    if possible.is_empty() {
        return Err(none_admitted(&blocked, &vpc, &host_and_port(&database.host, database.port)));
    }
    Ok((vpc, possible))
}

async fn choose(
    nodes: &[NearbyNode],
    vpc: &str,
    database: &Database,
    takes_any: bool,
    may_ask: bool,
) -> Result<Target> {
    let address = host_and_port(&database.host, database.port);
    let admitted: Vec<_> = nodes.iter().filter(|node| node.is_admitted()).collect();
    match admitted[..] {
        [_, ..] if takes_any => {
            info!("Using any of the online instances in {vpc} that may reach {address}");
            Ok(Target::any_near(database.clone()))
        }
        [only] => {
            info!(
                "Using {only}, the only online instance in {vpc} that may reach {address}: {}",
                only.admission
            );
            Ok(Target::id(only.instance.id.clone()))
        }
        _ if may_ask => picked(display::pick_nearby(nodes).await?),
        _ => {
            let why = format!("there is no target, and these in {vpc} may reach {address}:{}", list(nodes));
            Err(Kind::TargetAmbiguous.because(why).hint("name an instance as the target").into())
        }
    }
}

fn none_admitted(nodes: &[NearbyNode], vpc: &str, address: &str) -> Failure {
    let (why, hint) = match nodes {
        [] => (String::new(), "start one with the SSM agent"),
        _ => (format!(" that may reach {address}:{}", list(nodes)), "add the rule that one of them lacks"),
    };
    Kind::TargetAbsent
        .because(format!("there is no target, and no instance is online in {vpc}{why}"))
        .hint(format!("{hint}, or name a target, which may also be a container or in another VPC"))
}

fn list(nodes: &[NearbyNode]) -> String {
    list_candidates(&nodes.iter().map(Candidate::from).collect::<Vec<_>>())
}

/// Passes on the user's choice. Giving up counts as Ctrl-C.
fn picked(choice: Option<String>) -> Result<Target> {
    let id = choice.ok_or(StopRequest::INTERRUPT)?;
    info!("Using --target {id}");
    Ok(Target::id(id))
}
