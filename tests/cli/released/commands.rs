//! Commands and flags.

use std::collections::BTreeMap;

use harness::{Rig, Run};

use super::frozen;

/// The rows of a tab-separated fixture, without its headings.
fn rows<const COLUMNS: usize>(name: &str) -> Vec<[String; COLUMNS]> {
    let cells = |line: &str| line.split('\t').map(String::from).collect::<Vec<_>>().try_into().unwrap();
    frozen(name).lines().skip(1).map(cells).collect()
}

fn help(rig: &Rig, arguments: &str) -> String {
    rig.tunnel(&format!("{arguments} --help")).run().succeeds().text()
}

/// The words of each flag's or argument's entry in a help text, by each of its names.
fn entries(help: &str) -> BTreeMap<String, String> {
    let mut entries: Vec<String> = Vec::new();
    for line in help.split("\nExamples:").next().unwrap().lines() {
        let (text, indent) = (line.trim(), line.len() - line.trim_start().len());
        if (2..=6).contains(&indent) && text.starts_with(['-', '<', '[']) {
            entries.push(String::new());
        }
        if let Some(entry) = entries.last_mut() {
            text.split_whitespace().for_each(|word| *entry += &format!("{word} "));
        }
    }
    let mut by_name = BTreeMap::new();
    for entry in &entries {
        let name_count = 1 + entry.split(' ').take_while(|word| word.ends_with(',')).count();
        let words: Vec<_> = entry.splitn(name_count + 1, ' ').collect();
        for name in &words[..name_count] {
            by_name.insert(name.trim_end_matches(',').to_owned(), words[name_count].to_owned());
        }
    }
    by_name
}

/// Flags whose default has changed on purpose. The changelog must say how to get the old one.
const CHANGED_DEFAULTS: [&str; 1] = ["--linger"];
const CHANGELOG: &str = include_str!("../../../CHANGELOG.md");

#[test]
fn each_flag_keeps_its_value_name_and_its_default() {
    let (rig, mut helps) = (Rig::start(), BTreeMap::new());
    for [command, flag, value, default] in rows("flags.tsv") {
        let command = command.strip_prefix("ssm-tunnel").unwrap().to_owned();
        let entries = helps.entry(command.clone()).or_insert_with(|| entries(&help(&rig, &command)));
        let entry = entries.get(&flag).unwrap_or_else(|| panic!("{command} has lost {flag}"));
        let value_name = entry.split(' ').next().filter(|word| word.starts_with('<'));
        assert_eq!(value_name.unwrap_or("-"), value, "{command} {flag}");
        if CHANGED_DEFAULTS.contains(&flag.as_str()) {
            assert!(CHANGELOG.contains(&format!("`{flag} {default}`")), "no upgrade step for {flag}");
            continue;
        }
        assert!(
            default == "-" || entry.contains(&format!("[default: {default}]")),
            "{command} {flag} {entry}"
        );
    }
}

#[test]
fn each_alias_stands_for_what_it_did() {
    let rig = Rig::start();
    for [alias, meaning] in rows("aliases.tsv") {
        // Each lacks a value, and the complaint calls the flag by its usual name.
        let complaint = |arguments| rig.tunnel(arguments).run().stderr;
        assert!(complaint(&meaning).contains("a value is required"), "{meaning}");
        assert_eq!(complaint(&alias), complaint(&meaning));
    }
}

#[test]
fn hidden_flags_fixed_choices_and_repeated_flags_are_accepted() {
    let rig = Rig::start();
    for arguments in frozen("accepted.txt").lines() {
        help(&rig, &format!("{arguments} -q"));
    }
    // `--help` proves something only while what comes before it is checked.
    for mistake in ["--no-such-flag", "--via pigeon", "--port 1 --port 2"] {
        rig.tunnel(&format!("forward {mistake} -q --help")).run().exits(2, &[]);
    }
}
