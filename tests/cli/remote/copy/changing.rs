//! Sources that change while they are copied, or whose sizes say nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;

use harness::Run;
use harness::copy::{Direction, Site, both_ways, halfway, light_bytes};

fn append(site: &Site, path: &str) {
    File::options().append(true).open(site.source(path)).unwrap().write_all(b"more").unwrap();
}

#[test]
fn a_log_that_grows_is_copied_as_far_as_it_went_at_the_start() {
    both_ways(|site| {
        let mut process = halfway(&site);
        append(&site, "a");
        site.go_on();
        process.wait().succeeds();
        assert!(fs::read(site.destination("b")).unwrap() == light_bytes(1));
    });
}

#[test]
fn a_file_is_never_a_mix_of_two_versions() {
    both_ways(|site| {
        let mut process = halfway(&site);
        let source = File::options().write(true).open(site.source("a")).unwrap();
        source.write_all_at(&light_bytes(2), 0).unwrap();
        site.go_on();
        process.wait().exits(1, &["changed meanwhile"]);
        assert_eq!(site.read("b"), "old");
        assert_eq!(site.arrived(), ["b"]);
    });
}

#[test]
fn a_file_that_is_rewritten_after_the_listing_arrives_whole() {
    both_ways(|site| {
        site.write("a", "short");
        site.pause(if site.is_upload() { "ls" } else { "sha256sum" }, "*");
        let mut process = site.cp("", "a", "b").start();
        site.wait_until_paused();
        site.write("a", "rather longer");
        site.go_on();
        process.wait().succeeds();
        assert_eq!(site.read("b"), "rather longer");
    });
}

#[test]
fn files_that_change_their_sizes_or_go_spoil_no_others() {
    both_ways(|site| {
        // The first file holds back the rest until they have been changed.
        site.write("a/0", light_bytes(1));
        for name in ["1", "grows", "2", "shrinks", "3", "vanishes", "4"] {
            site.write(format!("a/{name}"), name);
        }
        site.pause("dd", r#"*"skip=0 "* | *"seek=0 "*"#);
        let mut process = site.cp("-r", "a/.", "b").start();
        site.wait_until_paused();
        append(&site, "a/grows");
        site.write("a/shrinks", "s");
        fs::remove_file(site.source("a/vanishes")).unwrap();
        site.go_on();
        process.wait().exits(1, &["skipped 2 entries", "shrinks: ", "vanishes: "]);
        for name in ["1", "grows", "2", "3", "4"] {
            assert_eq!(site.read(&format!("b/{name}")), name);
        }
        assert_eq!(fs::read_dir(site.destination("b")).unwrap().count(), 6);
    });
}

#[test]
fn files_under_proc_and_sys_arrive() {
    both_ways(|site| {
        let sources = ["/proc/version", "/sys/class/net/lo/address", "/proc/uptime"];
        site.cp_all("", &sources, ".").run().succeeds();
        assert_eq!(site.read("version"), fs::read_to_string(sources[0]).unwrap());
        assert_eq!(site.read("address"), "00:00:00:00:00:00\n");
        assert!(site.read("uptime").ends_with('\n'));
    });
}

#[test]
fn a_tools_warning_is_not_a_failure() {
    both_ways(|site| {
        for tool in ["sha256sum", "stat", "find", "tar", "mv", "gzip"] {
            site.wrap(tool, "echo 'ERROR: ld.so: object cannot be preloaded: ignored.' >&2");
        }
        site.write("a/file", "content");
        site.cp("-r", "a", "b").run().succeeds();
        site.assert_copied("a", "b");
    });
}

#[test]
fn a_folder_that_cannot_be_listed_is_named_and_the_rest_is_copied() {
    let site = Site::new(Direction::Down);
    site.write("a/bad/file", "content");
    site.write("a/good/file", "content");
    site.wrap("find", r#"case "$*" in */bad/*) echo 'find: bad: Input/output error' >&2; exit 1 ;; esac"#);
    site.cp("-r", "a", "b").run().exits(1, &["a/bad: Input/output error"]);
    site.assert_copied("a/good", "b/good");
    assert!(!site.destination("b/bad").exists());
}
