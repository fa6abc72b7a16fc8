//! Keeps the flags, the table of settings and the manual in step.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Arg, CommandFactory, Parser};

use crate::cli::Cli;
use crate::cli::commands::Command;
use crate::tunnel::settings::{KEYS, Key, Shape, TunnelSettings};

/// The flags of `forward` and `exec` that say what the command does, and nothing of its tunnel.
const NOT_SETTINGS: [&str; 9] =
    ["config", "detach", "export-credentials", "help", "json", "name", "quiet", "tunnel", "verbose"];
const KEYS_WITHOUT_FLAGS: [&str; 2] = ["description", "env"];
/// Values of which every key takes at least one.
const SAMPLES: [&str; 13] = [
    "123456789012",
    "7",
    "true",
    "ssm",
    "mysql",
    "5m",
    "https://host",
    "10.0.0.1",
    "::1",
    "1:db:2",
    "[::1]:1:[::2]:2",
    "localhost:1",
    "A=b",
];

/// Returns the flags that the help of `forward` and `exec` shows.
fn flags() -> Vec<Arg> {
    let mut root = Cli::command();
    root.build();
    let mut flags = Vec::new();
    for name in ["forward", "exec"] {
        let arguments = root.find_subcommand(name).unwrap().get_arguments();
        flags.extend(arguments.filter(|flag| !flag.is_hide_set() && !flag.is_positional()).cloned());
    }
    flags
}

fn name_of(flag: &Arg) -> String {
    match flag.get_long() {
        Some(long) => long.into(),
        None => flag.get_short().unwrap().into(),
    }
}

/// Returns the settings that a key gives, if it takes the value.
fn from_key(key: &Key, text: &str) -> Option<TunnelSettings> {
    let mut settings = TunnelSettings::default();
    key.fill(&mut settings, text, Path::new("")).ok()?;
    Some(settings)
}

/// Returns the settings that a key's flag gives, beside a `--port` for those that need one.
fn from_flag(key: &Key, text: &str) -> TunnelSettings {
    let mut flags = vec![key.flag()];
    if key.shape != Shape::Switch {
        flags.push(text.into());
    }
    if key.companions == ["port"] {
        flags.push("--port=1".into());
    }
    let parse = |command: &str, last: &[&str]| {
        let flags = flags.iter().map(String::as_str);
        Cli::try_parse_from(["ssm-tunnel", command].into_iter().chain(flags).chain(last.iter().copied()))
    };
    let cli = parse("forward", &[]).or_else(|_| parse("exec", &["--", "true"])).unwrap();
    match cli.command {
        Command::Forward(args) => args.settings(cli.global.identity),
        Command::Exec(args) => args.tunnel.settings(cli.global.identity),
        _ => unreachable!(),
    }
}

#[test]
fn every_flag_of_a_tunnel_has_a_row_and_every_row_a_flag() {
    let mut from_flags: BTreeSet<_> = flags().iter().map(name_of).collect();
    from_flags.retain(|name| !NOT_SETTINGS.contains(&name.as_str()));
    from_flags.extend(KEYS_WITHOUT_FLAGS.map(String::from));
    let mut rows: Vec<_> = KEYS.iter().map(|key| key.name).collect();
    rows.sort();
    assert_eq!(Vec::from_iter(from_flags), rows);
}

#[test]
fn a_key_and_its_flag_fill_the_same_field_with_a_value_that_can_be_written_again() {
    for key in KEYS {
        let taken: Vec<_> = SAMPLES.iter().filter_map(|text| Some((text, from_key(key, text)?))).collect();
        assert!(!taken.is_empty(), "add a sample for {}", key.name);
        for (text, settings) in taken {
            let filled: Vec<_> =
                KEYS.iter().filter(|it| !it.texts(&settings).is_empty()).map(|it| it.name).collect();
            assert_eq!(filled, [key.name]);
            let texts = key.texts(&settings);
            let again = from_key(key, texts[0].to_str().unwrap());
            assert_eq!(format!("{again:?}"), format!("{:?}", Some(&settings)), "{} {text}", key.name);
            if !KEYS_WITHOUT_FLAGS.contains(&key.name) {
                assert_eq!(key.texts(&from_flag(key, text)), texts, "{} {text}", key.name);
            }
        }
    }
}

#[test]
fn keys_conflict_as_their_flags_do_and_name_only_other_keys() {
    let command = Cli::command();
    let forward = command.find_subcommand("forward").unwrap();
    for flag in forward.get_arguments().filter(|flag| !flag.is_positional()) {
        let Some(key) = Key::named(&name_of(flag)) else { continue };
        let conflicts: Vec<_> = forward.get_arg_conflicts_with(flag).into_iter().map(name_of).collect();
        assert_eq!(conflicts, key.conflicts, "{}", key.name);
    }
    for name in KEYS.iter().flat_map(|key| key.companions) {
        assert!(Key::named(name).is_some(), "{name}");
    }
}

#[test]
fn the_manual_says_which_keys_need_trust() {
    let page = include_str!("../../../docs/saved-tunnels.md");
    for (heading, needs_trust) in [("| Any file |", false), ("| Only a trusted file |", true)] {
        let row = page.lines().find(|line| line.starts_with(heading)).expect(heading);
        let listed: BTreeSet<_> = row.split('`').skip(1).step_by(2).collect();
        let keys = KEYS.iter().filter(|key| key.needs_trust("1") == needs_trust);
        assert_eq!(listed, keys.map(|key| key.name).collect());
    }
}
