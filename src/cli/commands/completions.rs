//! Answers a shell that wants a word completed. Its script, from `ssm-tunnel completions`, runs us for each.

use clap::{Arg, Command, CommandFactory};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};

use crate::aws;
use crate::background::registry::{Name, Registry};
use crate::cli::saved::Catalog;
use crate::cli::{COMPLETION_VARIABLE, Cli};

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
