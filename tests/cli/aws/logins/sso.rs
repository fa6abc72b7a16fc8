//! Logins that are cached already: to IAM Identity Center in both of its forms, and from `aws login`.

use std::fs;
use std::time::Duration;

use harness::Run;
use harness::logins::User;
use harness::logins::sso::{HOUR, SIGNED_IN, cached_tokens, log_in, user};
use ssm_sim::{Action, Fault, START_URL};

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
        fs::remove_dir_all(user.rig.home().join(".aws/cli/cache")).unwrap();
    }
    assert_eq!([Action::CreateToken, Action::GetRoleCredentials].map(|action| user.count(action)), [1, 2]);
}

#[test]
fn parallel_runs_for_different_roles_refresh_their_sso_token_once() {
    let role = |number| {
        format!(
            "[profile p{number}]\nsso_session = corp\nsso_account_id = 123456789012\nsso_role_name = R{number}\n"
        )
    };
    let session = format!("[sso-session corp]\nsso_start_url = {START_URL}\nsso_region = eu-west-1\n");
    let user = User::with_config(&(session + &(0..4).map(role).collect::<String>()));
    log_in(&user, Duration::ZERO);
    user.rig.sim.fault(Action::CreateToken, Fault::Hold);
    let runs = [0, 1, 2, 3].map(|number| user.visit(&format!("--profile p{number}")).start());
    runs.iter().for_each(|run| run.wait_for_stderr("getting credentials from"));
    user.rig.sim.clear_fault(Action::CreateToken);
    for mut run in runs {
        assert_eq!(user.check(run.wait(), 0, &[]).text(), "hello");
    }
    assert_eq!(user.count(Action::CreateToken), 1);
}

#[test]
fn an_outage_during_a_refresh_is_not_blamed_on_the_login() {
    let user = user();
    user.rig.sim.fault(Action::CreateToken, Fault::Fail(500, "InternalServerException"));
    log_in(&user, Duration::ZERO);
    user.is_stopped(&mut user.visit("--profile modern"), 7, &["InternalServerException"]);
    log_in(&user, Duration::from_secs(600));
    user.gets_in_as("/Modern/", &mut user.visit("--profile modern"));
}

#[test]
fn a_tokens_expiry_may_be_written_in_any_usual_way() {
    for time in harness::logins::FUTURE_TIMES {
        let user = user();
        log_in(&user, HOUR);
        for (path, text) in cached_tokens(&user) {
            let mut token: serde_json::Value = serde_json::from_str(&text).unwrap();
            (token["expiresAt"], token["registrationExpiresAt"]) = (time.into(), time.into());
            fs::write(path, token.to_string()).unwrap();
        }
        user.gets_in_as("/Modern/", &mut user.visit("--profile modern"));
        assert_eq!(user.count(Action::CreateToken), 0);
    }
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
        for (profile, command) in [("modern", "ssm-tunnel"), ("legacy", "ssm-tunnel"), ("console", "aws")] {
            let hint = format!("run `{command} login --profile {profile}`");
            let role = format!("{profile} --role-arn {}", harness::logins::role_arn("flag"));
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
    assert_eq!(stderr.matches("run `ssm-tunnel login --profile modern`").count(), 1, "{stderr}");
}

#[test]
fn status_shows_that_an_idle_tunnels_login_has_expired_and_that_a_new_one_is_picked_up() {
    let user = user();
    user.rig.sim.set(|settings| settings.role_lifetime = Some(Duration::from_secs(4)));
    log_in(&user, HOUR);
    user.command(&format!("forward --target {} --port 80 --profile modern --detach", ssm_sim::TARGET))
        .run()
        .succeeds();
    user.rig.sim.end_logins();
    let status = harness::eventually("the keys to expire", || {
        user.rig.status().pop().filter(|it| it["health"] != "ok")
    });
    assert_eq!([&status["health"], &status["profile"]], ["needs-login", "modern"]);
    assert!(status["last_error"].as_str().unwrap().contains("ssm-tunnel login"), "{status}");
    log_in(&user, HOUR);
    user.rig.tunnel("status --check").run().succeeds();
}
