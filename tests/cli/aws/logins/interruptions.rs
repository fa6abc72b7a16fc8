//! Signals that come while a login is being refreshed.

use std::time::Duration;

use harness::logins::User;
use harness::logins::sso::{cached_tokens, log_in, user};
use harness::{Process, Run, Signal};
use ssm_sim::{Action, Fault, TARGET};

/// Starts a command with an expired login, and waits until its refresh is held up.
fn start_refreshing(user: &User, arguments: &str, refresh: Action) -> Process {
    log_in(user, Duration::ZERO);
    user.rig.sim.fault(refresh, Fault::Hold);
    let process = user.command(arguments).start();
    user.rig.sim.wait_for("the refresh", |view| view.count(refresh) == 1);
    process
}

/// Interrupts a refresh twice, and checks that its login was saved. Returns the command's exit code.
fn interrupt(command: &str, profile: &str, refresh: Action) -> Option<i32> {
    let user = user();
    let mut process = start_refreshing(&user, &format!("--profile {profile} {command}"), refresh);
    process.signal(Signal::SIGINT);
    process.wait_for_stderr("for the refresh of your login");
    process.signal(Signal::SIGINT);
    user.rig.sim.clear_fault(refresh);
    let code = process.wait().code;
    user.gets_in_as("", &mut user.visit(&format!("--profile {profile}")));
    assert_eq!(user.count(refresh), 1, "{command}");
    code
}

#[test]
fn a_command_that_ctrl_c_kills_first_saves_the_login() {
    for command in [
        "targets",
        "rds token --hostname db.internal --port 5432 --username app",
        "eks update-kubeconfig --name prod",
        &format!("forward --target {TARGET} --local-port 0 --port 80 --detach"),
    ] {
        let code = interrupt(command, "modern", Action::CreateToken);
        assert!(matches!(code, None | Some(130)), "{command}: {code:?}");
    }
}

#[test]
fn a_second_ctrl_c_waits_for_either_kind_of_login() {
    for command in [&format!("shell {TARGET}"), "exec --export-credentials -- true"] {
        assert_eq!(interrupt(command, "modern", Action::CreateToken), Some(130));
        assert_eq!(interrupt(command, "console", Action::CreateOAuth2Token), Some(130));
    }
}

#[test]
fn a_refresh_that_is_killed_leaves_no_file_behind() {
    let user = user();
    let mut process = start_refreshing(&user, "targets --profile modern", Action::CreateToken);
    process.kill();
    process.wait();
    let paths: Vec<_> = cached_tokens(&user).into_keys().collect();
    assert_eq!(paths.len(), 2, "{paths:?}");
}
