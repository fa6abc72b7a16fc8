//! `aws sso login`, in both of its forms, and `aws login`.

use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use harness::Run;
use ssm_sim::{Action, Fault};

use super::{User, role_profile};

const HOUR: Duration = Duration::from_secs(3600);
const START_URL: &str = "https://example.invalid/start";
const SIGNED_IN: &str = "arn:aws:iam::123456789012:user/console";

fn user() -> User {
    let portal = format!("sso_start_url = {START_URL}\nsso_region = eu-west-1\n");
    let role = |name| format!("sso_account_id = 123456789012\nsso_role_name = {name}\n");
    let profiles = [
        format!("[sso-session corp]\n{portal}"),
        format!("[profile modern]\nsso_session = corp\n{}", role("Modern")),
        format!("[profile legacy]\n{portal}{}", role("Legacy")),
        format!("[profile console]\nlogin_session = {SIGNED_IN}\n"),
    ];
    let roles = ["modern", "legacy", "console"].map(|source| role_profile(&format!("via-{source}"), source));
    User::with_config(&(profiles.concat() + &roles.concat()))
}

/// Logs in for all three profiles, and leaves the files that the AWS CLI would.
fn log_in(user: &User, lifetime: Duration) {
    let save = |folder: &str, algorithm, key: &str, login: serde_json::Value| {
        let name = hex::encode(digest(algorithm, key.as_bytes()));
        user.rig.write(&format!(".aws/{folder}/cache/{name}.json"), login.to_string());
    };
    for key in ["corp", START_URL] {
        save("sso", &SHA1_FOR_LEGACY_USE_ONLY, key, user.rig.sim.sso_login(lifetime));
    }
    save("login", &SHA256, SIGNED_IN, user.rig.sim.sign_in(SIGNED_IN, lifetime));
}

#[test]
fn each_login_works_alone_and_as_the_source_of_a_role() {
    let user = user();
    log_in(&user, HOUR);
    for (profile, name) in [("modern", "/Modern/"), ("legacy", "/Legacy/"), ("console", SIGNED_IN)] {
        user.gets_in_as(name, &mut user.visit(&format!("--profile {profile}")));
        user.gets_in_as(&format!("/via-{profile}/"), &mut user.visit(&format!("--profile via-{profile}")));
        assert!(user.last(Action::AssumeRole).identity.unwrap().contains(name));
    }
    let calls = [Action::GetRoleCredentials, Action::CreateToken, Action::CreateOAuth2Token];
    assert_eq!(calls.map(|action| user.count(action)), [2, 0, 0]);
}

#[test]
fn an_expired_sso_token_is_refreshed_and_saved() {
    let user = user();
    log_in(&user, Duration::ZERO);
    for _ in 0..2 {
        user.gets_in_as("/Modern/", &mut user.visit("--profile modern"));
        std::fs::remove_dir_all(user.rig.home().join(".aws/cli/cache")).unwrap();
    }
    assert_eq!([Action::CreateToken, Action::GetRoleCredentials].map(|action| user.count(action)), [1, 2]);
}

#[test]
fn parallel_runs_refresh_an_aws_login_once() {
    let user = user();
    log_in(&user, Duration::ZERO);
    user.rig.sim.fault(Action::CreateOAuth2Token, Fault::Hold);
    let runs = [(); 4].map(|()| user.visit("--profile console").start());
    runs.iter().for_each(|run| run.wait_for_stderr("getting credentials from"));
    user.rig.sim.clear_fault(Action::CreateOAuth2Token);
    for mut run in runs {
        assert_eq!(user.check(run.wait(), 0, &[]).text(), "hello");
    }
    assert_eq!(user.count(Action::CreateOAuth2Token), 1);
}

#[test]
fn a_missing_or_expired_login_names_the_command_that_renews_it() {
    let user = user();
    for has_logged_in in [false, true] {
        if has_logged_in {
            log_in(&user, Duration::ZERO);
            user.rig.sim.end_logins();
        }
        for (profile, command) in [("modern", "sso login"), ("legacy", "sso login"), ("console", "login")] {
            let hint = format!("run `aws {command} --profile {profile}`");
            let role = format!("{profile} --role-arn {}", super::role_arn("flag"));
            for arguments in [profile, &format!("via-{profile}"), &role] {
                let finished =
                    user.is_stopped(&mut user.visit(&format!("--profile {arguments}")), 3, &[&hint]);
                assert!(!finished.stderr.contains("os error"), "{}", finished.stderr);
            }
        }
    }
}

#[test]
fn a_role_that_is_not_assigned_is_not_blamed_on_the_login() {
    let user = user();
    log_in(&user, HOUR);
    user.rig.sim.fault(Action::GetRoleCredentials, Fault::Fail(403, "ForbiddenException"));
    user.is_stopped(&mut user.visit("--profile modern"), 3, &["access denied", "sso_role_name"]);
}

#[test]
fn a_login_that_lapses_in_a_tunnel_is_asked_for_once_and_picked_up() {
    let user = user();
    log_in(&user, HOUR);
    let tunnel = user.open_tunnel("--profile modern");
    user.rig.sim.end_logins();
    user.rig.sim.expire_key(&user.last(Action::StartSession).access_key);
    user.rig.sim.all_sessions().hourly_close();
    user.rig.sim.wait_for("several refusals", |view| view.count(Action::GetRoleCredentials) >= 3);
    log_in(&user, HOUR);
    let stderr = user.resumes_with_new_keys(tunnel).stderr;
    assert_eq!(stderr.matches("run `aws sso login --profile modern`").count(), 1, "{stderr}");
}
