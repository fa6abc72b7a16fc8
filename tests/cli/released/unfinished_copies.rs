//! What a copy that was killed left at its destination. It may be started afresh, but must never be misread.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use harness::Run;
use harness::copy::{Site, both_ways, tree};

use super::frozen_path;

const PARTIAL: &str = ".b.ssm-partial";

/// The file that was being copied from `a` to `b`.
fn source() -> String {
    let line = |number: u32| hex::encode(digest(&SHA256, number.to_string().as_bytes())) + "\n";
    (0..3000).map(line).collect()
}

fn leave_unfinished_copy(site: &Site) {
    let direction = if site.is_upload() { "upload" } else { "download" };
    let recorded = frozen_path(&format!("0.2.0/unfinished-{direction}/{PARTIAL}"));
    for (path, (_, _, content)) in tree(&recorded) {
        let Some(content) = content else { continue };
        if path.ends_with("data") {
            assert!(content.starts_with(&source().as_bytes()[..64 << 10]), "it is of another source");
        }
        let path: PathBuf = Path::new(PARTIAL).iter().chain(&path).collect();
        site.write_old(path, content, 0o600);
    }
    assert_eq!(site.arrived(), [PARTIAL]);
}

#[track_caller]
fn assert_copies(site: &Site, content: &str) {
    leave_unfinished_copy(site);
    site.write("a", content);
    site.cp("", "a", "b").run().succeeds();
    assert!(site.read("b") == content, "the copy differs from its source");
    assert_eq!(site.arrived(), ["b"]);
}

#[test]
fn the_same_command_completes_the_copy_and_leaves_nothing_behind() {
    both_ways(|site| assert_copies(&site, &source()));
}

#[test]
fn what_had_arrived_is_no_part_of_a_source_that_has_changed_since() {
    both_ways(|site| assert_copies(&site, &source().to_uppercase()));
}
