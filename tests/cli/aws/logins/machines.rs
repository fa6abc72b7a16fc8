//! The roles of containers and instances.

use std::process::Command;

use harness::Run;
use harness::logins::{User, role_arn};
use ssm_sim::{Action, Fault};

fn user(credential_source: &str) -> User {
    User::with_config(&format!(
        "[profile app]\nrole_arn = {}\ncredential_source = {credential_source}\n",
        role_arn("app")
    ))
}

/// The metadata service is switched on only together with its address, which is the simulator's.
fn on_instance(user: &User, arguments: &str) -> Command {
    let mut visit = user.visit(arguments);
    visit.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", user.rig.sim.endpoint());
    visit.env_remove("AWS_EC2_METADATA_DISABLED").env("AWS_METADATA_SERVICE_TIMEOUT", "60");
    visit
}

#[test]
fn a_container_has_a_role() {
    let user = user("EcsContainer");
    let [address, (token_variable, token)] = user.rig.sim.container_env();
    let visit = |arguments| {
        let mut visit = user.visit(arguments);
        visit.env(address.0, &address.1);
        visit
    };
    user.gets_in_as("/container/", visit("").env(token_variable, &token));
    let file = user.rig.write("token", &token);
    user.gets_in_as("/app/", visit("--profile app").env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file));
    user.is_stopped(visit("").env(token_variable, "wrong"), 3, &["the container's role"]);
}

#[test]
fn an_instance_has_a_role_and_a_region() {
    let user = user("Ec2InstanceMetadata");
    user.gets_in_as("/instance/", on_instance(&user, "").env_remove("AWS_REGION"));
    assert_eq!(user.last(Action::StartSession).region, "us-east-1");
    user.gets_in_as("/app/", &mut on_instance(&user, "--profile app"));
}

#[test]
fn a_disabled_or_silent_metadata_service_means_no_credentials() {
    let (user, said) = (user("Ec2InstanceMetadata"), ["no AWS credentials were found", "--profile"]);
    user.is_stopped(on_instance(&user, "").env("AWS_EC2_METADATA_DISABLED", "true"), 3, &said);
    assert_eq!(user.count(Action::GetInstanceMetadata), 0);
    user.rig.sim.fault(Action::GetInstanceMetadata, Fault::Hang);
    user.is_stopped(on_instance(&user, "").env("AWS_METADATA_SERVICE_TIMEOUT", "1"), 3, &said);
}

#[test]
fn their_expiry_may_be_written_in_any_usual_way() {
    let user = user("EcsContainer");
    for time in harness::logins::FUTURE_TIMES {
        user.rig.sim.set(|settings| settings.machine_expiry = Some(time.into()));
        user.gets_in_as("/container/", user.visit("").envs(user.rig.sim.container_env()));
        user.gets_in_as("/instance/", &mut on_instance(&user, ""));
    }
}

#[test]
fn an_instances_expired_keys_are_used_while_aws_accepts_them_and_a_containers_are_not() {
    let user = user("EcsContainer");
    user.rig.sim.set(|settings| settings.machine_expiry = Some("2001-01-01T00:00:00Z".into()));
    user.gets_in_as("/instance/", &mut on_instance(&user, ""));
    user.is_stopped(user.visit("").envs(user.rig.sim.container_env()), 3, &["have expired"]);
}

#[test]
fn a_containers_agent_is_asked_again_after_a_fault() {
    let user = user("EcsContainer");
    user.rig.sim.fault(Action::GetContainerCredentials, Fault::Flaky(2));
    user.gets_in_as("/container/", user.visit("").envs(user.rig.sim.container_env()));
    assert_eq!(user.count(Action::GetContainerCredentials), 3);
}

#[test]
fn a_service_whose_tokens_never_arrive_is_put_down_to_the_hop_limit() {
    let user = user("Ec2InstanceMetadata");
    user.rig.sim.set(|settings| settings.metadata_is_too_far = true);
    let visit = || {
        let mut visit = on_instance(&user, "");
        visit.env("AWS_METADATA_SERVICE_TIMEOUT", "6");
        visit
    };
    let (mut with_region, mut without) = (visit().start(), visit().env_remove("AWS_REGION").start());
    with_region.wait().exits(3, &["hop limit"]);
    without.wait().exits(2, &["no AWS region is set", "hop limit"]);
}

#[test]
fn a_mistaken_profile_gets_the_nearest_name_and_a_missing_default_gets_them_all() {
    let user =
        User::with_config("[profile production]\n[profile 'blue team']\n[profile staging]\n[profile uat]\n");
    for (typed, meant) in
        [("prodution", "production"), ("prod", "production"), ("bsae", "base"), ("uta", "uat")]
    {
        user.visit(&format!("--profile {typed}")).run().exits(2, &[&format!("did you mean {meant}?")]);
    }
    assert!(!user.visit("--profile xyz").run().exits(2, &["check --profile"]).stderr.contains("you mean"));
    let listed = ["there is no default profile", "one of: base, ", "blue team", ", production, staging"];
    user.visit("").run().exits(3, &listed);
    user.visit("").env_remove("AWS_REGION").run().exits(2, &listed);
}
