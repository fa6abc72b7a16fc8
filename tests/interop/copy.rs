//! `cp` among other users, mounts and access lists. Setting those up takes root.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::process::Command;

use harness::copy::{Direction, Site, both_ways, set_mode, tree};
use harness::programs::program;
use harness::{Run, binary, random_bytes};
use nix::sched::{CloneFlags, unshare};
use ssm_sim::{TARGET, User};

use crate::busybox::use_busybox;

const PLAIN: u32 = 61_001;
const OTHER: u32 = 61_002;

/// A site for each direction, with GNU's tools and with BusyBox's.
fn sites(user: Option<User>) -> impl Iterator<Item = Site> {
    let kinds = [Direction::Down, Direction::Up].into_iter().flat_map(|it| [(it, false), (it, true)]);
    kinds.map(move |(direction, has_busybox)| {
        println!("{direction:?}, with BusyBox: {has_busybox}");
        let site = Site::for_user(direction, user.clone());
        if has_busybox {
            use_busybox(&site);
        }
        site
    })
}

fn as_plain_user(test: impl Fn(&Site)) {
    sites(Some(User::new(PLAIN, PLAIN))).for_each(|site| test(&site));
}

fn run(tool: &str, arguments: &str, paths: &[&Path]) -> String {
    Command::new(program(tool)).args(arguments.split(' ')).args(paths).run().succeeds().text()
}

fn give_to(user: u32, path: &Path) {
    run("chown", &format!("-R {user}:{user}"), &[path]);
}

fn owner(path: &Path) -> (u32, u32) {
    let metadata = path.metadata().unwrap();
    (metadata.uid(), metadata.gid())
}

/// Gives this thread, and all that it starts, mounts of their own.
fn enter_mount_namespace() {
    unshare(CloneFlags::CLONE_NEWNS).expect("this test needs root");
    run("mount", "--make-rprivate /", &[]);
}

#[test]
fn root_keeps_the_owner_of_what_it_replaces() {
    both_ways(|site| {
        site.write("a/inner/secret", "new");
        site.write("a/shared/fresh", "new");
        site.write_old("a/inner/secret", "old", 0o640);
        chown(site.destination("a/inner/secret"), Some(PLAIN), Some(OTHER)).unwrap();
        fs::create_dir(site.destination("a/shared")).unwrap();
        chown(site.destination("a/shared"), None, Some(OTHER)).unwrap();
        set_mode(&site.destination("a/shared"), 0o2770);
        site.cp("-r", "a", ".").run().succeeds();
        site.cp("", "a/shared/fresh", "a/inner/secret").run().succeeds();
        assert_eq!(owner(&site.destination("a/inner/secret")), (PLAIN, OTHER));
        assert_eq!(owner(&site.destination("a/shared/fresh")), (0, OTHER));
        site.assert_copied("a/shared/fresh", "a/shared/fresh");
        assert_eq!(site.mode("a/shared"), 0o2770);
    });
}

#[test]
fn a_plain_user_keeps_modes_and_skips_what_is_closed() {
    as_plain_user(|site| {
        site.write_awkward_folder("a");
        give_to(PLAIN, &site.source("a"));
        site.cp("-r", "a", "b").run().succeeds();
        site.assert_copied("a", "b");

        site.write("a/unreadable", "secret");
        site.write("a/closed/file", "secret");
        set_mode(&site.source("a/closed"), 0o700);
        let finished = site.cp("-r", "a", "c").run();
        finished
            .exits(1, &["skipped 2 entries", "unreadable: Permission denied", "closed: Permission denied"]);
        site.assert_copied("a/long", "c/long");
        assert!(!site.destination("c/closed").exists());
    });
}

#[test]
fn a_plain_user_writes_in_place_where_renaming_would_change_or_fail() {
    as_plain_user(|site| {
        let names = ["closed/open", "theirs", "their-group", "protected", "same"];
        for name in names {
            site.write(format!("a/{name}"), "new");
            site.write_old(format!("a/{name}"), if name == "same" { "new" } else { "old" }, 0o666);
        }
        site.write("a/closed/fresh", "new");
        give_to(PLAIN, &site.source("a"));
        give_to(PLAIN, &site.destination("a"));
        give_to(OTHER, &site.destination("a/closed"));
        give_to(OTHER, &site.destination("a/theirs"));
        chown(site.destination("a/their-group"), None, Some(OTHER)).unwrap();
        set_mode(&site.destination("a/protected"), 0o444);
        set_mode(&site.destination("a/same"), 0o444);

        let finished = site.cp("-r", "a", ".").run();
        finished.exits(1, &["skipped 2 entries", "protected: Permission denied", "fresh: Permission denied"]);
        assert_eq!(names.map(|name| site.read(&format!("a/{name}"))), ["new", "new", "new", "old", "new"]);
        assert_eq!(owner(&site.destination("a/theirs")), (OTHER, OTHER));
        assert_eq!(owner(&site.destination("a/their-group")), (PLAIN, OTHER));
        assert_eq!(tree(&site.destination("a")).len(), 7);

        site.write("a/theirs", "newer");
        site.cp("", "a/theirs", "a/closed/open").run().succeeds();
        assert_eq!(site.read("a/closed/open"), "newer");
    });
}

#[test]
fn another_users_staging_folder_is_never_used() {
    both_ways(|site| {
        site.write("a", random_bytes(1, 200_000));
        site.pause("dd", r#"*"skip=131072 "* | *"seek=2 "*"#);
        let mut process = site.cp("", "a", "b").start();
        site.wait_until_paused();
        process.stop().exits(143, &[]);
        let [theirs] = &site.arrived()[..] else { panic!("there is no one staging folder") };
        assert_eq!(site.mode(theirs), 0o700);
        give_to(OTHER, &site.destination(theirs));
        let before = tree(&site.destination(theirs));
        assert!(!site.cp("", "a", "b").run().succeeds().stderr.contains("Continuing"));
        site.assert_copied("a", "b");
        assert_eq!(owner(&site.destination("b")), (0, 0));
        assert!(tree(&site.destination(theirs)).keys().eq(before.keys()));
    });
}

#[test]
fn access_lists_are_kept_and_inherited() {
    for site in sites(None) {
        for name in ["listed", "team/plain", "team/fresh", "team/inner/fresh"] {
            site.write(format!("a/{name}"), "new");
            set_mode(&site.source(format!("a/{name}")), 0o644);
        }
        site.write_old("a/listed", "old", 0o600);
        site.write_old("a/team/plain", "old", 0o640);
        run("setfacl", &format!("-m u:{OTHER}:rw"), &[&site.destination("a/listed")]);
        run("setfacl", &format!("-m d:u:{OTHER}:rwx,d:o::-"), &[&site.destination("a/team")]);
        let list = |name| run("getfacl", "-np", &[&site.destination(name)]);
        let before = ["a/listed", "a/team/plain"].map(list);
        site.cp("-r", "a", ".").run().succeeds();
        assert_eq!(["a/listed", "a/team/plain"].map(list), before);
        assert_eq!(["a/listed", "a/team/plain", "a/team/fresh"].map(|it| site.read(it)), ["new"; 3]);

        site.cp("", "a/listed", "a/team/alone").run().succeeds();
        site.cp("-r", "a/team/inner", "a/team/whole").run().succeeds();
        for name in ["a/team/fresh", "a/team/inner/fresh", "a/team/alone", "a/team/whole/fresh"] {
            assert!(list(name).contains(&format!("user:{OTHER}:rwx")), "{name}");
            assert_eq!(site.mode(name), 0o640, "{name}");
        }
        assert_eq!(["a/team/inner", "a/team/whole"].map(|it| site.mode(it)), [0o750; 2]);
    }
}

#[test]
fn a_default_access_list_does_not_open_a_folder_that_a_killed_upload_made() {
    let site = Site::new(Direction::Up);
    site.write("a/private/key", "secret");
    site.write("a/other", "");
    set_mode(&site.source("a/private"), 0o700);
    run("setfacl", &format!("-m d:u:{OTHER}:rwx,d:o::rx"), &[&site.destination("")]);
    let pause =
        r#"case $PWD in */home) : >"$flags/paused"; until [ -e "$flags/go" ]; do sleep 0.02; done ;; esac"#;
    site.wrap("mkdir", &format!(r#"[ "$*" != "-p ./private" ] || {pause}"#));
    site.kill_at_pause(&mut site.cp("-r", "a/.", "."));
    site.go_on();
    site.cp("-r", "a/.", ".").run().succeeds();
    assert_eq!(site.mode("private"), 0o700);
}

#[test]
fn modes_are_preserved_onto_a_read_only_folder_that_gains_another() {
    as_plain_user(|site| {
        site.write("a/fresh/file", "new");
        fs::create_dir(site.destination("a")).unwrap();
        for folder in [site.source("a"), site.destination("a")] {
            give_to(PLAIN, &folder);
            set_mode(&folder, 0o555);
        }
        site.cp("-rp", "a", ".").run().succeeds();
        site.assert_copied("a", "a");
    });
}

#[test]
fn a_default_access_list_does_not_open_the_staging_folder() {
    for site in sites(None) {
        site.write("a", random_bytes(1, 200_000));
        run("setfacl", &format!("-m d:u:{OTHER}:rwx,d:o::rx"), &[&site.destination("")]);
        site.pause("dd", r#"*"skip=131072 "* | *"seek=2 "*"#);
        // BusyBox's shell would run its own dd.
        site.install("sh", &program("dash"));
        let mut process = site.cp("", "a", "b").start();
        site.wait_until_paused();
        assert_eq!(site.mode(&site.arrived()[0]), 0o700);
        site.go_on();
        process.wait().succeeds();
    }
}

#[test]
fn a_nearly_full_disk_takes_what_fits_and_keeps_a_sparse_file() {
    enter_mount_namespace();
    for site in sites(None) {
        let small = site.destination("a/small");
        fs::create_dir_all(&small).unwrap();
        run("mount", "-t tmpfs -o size=1m none", &[&small]);
        for name in ["a/small/1", "a/small/2", "a/small/3"] {
            site.write(name, [1; 250_000]);
            site.write_old(name, [0; 200_000], 0o640);
        }
        site.cp("-r", "a", ".").run().succeeds();
        assert!(["a/small/1", "a/small/2", "a/small/3"].iter().all(|name| site.read(name).len() == 250_000));

        let sparse = small.join("sparse");
        fs::File::create(&sparse).unwrap().set_len(3_000_000).unwrap();
        std::os::unix::fs::symlink(&sparse, site.destination("a/link")).unwrap();
        site.write("a/link", vec![1; 1_500_000]);
        fs::remove_dir_all(site.source("a/small")).unwrap();
        site.cp("-r", "a", ".").run().exits(1, &["link: No space left on device"]);
        assert!(fs::read(&sparse).unwrap() == vec![0; 3_000_000]);
        run("umount", "--lazy", &[&small]);
    }
}

#[test]
fn a_mounted_file_is_written_in_place_and_a_full_disk_leaves_every_old_file_whole() {
    enter_mount_namespace();
    for site in sites(None) {
        let small = site.destination("a/small");
        let mounted = site.destination("a/mounted");
        site.write_old("a/mounted", "", 0o600);
        fs::create_dir(&small).unwrap();
        run("mount", "-t tmpfs -o size=64k none", &[&small]);
        site.write_old("a/small/original", "old", 0o600);
        site.write_old("a/small/file", "old", 0o600);
        run("mount", "--bind", &[&small.join("original"), &mounted]);

        for name in ["a/mounted", "a/small/file", "a/small/fresh"] {
            site.write(name, random_bytes(1, 100_000));
        }
        site.cp("-r", "a", ".").run().exits(1, &["skipped 3 entries", "No space left on device"]);
        site.cp("", "a/mounted", "a/mounted").run().exits(1, &["No space left on device"]);
        assert_eq!(["a/mounted", "a/small/file"].map(|it| site.read(it)), ["old"; 2]);
        assert_eq!(tree(&small).len(), 3);

        for name in ["a/mounted", "a/small/file", "a/small/fresh"] {
            site.write(name, "new");
        }
        site.cp("-r", "a", ".").run().succeeds();
        assert_eq!(["a/small/original", "a/small/file", "a/small/fresh"].map(|it| site.read(it)), ["new"; 3]);
        assert_eq!(site.mode("a/small/file"), 0o600);
        run("umount", "--lazy", &[&mounted, &small]);
    }
}

#[test]
fn many_small_files_come_down_with_few_syncs() {
    let site = Site::new(Direction::Down);
    (0..500).for_each(|number| site.write(format!("a/{number}"), number.to_string()));
    let log = site.flag("syncs");
    let mut traced = site.rig.command(program("strace"));
    traced.args([
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=fsync,fdatasync,syncfs",
        "-e",
        "signal=none",
        "-o",
    ]);
    traced.arg(&log).arg(binary()).args(["cp", "-r", &format!("{TARGET}:a"), "."]).run().succeeds();
    site.assert_copied("a", "a");
    assert_eq!(fs::read_to_string(log).unwrap().matches("sync").count(), 2);
}
