//! Copies that meet: two at once, one and the remains of another, or one and its own lost sessions.

use std::fs;
use std::os::unix::fs::symlink;

use harness::copy::{
    Direction, HALFWAY, Site, both_ways, halfway, light_bytes, set_mode, tree, wait_for_sessions_to_exit,
};
use harness::{Run, Signal, eventually};

#[test]
fn a_lost_session_that_has_the_data_open_never_touches_the_finished_file() {
    let site = Site::new(Direction::Up);
    site.write("a", light_bytes(1));
    let stall = r#"exec 7<>"${1#of=}"; mkdir "$flags/paused" 2>&- && { trap '' HUP TERM PIPE
        until [ -e "$flags/go" ]; do sleep 0.02; done; echo stale >&7; exit; }"#;
    site.wrap("dd", &format!(r#"case "$*" in {HALFWAY}) {stall} ;; esac"#));
    let mut process = site.cp("", "a", "b").start();
    site.wait_until_paused();
    site.rig.sim.all_sessions().cut();
    process.wait().succeeds();
    site.go_on();
    wait_for_sessions_to_exit(&site);
    site.assert_copied("a", "b");
    assert_eq!(site.arrived(), ["b"]);
}

#[test]
fn a_copy_that_was_killed_is_continued_though_its_sessions_live() {
    both_ways(|site| {
        let mut process = halfway(&site);
        process.signal(Signal::SIGKILL);
        process.wait();
        site.cp("", "a", "b").run().exits(0, &["Continuing from"]);
        site.assert_copied("a", "b");
        fs::write(site.destination("b"), "edited").unwrap();
        site.go_on();
        site.rig.sim.all_sessions().end("");
        wait_for_sessions_to_exit(&site);
        assert_eq!(site.read("b"), "edited");
        assert_eq!(site.arrived(), ["b"]);
    });
}

#[test]
fn two_copies_into_one_folder_both_arrive() {
    both_ways(|site| {
        site.write("a/large", light_bytes(1));
        site.write("a/shared/one", "one");
        site.write("b/shared/two", "two");
        fs::create_dir(site.destination("to")).unwrap();
        site.pause("dd", HALFWAY);
        let mut first = site.cp("-r", "a/.", "to").start();
        site.wait_until_paused();
        site.cp("-r", "b/.", "to").run().succeeds();
        site.go_on();
        first.wait().succeeds();
        site.assert_copied("a/large", "to/large");
        assert_eq!(["to/shared/one", "to/shared/two"].map(|path| site.read(path)), ["one", "two"]);
        assert_eq!(tree(&site.destination("to")).len(), 5);
    });
}

#[test]
fn of_two_copies_to_one_name_the_last_to_finish_is_whole() {
    both_ways(|site| {
        let mut first = halfway(&site);
        site.write("other", "other");
        site.cp("", "other", "b").run().succeeds();
        site.assert_copied("other", "b");
        site.go_on();
        first.wait().succeeds();
        site.assert_copied("a", "b");
        assert_eq!(site.arrived(), ["b"]);
    });
}

#[test]
fn what_an_earlier_release_left_is_removed_and_a_link_is_never_entered() {
    both_ways(|site| {
        site.write("a", "content");
        site.write_old(".b.ssm-partial/0123/data", "CONTENT", 0o600);
        site.write_old(".b.ssm-partial/0123/journal", "0 7\n", 0o600);
        set_mode(&site.destination(".b.ssm-partial/0123"), 0o500);
        site.write_old("precious/file", "old", 0o600);
        symlink("precious", site.destination(".b.ssm-partial-link")).unwrap();
        site.cp("", "a", "b").run().succeeds();
        site.assert_copied("a", "b");
        assert_eq!(site.arrived(), [".b.ssm-partial-link", "b", "precious"]);
        assert_eq!(tree(&site.destination("precious")).len(), 2);
    });
}

/// Starts to upload `site` as the new folder `www`, and returns once that has its name.
fn named_but_unfinished(site: &Site) -> harness::Process {
    site.write("site/page", "page");
    site.pause("touch", r#"*/home/www"#);
    let process = site.cp("-r", "site", "www").start();
    site.wait_until_paused();
    process
}

#[test]
fn ctrl_c_lets_a_copy_finish_once_it_has_taken_its_name() {
    let site = Site::new(Direction::Up);
    let mut process = named_but_unfinished(&site);
    process.signal(Signal::SIGINT);
    process.wait_for_stderr("Finishing");
    site.go_on();
    process.wait().succeeds();
    site.assert_copied("site", "www");
    assert_eq!(site.arrived(), ["www"]);
}

#[test]
fn a_folder_that_took_its_name_just_before_a_kill_is_not_put_inside_itself() {
    let site = Site::new(Direction::Up);
    let mut process = named_but_unfinished(&site);
    process.signal(Signal::SIGKILL);
    process.wait();
    site.go_on();
    site.cp("-r", "site", "www").run().succeeds();
    assert_eq!(tree(&site.destination("www")).len(), 2);
    assert_eq!(site.arrived(), ["www"]);
    site.cp("-r", "site", "www").run().succeeds();
    site.assert_copied("site", "www/site");
}

#[test]
fn a_folder_that_lacked_an_entry_is_completed_by_the_same_command() {
    both_ways(|site| {
        site.write("site/page", "page");
        symlink("../late", site.source("site/link")).unwrap();
        for _ in 0..2 {
            site.cp("-r", "site", "www").run().exits(1, &["link: No such file"]);
        }
        site.cp("", "site/page", "www").run().succeeds();
        site.write("late", "late");
        site.cp("-r", "site", "www/").run().exits(0, &["Completing"]);
        assert_eq!(site.read("www/link"), "late");
        assert_eq!(tree(&site.destination("www")).len(), 3);
        assert_eq!(site.arrived(), ["www"]);
    });
}

#[test]
fn a_folder_that_was_made_again_is_not_taken_for_the_unfinished_one() {
    both_ways(|site| {
        site.write("site/page", "page");
        symlink("nowhere", site.source("site/link")).unwrap();
        site.cp("-r", "site", "www").run().exits(1, &[]);
        fs::remove_dir_all(site.destination("www")).unwrap();
        site.write_old("www/page", "precious", 0o600);
        site.cp("-r", "site", "www").run().exits(1, &[]);
        assert_eq!(["www/page", "www/site/page"].map(|path| site.read(path)), ["precious", "page"]);
    });
}

#[test]
fn a_killed_upload_leaves_the_target_only_a_few_files_to_replace() {
    let site = Site::new(Direction::Up);
    let names: Vec<_> = (10..50).map(|number| format!("a/{number}")).collect();
    for name in &names {
        site.write(name, "new");
        site.write_old(name, "old", 0o600);
        fs::hard_link(site.destination(name), site.destination(format!("{name}-twin"))).unwrap();
    }
    site.pause("flock", "*");
    site.kill_at_pause(&mut site.cp("-r", "a", "."));
    site.go_on();
    site.rig.sim.all_sessions().end("");
    wait_for_sessions_to_exit(&site);
    assert!(names[8..].iter().all(|name| site.read(name) == "old"));
}

#[test]
fn a_read_only_folder_that_a_killed_copy_left_open_is_closed_by_the_next() {
    let site = Site::new(Direction::Up);
    site.write("a/closed/file", "content");
    site.write("a/other", "content");
    set_mode(&site.source("a/closed"), 0o555);
    site.pause("mv", "*./file*");
    site.kill_at_pause(&mut site.cp("-r", "a/.", "."));
    site.go_on();
    site.rig.sim.all_sessions().end("");
    wait_for_sessions_to_exit(&site);
    site.cp("-r", "a/.", ".").run().succeeds();
    site.assert_copied("a/closed", "closed");
    set_mode(&site.source("a/closed"), 0o755);
    set_mode(&site.destination("closed"), 0o755);
}

/// Kills an upload as it places the first of two files, copies over the second, and lets the target go on. `prepare`
/// makes what is at each file's place, and `tool` is the one that then places it.
fn assert_a_later_copy_stands(tool: &str, prepare: impl Fn(&Site, &str)) {
    let site = Site::new(Direction::Up);
    let names = ["first/file", "second/file"];
    for name in names {
        site.write(format!("a/{name}"), "stale");
        site.write_old(name, "old", 0o600);
        prepare(&site, name);
    }
    site.write("fix", "fixed");
    site.pause(tool, "-n*|*./file*");
    site.kill_at_pause(&mut site.cp("-r", "a/.", "."));
    site.cp("", "fix", "second/file").run().succeeds();
    // The first request has begun. The second has its output escaped, and then its errors once it has failed.
    site.wrap("sed", r#"case $1 in */g) echo >>"$flags/escapes" ;; esac"#);
    site.go_on();
    let escapes = || fs::read(site.flag("escapes")).unwrap_or_default().len();
    eventually("the second request to fail", || (escapes() >= 2).then_some(()));
    assert_eq!(names.map(|name| site.read(name)), ["stale", "fixed"]);
}

#[test]
fn a_killed_upload_of_a_new_file_does_not_undo_a_later_copy() {
    assert_a_later_copy_stands("mv", |site, name| fs::remove_file(site.destination(name)).unwrap());
}

#[test]
fn a_killed_upload_that_replaces_a_file_does_not_undo_a_later_copy() {
    assert_a_later_copy_stands("mv", |_, _| {});
}

#[test]
fn a_killed_upload_that_writes_in_place_does_not_undo_a_later_copy() {
    assert_a_later_copy_stands("flock", |site, name| {
        fs::hard_link(site.destination(name), site.destination(format!("{name}-twin"))).unwrap();
    });
}

#[test]
fn an_unfinished_folder_is_not_completed_from_another_of_the_same_name() {
    both_ways(|site| {
        site.write("a/site/page", "first");
        site.write("b/site/page", "second");
        symlink("nowhere", site.source("a/site/link")).unwrap();
        site.cp("-r", "a/site", "www").run().exits(1, &[]);
        site.cp("-r", "b/site", "www").run().succeeds();
        assert_eq!(["www/page", "www/site/page"].map(|path| site.read(path)), ["first", "second"]);
    });
}

#[test]
fn a_folder_that_is_completed_by_its_content_is_no_longer_unfinished() {
    both_ways(|site| {
        site.write("site/page", "page");
        symlink("nowhere", site.source("site/link")).unwrap();
        site.cp("-r", "site", "www").run().exits(1, &[]);
        fs::remove_file(site.source("site/link")).unwrap();
        site.cp("-r", "./site/.", "www").run().succeeds();
        assert_eq!(tree(&site.destination("www")).len(), 2);
    });
}

#[test]
fn the_notes_of_an_unfinished_copy_are_not_copied_on() {
    both_ways(|site| {
        for name in ["page", ".ssm-partial-made", "inner/.ssm-partial-open"] {
            site.write(format!("site/{name}"), "");
        }
        site.cp("-r", "site", "www").run().exits(0, &["Copied 1 file"]);
        assert_eq!(tree(&site.destination("www")).len(), 3);
    });
}

#[test]
fn a_rerun_that_adds_only_a_folder_leaves_no_note_in_it() {
    both_ways(|site| {
        fs::create_dir(site.source("site")).unwrap();
        symlink("../late", site.source("site/link")).unwrap();
        site.cp("-r", "site", "www").run().exits(1, &[]);
        site.write("late/page", "page");
        site.cp("-r", "site", "www").run().succeeds();
        assert_eq!(tree(&site.destination("www")).len(), 3);
    });
}
