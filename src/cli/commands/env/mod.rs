//! `ssm-tunnel env`

mod syntax;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use clap::Args;
use futures_util::future::try_join_all;
use tracing::info;

use crate::aws::rds::Engine;
use crate::background::registry::{Registry, Variables};
use crate::base::failure::{Failure, Kind};
use crate::base::os;
use crate::base::report::{self, print};
use crate::cli::output::print_json_lines;
use crate::cli::running::{Meaning, Reference, Running, tunnels_of};
use crate::cli::variables::{self, Variable};
use crate::tunnel::{Entrances, LocalLogin};
use syntax::Syntax;

/// Print the variables of running tunnels, for a shell or for a CI job's later steps
///
/// They are those that `exec` would set: SSM_TUNNEL_HOST and SSM_TUNNEL_PORT, a proxy's, a database login's with its
/// password, and the tunnel's own `env`. Each value is quoted so that it stays text.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  eval \"$(ssm-tunnel env db)\"
  ssm-tunnel env db --format fish | source
  ssm-tunnel env db --format powershell | Out-String | Invoke-Expression
  ssm-tunnel env work --format github >> \"$GITHUB_ENV\"")]
pub struct EnvArgs {
    /// The tunnels, as `status` names them, or groups from ssm-tunnel.toml
    #[arg(value_name = "NAME", required = true)]
    pub names: Vec<Reference>,

    /// What is to read them
    #[arg(long, value_name = "FORMAT", default_value = "sh")]
    pub format: Syntax,

    /// Print them as one object of JSON
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
}

pub async fn run(args: EnvArgs) -> Result<()> {
    if args.json {
        return print_json_lines([gather(&args.names).await?.0]).await;
    }
    let printed = async {
        let (variables, passwords) = gather(&args.names).await?;
        let text = args.format.write(&variables)?;
        // GitHub shows a step's variables in its log, and obeys this on stderr too.
        if args.format == Syntax::Github && os::variable("GITHUB_ACTIONS").is_some() {
            for password in passwords {
                report::write_error(format!("::add-mask::{password}\n"));
            }
        }
        print(text)
    };
    let outcome = printed.await;
    if outcome.is_err() {
        let _ = print(args.format.failure());
    }
    outcome
}

/// Returns the variables of the tunnels, and the passwords that are among them.
async fn gather(names: &[Reference]) -> Result<(BTreeMap<String, String>, Vec<String>)> {
    let registry = Registry::locate()?;
    let known = Running::find(&registry, None).await?;
    let meanings: Vec<_> = names.iter().map(|name| known.resolve(name)).collect::<Result<_, _>>()?;
    meanings.iter().try_for_each(check_group)?;
    let ids = tunnels_of(&meanings);
    if let Some(id) = ids.iter().find(|id| !registry.is_running(id)) {
        bail!(known.not_running(id));
    }
    let answers = try_join_all(ids.iter().map(|id| registry.variables(id))).await?;
    let (tunnels, tables): (Vec<Entrances>, Vec<_>) =
        answers.into_iter().map(|Variables { entrances, env }| (entrances, env)).unzip();

    let mut all = BTreeMap::from_iter(variables::of_addresses(&tunnels));
    all.extend(variables::of_files(ids.iter().map(|id| &id.name).zip(&tables), &tunnels));
    let logins: Vec<_> = tunnels.iter().filter_map(|tunnel| tunnel.login.as_ref()).collect();
    if let Some(first) = logins.first() {
        all.extend(for_clients(first)?);
    }
    Ok((all, logins.iter().map(|login| login.password.expose().to_owned()).collect()))
}

/// Refuses a project's group that has one of the user's own tunnels, whose variables its file may not choose.
fn check_group(meaning: &Meaning) -> Result<(), Failure> {
    if let Meaning::Group { id, members } = meaning
        && let Some(member) = members.iter().find(|member| member.project != id.project)
    {
        let why = format!("the group {} has {}, which is from another file", id.name, member.name);
        return Err(Kind::Usage.because(why).hint("name its tunnels one by one"));
    }
    Ok(())
}

/// Returns the variables that a database's own clients read. `exec` also replaces the files that would outrank those,
/// which can't be done for a shell.
fn for_clients(login: &LocalLogin) -> Result<Vec<Variable>, Failure> {
    if login.spec.engine == Engine::Mysql {
        info!(
            "MySQL's clients need the SSM_TUNNEL_ variables as flags, since option files outrank their own."
        );
        return Ok(Vec::new());
    }
    if let Some(name) = ["PGSERVICE", "PGHOSTADDR"].into_iter().find(|name| os::variable(name).is_some()) {
        let failure =
            Kind::Usage.because(format!("{name} is set, and may lead a client to another database"));
        return Err(failure.hint("unset it, or use `ssm-tunnel exec`"));
    }
    Ok(variables::of_libpq(login).into())
}
