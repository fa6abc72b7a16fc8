//! Chains of roles, web identities, and keys that AWS ends early.

use harness::logins::{User, role_arn, role_profile};
use ssm_sim::Action;

const WEB_TOKEN: &str = "header.claims-of-the-build-job.seal";

#[test]
fn a_chain_is_assumed_in_order() {
    let profiles = role_profile("first", "base") + &role_profile("second", "first");
    let user = User::with_config(&(profiles + "external_id = agreed\nduration_seconds = 1800\n"));
    user.gets_in_as(
        "/third/",
        &mut user.visit(&format!("--profile second --role-arn {}", role_arn("third"))),
    );
    let calls: Vec<_> =
        user.rig.sim.calls().into_iter().filter(|it| it.action == Action::AssumeRole).collect();
    let callers: Vec<_> =
        calls.iter().map(|it| it.identity.as_ref().unwrap().split('/').nth(1).unwrap()).collect();
    assert_eq!(callers, ["tester", "first", "second"]);
    assert_eq!(
        [&calls[1].parameters["ExternalId"], &calls[1].parameters["DurationSeconds"]],
        ["agreed", "1800"]
    );
}

#[test]
fn a_web_identity_comes_from_variables_or_a_profile() {
    let user = User::with_config(&format!(
        "[profile ci]\nrole_arn = {}\nweb_identity_token_file = token\n",
        role_arn("ci")
    ));
    user.is_stopped(&mut user.visit("--profile ci"), 3, &["can't read the web identity token"]);
    let file = user.rig.write("token", format!("{WEB_TOKEN}\n"));
    let refused = user.is_stopped(&mut user.visit("--profile ci"), 3, &["InvalidIdentityToken"]);
    assert!(!refused.stderr.contains(WEB_TOKEN));

    user.rig.sim.add_web_token(WEB_TOKEN, "build-job");
    user.gets_in_as("/ci/", &mut user.visit("--profile ci"));
    let variables = [("AWS_ROLE_ARN", &*role_arn("pod")), ("AWS_ROLE_SESSION_NAME", "named")];
    user.gets_in_as("/pod/named", user.visit("").envs(variables).env("AWS_WEB_IDENTITY_TOKEN_FILE", file));
}

#[test]
fn keys_that_aws_ends_early_are_not_taken_from_the_cache_again() {
    let user = User::with_config(&role_profile("ended", "base"));
    let tunnel = user.open_tunnel("--profile ended");
    user.rig.sim.expire_key(&user.last(Action::StartSession).access_key);
    user.rig.sim.all_sessions().hourly_close();
    assert!(!user.resumes_with_new_keys(tunnel).stderr.contains("warning"));
    assert_eq!(user.count(Action::AssumeRole), 2);
}
