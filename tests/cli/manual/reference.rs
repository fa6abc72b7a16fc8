//! The manual's list of variables, beside those in the source.

use super::{files, read};

#[test]
fn the_reference_has_every_variable_that_the_source_reads_by_name() {
    let page = read("docs/reference.md");
    let source: String = files("src", "rs").iter().map(read).collect();
    let names = source.split("variable(\"").skip(1).map(|rest| rest.split_once('"').unwrap().0);
    let (listed, missing): (Vec<_>, Vec<_>) = names.partition(|name| page.contains(&format!("`{name}`")));
    assert!(missing.is_empty() && !listed.is_empty(), "{missing:?}");
}
