//! Lists that the user picks from: of targets, of containers, and of roles.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result, bail};
use console::{Term, truncate_str};
use dialoguer::{FuzzySelect, MultiSelect};

use super::columns;
use crate::aws::ecs::ContainerId;
use crate::aws::rds::NearbyNode;
use crate::aws::sso::AssignedRole;
use crate::aws::{Aws, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::os::RawMode;
use crate::base::report;
use crate::tunnel::Via;

const SHOW_CURSOR: &str = "\x1b[?25h";
const MAX_ROWS: usize = 12;
/// The columns that a list takes for its marks.
const MARGIN: usize = 7;
/// The least width that lines are cut to. It spares the id, which is all that tells some apart.
const MIN_WIDTH: usize = 24;
/// How much of a task's id is shown.
const SHORT_TASK_ID: usize = 12;

/// A target's id, and the row that is shown for it.
type Choice = (String, [String; 4]);

/// Returns the id of the target that the user picks, or `None` if they give up.
pub async fn pick_target(settings: &Settings, via: Via) -> Result<Option<String>> {
    let aws = Aws::load(settings.clone()).await?;
    let choices =
        choices(&aws, via).await.map_err(|it| it.context("can't list targets, so pass --target"))?;
    if choices.is_empty() {
        let why = format!("no target is online in {}", aws.location()?);
        bail!(Kind::TargetAbsent.because(why).hint("check the region and the profile"));
    }
    let (ids, rows): (Vec<_>, _) = choices.into_iter().unzip();
    let chosen = choose(rows, |lines| search("Target", lines)).await?;
    Ok(chosen.map(|index| ids[index].clone()))
}

/// Returns the id of the node that the user picks from those near a database, or `None` if they give up.
pub async fn pick_nearby(nodes: &[NearbyNode]) -> Result<Option<String>> {
    let row = |node: &NearbyNode| {
        [node.instance.id.clone(), node.name().unwrap_or_default().into(), node.admission.to_string()]
    };
    let chosen = choose(nodes.iter().map(row).collect(), |lines| search("Target", lines)).await?;
    Ok(chosen.map(|index| nodes[index].instance.id.clone()))
}

/// Returns the name of the container that the user picks, or `None` if they give up.
pub async fn pick_container(names: Vec<String>) -> Result<Option<String>> {
    let rows = names.iter().map(|name| [name.clone()]).collect();
    let chosen = choose(rows, |lines| search("Container", lines)).await?;
    Ok(chosen.map(|index| names[index].clone()))
}

fn search(what: &str, lines: &[String]) -> dialoguer::Result<Option<usize>> {
    let list = FuzzySelect::new().with_prompt(format!("{what} (type to search)")).items(lines);
    list.default(0).max_length(MAX_ROWS).report(false).interact_opt()
}

/// Returns the roles that the user picks, which are none if they give up.
pub async fn pick_roles(roles: Vec<AssignedRole>) -> Result<Vec<AssignedRole>> {
    let row = |it: &AssignedRole| [&it.account_name, &it.role.account_id, &it.role.name].map(String::clone);
    let chosen = choose(roles.iter().map(row).collect(), |lines| {
        let list = MultiSelect::new().with_prompt("Roles to add (Space picks one, a picks all, Enter ends)");
        list.items(lines).max_length(MAX_ROWS).report(false).interact_opt()
    });
    let indices = chosen.await?.unwrap_or_default();
    Ok(indices.into_iter().map(|index| roles[index].clone()).collect())
}

/// Lists the targets that can be reached now.
async fn choices(aws: &Aws, via: Via) -> Result<Vec<Choice>, Failure> {
    if via.has_sessions() { online_nodes(aws).await } else { running_instances(aws).await }
}

async fn online_nodes(aws: &Aws) -> Result<Vec<Choice>, Failure> {
    let mut choices = Vec::new();
    for node in aws.inventory(None).await?.nodes {
        if !node.is_online() {
            continue;
        }
        // A container's id alone would fill the line.
        let short_id = match ContainerId::parse(&node.id) {
            Some(container) => container.task.chars().take(SHORT_TASK_ID).collect(),
            None => node.id.clone(),
        };
        let cells = [Some(short_id), node.name, node.address, node.platform];
        choices.push((node.id, cells.map(Option::unwrap_or_default)));
    }
    Ok(choices)
}

async fn running_instances(aws: &Aws) -> Result<Vec<Choice>, Failure> {
    let mut choices = Vec::new();
    for mut instance in aws.describe_instances("instance-state-name", "running").await? {
        let address = instance.placement.map(|placement| placement.address.to_string());
        let cells = [Some(instance.id.clone()), instance.tags.remove("Name"), address, None];
        choices.push((instance.id, cells.map(Option::unwrap_or_default)));
    }
    choices.sort_by_cached_key(|(id, [_, name, ..])| (name.is_empty(), name.clone(), id.clone()));
    Ok(choices)
}

/// Shows a list of rows, and returns what `ask` makes of it. That is nothing if the user gives up.
async fn choose<const N: usize, T: Send + 'static>(
    rows: Vec<[String; N]>,
    ask: fn(&[String]) -> dialoguer::Result<Option<T>>,
) -> Result<Option<T>> {
    report::flushed().await;
    let width = usize::from(Term::stderr().size().1).saturating_sub(MARGIN).max(MIN_WIDTH);
    let lines: Vec<_> =
        columns::lines(rows).iter().map(|line| truncate_str(line, width, "…").into_owned()).collect();
    let _guard = TerminalGuard { _mode: RawMode::for_input() };
    match tokio::task::spawn_blocking(move || ask(&lines)).await?.map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(None),
        outcome => outcome.context("can't use the terminal"),
    }
}

/// A guard for the terminal's state. The list alone would echo what is typed while it redraws, and
/// leave the cursor hidden if it is interrupted.
struct TerminalGuard {
    _mode: Option<RawMode>,
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        report::write_stderr(SHOW_CURSOR.into());
    }
}
