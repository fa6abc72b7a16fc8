//! `ssm-tunnel completions`, and the answers for its script, which runs us for each word that a shell wants completed.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::{Arg, Args, Command, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell};

use crate::aws;
use crate::background::registry::{Name, Registry};
use crate::base::report::print;
use crate::cli::Cli;
use crate::cli::saved::Catalog;

/// The variable by which a completion script asks for candidates.
const COMPLETION_VARIABLE: &str = "SSM_TUNNEL_COMPLETE";

/// Print a shell's completion script
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel completions bash \\
      > ~/.local/share/bash-completion/completions/ssm-tunnel
  ssm-tunnel completions fish > ~/.config/fish/completions/ssm-tunnel.fish")]
pub struct CompletionsArgs {
    /// The shell to complete in
    pub shell: Shell,
}

pub fn run(args: CompletionsArgs) -> Result<()> {
    print(script(args.shell))
}

/// Returns a shell's completion script. It runs this binary for each word, so that it can offer the user's own names.
pub fn script(shell: Shell) -> Vec<u8> {
    const PROGRAM: &str = "ssm-tunnel";
    let shells = Shells::builtins();
    let completer =
        shells.completer(&shell.to_string()).expect("the library completes in each of its shells");
    let mut script = Vec::new();
    completer
        .write_registration(COMPLETION_VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)
        .expect("it is in memory");
    if shell == Shell::Zsh {
        // From a file in `fpath`, the script is first run by the very Tab that it has to answer.
        script.extend(b"[[ $funcstack[1] != _ssm-tunnel ]] || $_comps[ssm-tunnel]\n");
    }
    script
}

/// Prints the candidates and exits, if that is what this process is for.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(|| with_candidates(Cli::command())).var(COMPLETION_VARIABLE).complete();
}

fn with_candidates(command: Command) -> Command {
    let name = command.get_name().to_owned();
    command.mut_args(|argument| add_candidates(&name, argument)).mut_subcommands(with_candidates)
}

fn add_candidates(command: &str, argument: Arg) -> Arg {
    let list: fn() -> Vec<String> = match (command, argument.get_id().as_str()) {
        (_, "profile") => aws::profile_names,
        ("up", "names") | (_, "saved") => saved_names,
        ("stop" | "status" | "logs" | "env", "names") => running_names_and_groups,
        _ => return argument,
    };
    argument.add(ArgValueCandidates::new(move || list().into_iter().map(CompletionCandidate::new).collect()))
}

fn saved_names() -> Vec<String> {
    let Ok(catalog) = Catalog::read(None) else { return Vec::new() };
    catalog.names().into_iter().map(Name::to_string).collect()
}

fn running_names_and_groups() -> Vec<String> {
    let Ok(registry) = Registry::locate() else { return Vec::new() };
    let mut names = BTreeSet::new();
    for id in registry.recorded_ids().unwrap_or_default() {
        let groups = registry.last_record(&id).unwrap_or_default().origin.groups;
        names.extend(groups.keys().chain([&id]).map(|it| it.name.to_string()));
    }
    names.into_iter().collect()
}
