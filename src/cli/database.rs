//! `--rds`: looks the database up, and finds a target for it if the user named none.

use anyhow::Result;
use tracing::{info, warn};

use super::display;
use crate::aws::net::host_and_port;
use crate::aws::rds::{Admission, Database, NearbyNode};
use crate::aws::targets::{Candidate, Target, list_candidates};
use crate::aws::{Aws, without_evicting};
use crate::background::registry::ForwardRecord;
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
    if settings.session.node.target.is_some() || !via.is_session_manager() {
        return Ok(());
    }
    let may_ask = asking == Asking::Allowed && os::is_interactive();
    let id = match without_evicting(aws.nodes_near(database)).await {
        Ok((vpc, nodes)) => choose(nodes, &vpc, database, settings.session.node.any, may_ask).await?,
        Err(failure) => {
            let failure = failure.context(format_args!("can't find a target for {}", database.host));
            if !may_ask || failure.kind == Kind::Credentials {
                let advice = failure.advice().map(|advice| format!("{advice}; or ")).unwrap_or_default();
                return Err(failure.hint(format!("{advice}name a target")).into());
            }
            warn!("{failure}");
            picked(display::pick_target(&settings.identity.resolve()?, via).await?)?
        }
    };
    settings.session.node.target = Some(Target::id(id));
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

async fn choose(
    nodes: Vec<NearbyNode>,
    vpc: &str,
    database: &Database,
    takes_any: bool,
    may_ask: bool,
) -> Result<String> {
    let address = host_and_port(&database.host, database.port);
    let with = |is_wanted: fn(&Admission) -> bool| -> Vec<_> {
        nodes.iter().filter(|node| is_wanted(&node.admission)).collect()
    };
    let admitted = with(|it| matches!(it, Admission::Admitted(_)));
    if admitted.len() == 1 || (takes_any && !admitted.is_empty()) {
        let node = admitted[fastrand::usize(..admitted.len())];
        let which =
            if admitted.len() == 1 { "the only online instance" } else { "one of the online instances" };
        info!("Using {node}, {which} in {vpc} that may reach {address}: {}", node.admission);
        return Ok(node.instance.id.clone());
    }
    let possible = with(|it| !matches!(it, Admission::Blocked(_)));
    if possible.is_empty() {
        return Err(none_admitted(&nodes, vpc, &address).into());
    }
    if may_ask {
        return picked(display::pick_nearby(&possible).await?);
    }
    let why =
        format!("there is no target, and these instances in {vpc} may reach {address}:{}", list(possible));
    Err(Kind::TargetAmbiguous.because(why).hint("name one of them as the target").into())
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

fn list<'a>(nodes: impl IntoIterator<Item = &'a NearbyNode>) -> String {
    let candidate = |node: &NearbyNode| Candidate {
        id: node.instance.id.clone(),
        is_online: true,
        detail: format!("{}  {}", node.name().unwrap_or("-"), node.admission),
    };
    list_candidates(&nodes.into_iter().map(candidate).collect::<Vec<_>>())
}

/// Passes on the user's choice. Giving up counts as Ctrl-C.
fn picked(choice: Option<String>) -> Result<String> {
    let id = choice.ok_or(StopRequest::INTERRUPT)?;
    info!("Using --target {id}");
    Ok(id)
}
