//! The manual's lists of keys and variables, beside those in the source.

use std::collections::BTreeSet;

use super::{files, read};

/// What stands between each pair of `quote`s.
fn quoted(text: &str, quote: char) -> BTreeSet<&str> {
    text.split(quote).skip(1).step_by(2).collect()
}

#[test]
fn the_keys_of_saved_tunnels_are_those_in_the_source() {
    let (page, source) = (read("docs/saved-tunnels.md"), read("src/cli/saved/keys.rs"));
    let source = source.replace("    ENV,", "\"env\",");
    for (row, list) in
        [("| Any file |", "const IN_ANY_FILE"), ("| Only a trusted file |", "const IN_TRUSTED_FILE")]
    {
        let row = page.lines().find(|line| line.starts_with(row)).expect(row);
        let list = source.split_once(list).and_then(|(_, rest)| rest.split_once("];")).expect(list).0;
        assert_eq!(quoted(row, '`'), quoted(list, '"'));
    }
}

#[test]
fn the_reference_has_every_variable_that_the_source_reads_by_name() {
    let page = read("docs/reference.md");
    let source: String = files("src", "rs").iter().map(read).collect();
    let names = source.split("variable(\"").skip(1).map(|rest| rest.split_once('"').unwrap().0);
    let (listed, missing): (Vec<_>, Vec<_>) = names.partition(|name| page.contains(&format!("`{name}`")));
    assert!(missing.is_empty() && !listed.is_empty(), "{missing:?}");
}
