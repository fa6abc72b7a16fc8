//! Answers a shell that wants a word completed. Its script, from `ssm-tunnel completions`, runs us for each.

use clap::{Arg, Args, Command, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell};

use crate::aws;
use crate::background::registry::{Name, Registry};
use crate::cli::Cli;
use crate::cli::saved::Catalog;

/// The variable by which a completion script asks for candidates.
pub const COMPLETION_VARIABLE: &str = "SSM_TUNNEL_COMPLETE";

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

/// Prints the candidates and exits, if that is what this process is for.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(|| with_candidates(Cli::command())).var(COMPLETION_VARIABLE).complete();
}

fn with_candidates(command: Command) -> Command {
    let name = command.get_name().to_owned();
    let add = |argument: Arg| {
        let candidates: fn() -> Vec<String> = match (name.as_str(), argument.get_id().as_str()) {
            (_, "profile") => aws::profile_names,
            ("up", "names") | (_, "saved") => || saved(|_, _| true),
            ("stop", "names") => {
                || [running(), saved(|catalog, name| catalog.group(name).is_some())].concat()
            }
            ("status", "names") | ("logs", "name") => running,
            _ => return argument,
        };
        argument.add(ArgValueCandidates::new(move || {
            candidates().into_iter().map(CompletionCandidate::new).collect()
        }))
    };
    command.mut_args(add).mut_subcommands(with_candidates)
}

fn saved(is_wanted: fn(&Catalog, &Name) -> bool) -> Vec<String> {
    let Ok(catalog) = Catalog::read(None) else { return Vec::new() };
    catalog.names().filter(|name| is_wanted(&catalog, name)).map(Name::to_string).collect()
}

fn running() -> Vec<String> {
    let names = Registry::locate().ok().and_then(|registry| registry.recorded_names().ok());
    names.iter().flatten().map(Name::to_string).collect()
}

/// A shell's completion script. It runs this binary for each word, so that it can offer the user's own names.
pub fn script(shell: Shell) -> Vec<u8> {
    const PROGRAM: &str = "ssm-tunnel";
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer =
        shells.completer(&shell.to_string()).expect("the library completes in each of its shells");
    completer
        .write_registration(COMPLETION_VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script)
        .expect("it is in memory");
    if shell == Shell::Zsh {
        // From a file in `fpath`, the script is first run by the very Tab that it has to answer.
        script.extend(b"[[ $funcstack[1] != _ssm-tunnel ]] || $_comps[ssm-tunnel]\n");
    }
    script
}
