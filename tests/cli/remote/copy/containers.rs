//! `cp` and `shell -i` in containers, where each session is a call of ECS Exec.

use std::fs;
use std::process::Command;

use harness::copy::{Direction, HALFWAY, Site, both_ways, enough_for, filtered_bytes, hold, light_bytes};
use harness::{Run, random_bytes};
use ssm_sim::{Action, Fault, Target, Task, View};

const CHOSEN: &str = "Using the container app of the task";
const FALLBACK: &str = "ecs:ExecuteCommand is denied";

/// Gives the site a service of two tasks, and a file that takes two sessions. The copy waits for the flag `go`.
fn cp(site: &Site) -> Command {
    ["1", "2"].into_iter().for_each(|id| site.rig.sim.add_task(Task::new("prod", "api", id)));
    site.write("a", enough_for(2));
    hold(site, "sha256sum");
    let paths = if site.is_upload() { "a ecs:prod/api:b" } else { "ecs:prod/api:a b" };
    site.rig.tunnel(&format!("cp {paths}"))
}

fn is_on_one_container(view: &View) -> bool {
    view.sessions.iter().all(|session| session.target == view.sessions[0].target)
}

/// Makes a copy of two sessions, and checks how many of them fell back to `StartSession`.
fn assert_copies(site: &Site, fallbacks: usize) {
    let mut process = cp(site).start();
    site.rig.sim.wait_for("the sessions", |view| view.sessions.len() == 2);
    site.go_on();
    let said = process.wait().succeeds().stderr;
    site.assert_copied("a", "b");
    assert_eq!(said.matches(CHOSEN).count(), 1, "{said}");
    assert_eq!(said.matches(FALLBACK).count(), fallbacks.min(1), "{said}");
    let view = site.rig.sim.wait_for("their end", View::all_ended);
    assert_eq!(view.sessions.len(), 2);
    assert_eq!(view.count(Action::StartSession), fallbacks);
    assert!(is_on_one_container(&view));
}

#[test]
fn a_copy_uses_ecs_exec_for_every_session_and_names_the_container_once() {
    both_ways(|site| assert_copies(&site, 0));
}

#[test]
fn a_copy_falls_back_for_every_session_if_ecs_exec_is_denied_and_says_so_once() {
    both_ways(|site| {
        site.rig.sim.fault(Action::ExecuteCommand, Fault::Deny);
        assert_copies(&site, 2);
    });
}

#[test]
fn a_copy_never_moves_to_another_task() {
    let site = Site::new(Direction::Down);
    site.wrap("stat", r#"until [ -e "$flags/refusing" ]; do sleep 0.02; done"#);
    let mut process = cp(&site).start();
    let first =
        site.rig.sim.wait_for("the first session", |view| view.sessions.len() == 1).sessions.remove(0);
    site.rig.sim.add_target(Target::new(&first.target).offline());
    fs::write(site.flag("refusing"), "").unwrap();
    site.rig.sim.wait_for("more calls", |view| view.count(Action::ExecuteCommand) > 1);
    site.go_on();
    process.wait().succeeds();
    site.assert_copied("a", "b");
    assert!(is_on_one_container(&site.rig.sim.view()));
}

#[test]
fn a_command_with_input_uses_ecs_exec_unless_it_is_denied() {
    let (site, input) = (Site::new(Direction::Up), [filtered_bytes(), random_bytes(1, 20_000)].concat());
    let sim = &site.rig.sim;
    sim.add_task(Task::new("prod", "api", "1"));
    let run = |notice| {
        let mut shell = site.rig.tunnel("shell ecs:prod/api -i -- sh -c 'cat; echo oh >&2; exit 7'");
        assert!(shell.feed(&*input).exits(7, &[notice, "oh\n"]).stdout == input, "the output differs");
        (sim.view().count(Action::ExecuteCommand), sim.view().count(Action::StartSession))
    };
    assert_eq!(run(CHOSEN), (1, 0));
    sim.fault(Action::ExecuteCommand, Fault::Deny);
    assert_eq!(run(FALLBACK), (2, 1));
}

#[test]
fn a_copy_that_may_not_resume_recovers_through_a_new_session() {
    both_ways(|site| {
        let sim = &site.rig.sim;
        sim.add_task(Task::new("prod", "api", "1"));
        site.write("a", light_bytes(1));
        site.pause("dd", HALFWAY);
        let paths = if site.is_upload() { "a ecs:prod/api:b" } else { "ecs:prod/api:a b" };
        let mut process = site.rig.tunnel(&format!("cp {paths}")).start();
        site.wait_until_paused();
        sim.all_sessions().cut();
        process.wait().exits(0, &["Starting another session"]);
        site.assert_copied("a", "b");
        assert_eq!(sim.view().count(Action::ExecuteCommand), 2);
        assert_eq!(sim.view().count(Action::StartSession), 0);
    });
}
