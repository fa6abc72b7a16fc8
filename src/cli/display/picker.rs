//! Lists that the user picks from: of targets, of containers, and of roles.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result, bail};
use console::{Term, truncate_str};
use dialoguer::{FuzzySelect, MultiSelect};

use super::columns;
use crate::aws::ecs::ContainerId;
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

/// Returns the name of the container that the user picks, or `None` if they give up.
pub async fn pick_container(names: Vec<String>) -> Result<Option<String>> {
    let rows = names.iter().map(|name| [name.clone()]).collect();
    Ok(choose(rows, |lines| search("Container", lines)).await?.map(|index| names[index].clone()))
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
    Ok(chosen.await?.into_iter().flatten().map(|index| roles[index].clone()).collect())
}

/// Lists the targets that can be reached now.
async fn choices(aws: &Aws, via: Via) -> Result<Vec<Choice>, Failure> {
    let choice = |id, cells: [Option<String>; 4]| (id, cells.map(Option::unwrap_or_default));
    if via.is_session_manager() {
        let online = aws.inventory(None).await?.into_iter().filter(|node| node.is_online());
        let choices = online.map(|it| {
            // A container's id alone would fill the line.
            let short_id = ContainerId::parse(&it.id)
                .map_or(it.id.clone(), |id| id.task.chars().take(SHORT_TASK_ID).collect());
            choice(it.id, [Some(short_id), it.name, it.address, it.platform])
        });
        return Ok(choices.collect());
    }
    let running = aws.describe_instances("instance-state-name", "running").await?;
    let choices = running.into_iter().map(|mut it| {
        let address = it.placement.map(|placement| placement.address.to_string());
        choice(it.id.clone(), [Some(it.id), it.tags.remove("Name"), address, None])
    });
    let mut choices: Vec<_> = choices.collect();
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
