//! What is at the destination is kept, as scp keeps it. Owners and mounts take root, so they are in the interop tests.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use harness::copy::{Direction, Site, both_ways, set_mode};
use harness::{Run, random_bytes};

#[test]
fn modes_are_kept_at_every_depth_unless_they_are_to_be_the_sources() {
    both_ways(|site| {
        for name in ["a/.env", "a/inner/key", "a/inner/fresh/file"] {
            site.write(name, "new");
            set_mode(&site.source(name), 0o666);
        }
        set_mode(&site.source("a/inner"), 0o775);
        set_mode(&site.source("a/inner/fresh"), 0o777);
        site.write_old("a/.env", "old", 0o600);
        site.write_old("a/inner/key", "old", 0o640);
        set_mode(&site.destination("a/inner"), 0o700);
        let paths = ["a/.env", "a/inner", "a/inner/key", "a/inner/fresh", "a/inner/fresh/file"];

        site.cp("-r", "a", ".").run().succeeds();
        assert_eq!(paths.map(|path| site.mode(path)), [0o600, 0o700, 0o640, 0o755, 0o644]);
        site.cp("", "a/inner/key", "a/.env").run().succeeds();
        assert_eq!(site.mode("a/.env"), 0o600);
        assert_eq!(site.read("a/inner/key"), "new");

        site.cp("-rp", "a", ".").run().succeeds();
        site.assert_copied("a", "a");
        site.cp("-rp", "a", "b").run().succeeds();
        site.assert_copied("a", "b");
    });
}

#[test]
fn links_stay_and_lead_to_the_new_content() {
    both_ways(|site| {
        for name in ["hard", "soft", "folder/file", "broken"] {
            site.write(format!("a/{name}"), name);
        }
        for name in ["twin", "original", "elsewhere/file"] {
            site.write_old(name, "rather old", 0o600);
        }
        fs::create_dir(site.destination("a")).unwrap();
        fs::hard_link(site.destination("twin"), site.destination("a/hard")).unwrap();
        for (link, original) in
            [("soft", "../original"), ("folder", "../elsewhere"), ("broken", "../nothing")]
        {
            symlink(original, site.destination("a").join(link)).unwrap();
        }
        site.cp("-r", "a", ".").run().exits(1, &["skipped", "broken: it is a link that leads nowhere"]);
        assert_eq!(
            ["twin", "original", "elsewhere/file"].map(|it| site.read(it)),
            ["hard", "soft", "folder/file"]
        );
        assert!(["a/soft", "a/folder", "a/broken"].iter().all(|link| site.destination(link).is_symlink()));
        assert_eq!(site.arrived(), ["a", "elsewhere", "original", "twin"]);
    });
}

#[test]
fn a_file_with_one_name_is_replaced_in_one_step() {
    both_ways(|site| {
        site.write("a/inner/file", "new");
        site.write_old("a/inner/file", "old", 0o600);
        let reader = fs::File::open(site.destination("a/inner/file")).unwrap();
        site.cp("-r", "a", ".").run().succeeds();
        assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
        assert_eq!(site.read("a/inner/file"), "new");
    });
}

#[test]
fn a_write_in_place_that_fails_puts_the_old_content_back() {
    let site = Site::new(Direction::Up);
    site.write("a", random_bytes(1, 100_000));
    site.write_old("b", "old", 0o600);
    fs::hard_link(site.destination("b"), site.destination("twin")).unwrap();
    let fail_halfway = r#""$real" "$@" bs=50000 count=1; echo 'dd: No space left on device' >&2; exit 1"#;
    site.wrap("dd", &format!(r#"case $1 in if=*/tree/b) {fail_halfway} ;; esac"#));
    site.cp("", "a", "b").run().exits(1, &["b: No space left on device"]);
    assert_eq!(site.read("b"), "old");
    assert_eq!(site.arrived(), ["b", "twin"]);
}

#[test]
fn a_file_that_cannot_be_renamed_over_is_written_in_place() {
    let site = Site::new(Direction::Up);
    for name in ["busy", "free", "inner/busy", "inner/free"] {
        site.write(format!("a/{name}"), name);
        site.write_old(format!("a/{name}"), "old", 0o600);
    }
    let inode = || site.destination("a/inner/busy").metadata().unwrap().ino();
    let before = inode();
    let refuse =
        r#"for to; do :; done; "$real" -f ./free "$to"; echo 'mv: Device or resource busy' >&2; exit 1"#;
    site.wrap("mv", &format!(r#"case "$*" in *busy*/tree/inner/) ;; "-f ./busy "*) {refuse} ;; esac"#));
    site.cp("-r", "a", ".").run().succeeds();
    for name in ["busy", "free", "inner/busy", "inner/free"] {
        assert_eq!(site.read(&format!("a/{name}")), name);
    }
    assert_eq!(inode(), before);
}

#[test]
fn a_folder_that_is_to_be_private_is_closed_before_files_arrive_in_it() {
    let site = Site::new(Direction::Up);
    site.write("a/file", "secret");
    set_mode(&site.source("a"), 0o700);
    site.write_old("a/other", "old", 0o644);
    site.pause("mv", "*./file*");
    let mut process = site.cp("-rp", "a", ".").start();
    site.wait_until_paused();
    assert_eq!(site.mode("a"), 0o700);
    site.go_on();
    process.wait().succeeds();
}
