//! Keeps `man/` and `completions/` in step with the definitions.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::Cli;
use super::commands::completions;

const FOLDERS: [&str; 2] = ["man", "completions"];

#[test]
fn man_pages_and_completions_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut expected = BTreeMap::new();
    for command in every_command() {
        expected.insert(root.join("man").join(Man::new(command.clone()).get_filename()), man_page(command));
    }
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish, Shell::PowerShell] {
        expected
            .insert(root.join("completions").join(shell.file_name("ssm-tunnel")), completions::script(shell));
    }

    if std::env::var_os("REGENERATE").is_some() {
        for folder in FOLDERS {
            let _ = fs::remove_dir_all(root.join(folder));
            fs::create_dir(root.join(folder)).unwrap();
        }
        for (path, content) in &expected {
            fs::write(path, content).unwrap();
        }
    }
    let mut found = BTreeMap::new();
    for folder in FOLDERS {
        for entry in fs::read_dir(root.join(folder)).unwrap() {
            let path = entry.unwrap().path();
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    let stale: Vec<_> =
        expected.keys().chain(found.keys()).filter(|&it| expected.get(it) != found.get(it)).collect();
    assert!(
        stale.is_empty(),
        "run `REGENERATE=1 cargo test --bin ssm-tunnel generated` to update {stale:#?}"
    );
}

#[test]
fn every_command_has_examples_that_can_be_pasted_from_a_narrow_terminal() {
    for command in every_command() {
        assert!(examples(&command).contains("ssm-tunnel "), "`{}` has none", command.get_name());
        assert_eq!(examples(&command).lines().find(|line| line.len() > 80), None);
    }
}

fn every_command() -> Vec<Command> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    with_subcommands(&root)
}

fn with_subcommands(command: &Command) -> Vec<Command> {
    let mut commands = vec![command.clone()];
    for subcommand in command.get_subcommands().filter(|it| !it.is_hide_set()) {
        commands.extend(with_subcommands(subcommand));
    }
    commands
}

fn examples(command: &Command) -> String {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.strip_prefix("Examples:\n").unwrap_or_default().to_owned()
}

/// Renders a command's page. By itself, `clap_mangen` would run the examples together in a section called EXTRA.
fn man_page(command: Command) -> Vec<u8> {
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples(&command).lines() {
        section.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
    }
    section.control("fi", []);

    let mut page = Vec::new();
    Man::new(command.after_help(None::<&str>)).source("ssm-tunnel").render(&mut page).unwrap();
    page.extend(section.to_roff().bytes());
    page
}
