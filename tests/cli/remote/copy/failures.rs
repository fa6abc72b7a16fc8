//! Whatever goes wrong, the destination is left as it was.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use harness::copy::{
    Direction, HALFWAY, SIZE, Site, both_ways, halfway, light_bytes, prepare, staging, start_until_halfway,
    wait_for_sessions_to_exit,
};
use harness::{Run, Signal, binary, random_bytes};
use ssm_sim::{Platform, TARGET, Target};

#[track_caller]
fn assert_unharmed(site: &Site) {
    assert_eq!(fs::read(site.destination("b")).unwrap(), b"old");
    site.rig.sim.wait_for("every session to end", ssm_sim::View::all_ended);
}

#[track_caller]
fn assert_a_second_run_mends_it(site: &Site) -> String {
    let finished = site.cp("", "a", "b").run().succeeds();
    site.assert_copied("a", "b");
    assert_eq!(site.arrived(), ["b"]);
    finished.stderr
}

#[test]
fn after_ctrl_c_the_same_command_continues() {
    both_ways(|site| {
        prepare(&site);
        // What is carried shows what is sent again only if it doesn't compress.
        site.write("a", random_bytes(1, SIZE));
        let mut process = start_until_halfway(&site);
        process.signal(Signal::SIGINT);
        process.wait().exits(130, &["The same command continues", ".b.ssm-partial"]);
        assert_unharmed(&site);
        let earlier = site.rig.sim.sessions().len();
        assert!(assert_a_second_run_mends_it(&site).contains("Continuing from the 262 kB"));
        assert!(site.bytes_carried_after(earlier) < SIZE as u64 / 2);
    });
}

#[test]
fn a_source_that_changed_between_two_runs_is_copied_afresh() {
    both_ways(|site| {
        halfway(&site).stop().exits(143, &[]);
        site.go_on();
        wait_for_sessions_to_exit(&site);
        site.write("a", light_bytes(2));
        assert!(!assert_a_second_run_mends_it(&site).contains("Continuing"));
    });
}

#[test]
fn a_file_that_was_deleted_between_two_runs_does_not_arrive() {
    let site = Site::new(Direction::Down);
    site.write("a/large", light_bytes(1));
    site.write("a/deleted", "");
    site.pause("dd", HALFWAY);
    let mut process = site.cp("-r", "a", "b").start();
    site.wait_until_paused();
    process.stop().exits(143, &["The same command continues"]);
    fs::remove_file(site.source("a/deleted")).unwrap();
    site.cp("-r", "a", "b").run().succeeds();
    site.assert_copied("a", "b");
}

#[test]
fn damage_to_what_has_arrived_is_caught() {
    both_ways(|site| {
        let mut process = halfway(&site);
        let name = if site.is_upload() { "parts/data" } else { "tree/b" };
        let data = File::options().write(true).open(staging(&site).unwrap().join(name)).unwrap();
        data.write_all_at(b"damage", 10).unwrap();
        site.go_on();
        process.wait().exits(1, &["different SHA-256"]);
        assert_unharmed(&site);
        assert_a_second_run_mends_it(&site);
    });
}

#[test]
fn a_full_disk_on_the_target_keeps_what_had_arrived() {
    let site = Site::new(Direction::Up);
    prepare(&site);
    site.wrap("dd", &format!(r#"case "$*" in {HALFWAY}) exec "$real" of=/dev/full status=none ;; esac"#));
    site.cp("", "a", "b").run().exits(1, &["on the target", "No space left on device"]);
    assert_unharmed(&site);
    site.wrap("dd", "");
    assert!(assert_a_second_run_mends_it(&site).contains("Continuing"));
}

#[test]
fn a_download_that_does_not_fit_harms_nothing() {
    let site = Site::new(Direction::Down);
    prepare(&site);
    let limited = format!(r#"trap "" XFSZ; ulimit -f 100; exec "$0" cp {TARGET}:a b"#);
    site.rig.command("sh").args(["-c", &limited]).arg(binary()).run().exits(1, &["File too large"]);
    assert_unharmed(&site);
    assert_a_second_run_mends_it(&site);
}

#[test]
fn content_is_never_run_as_commands_when_its_reader_fails() {
    let site = Site::new(Direction::Up);
    site.uninstall("gzip");
    site.write("a", "touch ran\nx touch ran\n".repeat(100));
    site.wrap("dd", r#"[ "$1" != bs=2200 ] || { echo out of memory >&2; exit 1; }"#);
    site.cp("", "a", "b").run().exits(1, &["out of memory"]);
    assert_eq!(site.arrived(), [staging(&site).unwrap().file_name().unwrap().to_str().unwrap()]);
}

#[test]
fn a_place_that_cannot_be_written_or_read_is_named() {
    both_ways(|site| {
        site.write("a", "content");
        // Even root may do neither.
        site.cp("", "a", "/sys/b").run().exits(1, &["/sys/b"]);
        site.cp("", "/proc/sys/vm/drop_caches", "b").run().exits(1, &["drop_caches", "Permission denied"]);
        assert_eq!(site.arrived(), [""; 0]);
    });
}

#[test]
fn a_special_file_is_never_replaced() {
    both_ways(|site| {
        site.write("a", "content");
        site.rig.command("mkfifo").arg(site.destination("b")).run().succeeds();
        site.cp("", "a", "b").run().exits(1, &["is not a regular file"]);
        assert!(!site.destination("b").is_file());
    });
}

#[test]
fn a_missing_tool_is_named_before_anything_is_copied() {
    both_ways(|site| {
        site.write("a/file", "content");
        for tool in [if site.is_upload() { "tar" } else { "find" }, "stty", "sha256sum", "sed"] {
            site.uninstall(tool);
            site.cp("-r", "a", "b").run().exits(1, &[&format!("{tool} is not installed")]);
        }
        assert_eq!(site.arrived(), [""; 0]);
    });
}

#[test]
fn a_windows_target_is_refused() {
    both_ways(|site| {
        site.write("a", "content");
        site.rig.sim.add_target(Target::new(TARGET).platform(Platform::Windows));
        site.cp("", "a", "b").run().exits(1, &[TARGET, "runs Windows", "scp"]);
    });
}
