//! A role's session name, which decides who owns a session and so must outlast the keys.

use std::fs;
use std::time::{Duration, SystemTime};

use harness::Terminal;
use harness::logins::{Tunnel, User, role_profile};
use serde_json::{Value, json};
use ssm_sim::{ACCOUNT, Action, Call, Key, Outcome, TARGET};

const PROFILE: &str = "--profile admin";
const ENTRY: &str = ".aws/cli/cache/85df843ebbf3964c64e26d66d796d302b1a7a5ff.json";
const FIRST: &str = "botocore-session-1700000001";
const SECOND: &str = "botocore-session-1700000002";
const HOUR: Duration = Duration::from_secs(3600);

fn user() -> User {
    User::with_config(&role_profile("admin", "base"))
}

/// Leaves at `path` what the AWS CLI would, after assuming the role under `name`.
fn cache_as_cli(user: &User, path: &str, name: &str, lifetime: Duration) {
    let (id, arn) = (format!("ASIA{name}"), format!("arn:aws:sts::{ACCOUNT}:assumed-role/admin/{name}"));
    let mut key = Key::user(name, &id, "secret-of-the-cli").temporary("token-of-the-cli", lifetime);
    key.identity.arn = arn.clone();
    user.rig.sim.add_key(key);
    let entry = json!({
        "Credentials": {
            "AccessKeyId": id,
            "SecretAccessKey": "secret-of-the-cli",
            "SessionToken": "token-of-the-cli",
            "Expiration": humantime::format_rfc3339_seconds(SystemTime::now() + lifetime).to_string(),
        },
        "AssumedRoleUser": { "AssumedRoleId": format!("AROASIMULATOREXAMPLE:{name}"), "Arn": arn },
    });
    user.rig.write(path, entry.to_string());
}

fn lose_keys_and_link(user: &User) {
    user.rig.sim.expire_key(&user.last(Action::StartSession).access_key);
    user.rig.sim.all_sessions().hourly_close();
}

#[track_caller]
fn assert_keeps_its_session(user: &User, tunnel: Tunnel) {
    lose_keys_and_link(user);
    let is_answered = |call: &Call| match &call.outcome {
        Outcome::Error(code) => code.starts_with("AccessDenied"),
        outcome => *outcome == Outcome::Ok,
    };
    user.rig.sim.wait_for("an answer to the resume", |view| {
        view.calls.iter().any(|call| call.action == Action::ResumeSession && is_answered(call))
    });
    assert_eq!(user.last(Action::ResumeSession).identity, user.last(Action::StartSession).identity);
    assert!(!user.resumes_with_new_keys(tunnel).stderr.contains("can't terminate"));
}

#[test]
fn the_clis_name_is_kept_when_its_keys_are_renewed() {
    let user = user();
    cache_as_cli(&user, ENTRY, FIRST, HOUR);
    assert_keeps_its_session(&user, user.open_tunnel(PROFILE));

    // Other processes learn the name from the new entry.
    let entry: Value = serde_json::from_slice(&fs::read(user.rig.home().join(ENTRY)).unwrap()).unwrap();
    assert_eq!(entry["AssumedRoleUser"]["AssumedRoleId"], format!("AROASIMULATOREXAMPLE:{FIRST}"));
    assert_new_process_is(&user, FIRST);
    assert_eq!(user.count(Action::AssumeRole), 1);
}

#[track_caller]
fn assert_new_process_is(user: &User, name: &str) {
    user.gets_in_as(&format!("/admin/{name}"), &mut user.visit(PROFILE));
}

#[test]
fn keys_that_the_cli_caches_under_another_name_are_neither_used_nor_replaced() {
    for is_filled_first in [false, true] {
        let user = user();
        if is_filled_first {
            cache_as_cli(&user, ENTRY, FIRST, HOUR);
        }
        let tunnel = user.open_tunnel(PROFILE);
        cache_as_cli(&user, ENTRY, SECOND, HOUR);
        assert_keeps_its_session(&user, tunnel);
        assert_new_process_is(&user, SECOND);
    }
}

#[test]
fn an_entry_that_is_running_out_passes_on_its_name_if_sts_would_take_it() {
    for (cached, used) in [(FIRST, FIRST), ("x", "ssm-tunnel"), ("two words", "ssm-tunnel")] {
        let user = user();
        cache_as_cli(&user, ENTRY, cached, Duration::from_secs(600));
        assert_new_process_is(&user, used);
        assert_eq!(user.count(Action::AssumeRole), 1);
    }
}

#[test]
fn only_the_last_role_of_a_chain_decides_the_name() {
    let user = User::with_config(&(role_profile("admin", "base") + &role_profile("last", "admin")));
    cache_as_cli(&user, ENTRY, FIRST, HOUR);
    let tunnel = user.open_tunnel("--profile last");
    cache_as_cli(&user, ENTRY, SECOND, HOUR);
    assert_keeps_its_session(&user, tunnel);
    assert_eq!(user.count(Action::AssumeRole), 2);
}

#[test]
fn a_name_that_needs_an_mfa_code_gives_way_to_cached_keys_with_a_warning() {
    const SERIAL: &str = "arn:aws:iam::123456789012:mfa/tester";
    const ENTRY: &str = ".aws/cli/cache/dddff336e19443fa279c01603dd05c95e25f7fb0.json";
    let user = User::with_config(&format!("{}mfa_serial = {SERIAL}\n", role_profile("admin", "base")));
    cache_as_cli(&user, ENTRY, FIRST, HOUR);
    let arguments = format!("forward {PROFILE} --target {TARGET} --port 1 --local-port 0");
    let process = Terminal::start_without(&mut user.command(&arguments));
    process.wait_for_stderr("Forwarding");
    cache_as_cli(&user, ENTRY, SECOND, HOUR);
    lose_keys_and_link(&user);
    process.wait_for_stderr(&format!("warning: the role's session name changes from {FIRST} to {SECOND}"));
    user.rig.sim.wait_for("a resume under that name", |view| {
        view.last(Action::ResumeSession).identity.is_some_and(|arn| arn.ends_with(SECOND))
    });
}
