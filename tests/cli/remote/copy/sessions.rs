//! How a copy uses its sessions, and outlives them.

use std::fs;
use std::time::Duration;

use harness::copy::{
    Direction, FIRST_RANGE, HALFWAY, Site, both_ways, enough_for, halfway, hold, light_bytes,
};
use harness::{Run, Terminal, eventually, random_bytes};
use ssm_sim::{Action, Control, Fault, TARGET, Target, View};

/// Copies a file that is large enough for one session more than `count`, and checks that it takes only that many.
fn assert_compressed_over(count: usize, direction: Direction, flags: &str) {
    let site = Site::new(direction);
    site.write("a", enough_for(count + 1));
    hold(&site, "sha256sum");
    let mut process = site.cp(flags, "a", "b").start();
    site.rig.sim.wait_for("the sessions", |view| view.sessions.len() == count);
    site.go_on();
    process.wait().succeeds();
    site.assert_copied("a", "b");
    assert_eq!(site.rig.sim.wait_for("their end", View::all_ended).sessions.len(), count);
    assert!(site.bytes_carried() < 500_000);
}

#[test]
fn a_large_download_is_compressed_and_takes_up_to_eight_sessions() {
    assert_compressed_over(8, Direction::Down, "");
}

#[test]
fn a_large_upload_is_compressed_and_takes_no_more_sessions_than_it_is_allowed() {
    assert_compressed_over(2, Direction::Up, "--sessions 2");
}

#[test]
fn random_bytes_are_shared_among_sessions_with_little_overhead() {
    both_ways(|site| {
        const SIZE: u64 = 2_200_000;
        site.write("a", random_bytes(1, SIZE as usize));
        // Otherwise the first session could finish before the second has started.
        site.pause("dd", FIRST_RANGE);
        let mut process = site.cp("", "a", "b").start();
        site.wait_until_paused();
        eventually("the other session to carry half", || (site.bytes_carried() > SIZE / 2).then_some(()));
        site.go_on();
        process.wait().succeeds();
        site.assert_copied("a", "b");
        assert!(site.bytes_carried() < SIZE + SIZE / 100);
        let sessions = site.rig.sim.sessions();
        assert!(sessions.iter().filter(|it| it.from_client.bytes + it.from_agent.bytes > 60_000).count() > 1);
    });
}

#[test]
fn a_copy_makes_do_with_the_sessions_that_aws_allows() {
    for fault in [Fault::Fail(400, "LimitExceededException"), Fault::Hang] {
        let site = Site::new(Direction::Down);
        site.write("a", enough_for(2));
        hold(&site, "stat");
        let mut process = site.cp("", "a", "b").start();
        site.rig.sim.wait_for("the first session", |view| view.sessions.len() == 1);
        site.rig.sim.fault(Action::StartSession, fault);
        site.go_on();
        process.wait().succeeds();
        site.assert_copied("a", "b");
        assert_eq!(site.rig.sim.sessions().len(), 1);
    }
}

fn assert_ranges_are_asked_for_again(lose: fn(&Control)) {
    both_ways(|site| {
        let mut process = halfway(&site);
        lose(&site.rig.sim.all_sessions());
        process.wait().exits(0, &["Starting another session"]);
        site.assert_copied("a", "b");
        assert_eq!(site.arrived(), ["b"]);
        assert!(site.rig.sim.view().all_ended());
    });
}

#[test]
fn the_ranges_of_a_session_whose_link_is_cut_are_asked_for_again() {
    assert_ranges_are_asked_for_again(Control::cut);
}

#[test]
fn the_ranges_of_a_session_whose_link_falls_silent_are_asked_for_again() {
    assert_ranges_are_asked_for_again(Control::silence);
}

#[test]
fn the_ranges_of_a_session_that_is_ended_are_asked_for_again() {
    assert_ranges_are_asked_for_again(|sessions| sessions.end("An administrator ended it."));
}

#[test]
fn a_copy_with_no_session_left_fails_with_the_reason() {
    both_ways(|site| {
        let mut process = halfway(&site);
        site.rig.sim.fault(Action::StartSession, Fault::Deny);
        site.rig.sim.all_sessions().end("");
        process.wait().exits(3, &["ssm:StartSession", "The same command continues"]);
        assert_eq!(fs::read(site.destination("b")).unwrap(), b"old");

        site.rig.sim.clear_fault(Action::StartSession);
        site.rig.sim.add_target(Target::new(TARGET).offline());
        site.cp("", "a", "b").run().exits(4, &["not connected"]);
    });
}

#[test]
fn a_copy_is_exact_when_it_is_encrypted_and_messages_go_astray() {
    both_ways(|site| {
        site.rig.sim.set(|settings| {
            (settings.kms_key, settings.round_trip) = (Some("key".into()), Duration::from_millis(10));
            for way in [&mut settings.to_agent, &mut settings.to_client] {
                (way.loss, way.duplicate, way.reorder) = (0.02, 0.05, 0.1);
            }
        });
        site.write("a", random_bytes(1, 150_000));
        site.cp("", "a", "b").run().succeeds();
        site.assert_copied("a", "b");
    });
}

#[test]
fn a_terminal_shows_the_rate_and_the_time_left() {
    let (site, terminal) = (Site::new(Direction::Down), Terminal::open());
    site.write("a", light_bytes(1));
    site.pause("dd", HALFWAY);
    let mut process = terminal.start(site.cp("", "a", "b").env("TERM", "xterm"));
    terminal.expect("52%  262 kB of 500 kB");
    assert!(terminal.expect(" left").contains("B/s"));
    site.go_on();
    process.wait().succeeds();
    eventually("the last line", || terminal.unread().contains("Copied 1 file").then_some(()));
}
