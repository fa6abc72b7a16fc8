//! Targets that combine tags, name a task or are AWS's other ids, and what is said of one that matches nothing.

use harness::targets::{last_node, named, rig_with};
use harness::{Forward, Rig, Run};
use ssm_sim::{ACCOUNT, Action, Endpoint, Fault, Target, Task};

/// Returns the node that a forward through `target` uses.
#[track_caller]
fn node_of(rig: &Rig, target: &str) -> String {
    Forward::start(&mut rig.tunnel(&format!("forward {target} --port 22")));
    last_node(rig)
}

#[track_caller]
fn listed(rig: &Rig, filter: &str) -> Vec<String> {
    let lines = rig.tunnel(&format!("targets --json {filter}")).run().succeeds().text();
    let id =
        |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap()["id"].as_str().unwrap().into();
    lines.lines().map(id).collect()
}

#[test]
fn a_node_must_have_every_tag_and_a_comma_alone_is_part_of_a_value() {
    let (rig, _echo) = rig_with([
        Target::new("i-1").tag("Role", "web").tag("Env", "staging"),
        Target::new("i-2").tag("Role", "web").tag("Env", "prod"),
        Target::new("i-3").tag("Role", "a,b=c").tag("Env", "prod"),
    ]);
    assert_eq!(node_of(&rig, "tag:Role=web,tag:Env=prod"), "i-2");
    assert_eq!(node_of(&rig, "tag:Role=a,b=c"), "i-3");
    assert_eq!(listed(&rig, "tag:Env=prod,tag:Role=web"), ["i-2"]);
    rig.tunnel("stdio tag:Role=web,Env=prod").run().exits(4, &["tag:KEY=VALUE,tag:KEY=VALUE"]);
    rig.tunnel("stdio tag:Role=web,tag:").run().exits(2, &["tag:KEY=VALUE"]);

    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    let endpoint = rig.tunnel("doctor tag:Role=web,tag:Env=prod --via instance-connect").run().succeeds();
    assert!(endpoint.text().contains("i-2 is running"));
}

#[test]
fn a_tasks_arn_means_that_task_and_only_in_its_own_region_and_account() {
    let (rig, _echo) = rig_with([]);
    let task = Task::new("prod", "", "t2").container("worker", true);
    rig.sim.add_task(Task::new("prod", "api", "t1"));
    rig.sim.add_task(task.clone());
    let arn = format!("arn:aws:ecs:us-east-1:{ACCOUNT}:task/prod/t2");
    assert_eq!(node_of(&rig, &arn), task.target("app"));
    assert_eq!(node_of(&rig, &format!("{arn}/worker")), task.target("worker"));
    rig.tunnel(&format!("shell {arn} -- true")).run().exits(255, &[&format!("{arn}/worker")]);
    for (from, to, code, why) in [
        ("us-east-1", "eu-west-1", 2, "the task is in eu-west-1"),
        (ACCOUNT, "999988887777", 4, "nothing called"),
        ("task/", "service/", 2, "must be a task's"),
    ] {
        rig.tunnel(&format!("stdio {}", arn.replace(from, to))).run().exits(code, &[why]);
    }
}

#[test]
fn another_id_goes_to_aws_as_it_is_and_a_name_with_a_colon_stays_a_name() {
    let hyperpod = "sagemaker-cluster:abc123_workers-i-0123";
    let (rig, _echo) = rig_with([Target::new(hyperpod), Target::new("newer:1"), named("i-1", "team:web")]);
    assert_eq!(node_of(&rig, hyperpod), hyperpod);
    assert_eq!(node_of(&rig, "id:newer:1"), "newer:1");
    Forward::start(&mut rig.tunnel(&format!("forward {hyperpod} -D 0")));
    assert_eq!(rig.sim.view().count(Action::DescribeInstanceInformation), 0);
    rig.tunnel(&format!("doctor {hyperpod}")).run().succeeds();
    assert_eq!(node_of(&rig, "team:web"), "i-1");
    rig.tunnel("stdio newer:1").run().exits(4, &["if that is an id that AWS takes, write", "id:newer:1"]);
}

#[test]
fn targets_finds_what_a_target_does_without_ec2_or_the_list_of_clusters() {
    let (rig, _echo) = rig_with([named("i-1", "bastion").address("10.0.0.1"), named("i-2", "web")]);
    let task = Task::new("prod", "api", "t1");
    rig.sim.add_task(task.clone());
    rig.sim.fault(Action::DescribeInstances, Fault::Deny);
    rig.sim.fault(Action::ListClusters, Fault::Deny);
    for target in
        ["bastion", "tag:Name=bastion", "10.0.0.1", "ip-10-0-0-1.eu-west-1.compute.internal", "id:i-1"]
    {
        assert_eq!(listed(&rig, target), ["i-1"], "{target}");
    }
    assert_eq!(listed(&rig, "ecs:prod/api"), [task.target("app")]);
    let found = rig.tunnel("targets bastion").run().exits(0, &["because ec2:DescribeInstances is denied"]);
    assert!(found.text().contains("\nbastion  i-1"), "{}", found.text());
}

#[test]
fn a_near_miss_is_named_and_never_used() {
    let (rig, _echo) = rig_with([named("i-1", "bastion")]);
    rig.tunnel("forward bastoin --port 22").run().exits(4, &["did you mean bastion?"]);
    rig.tunnel("forward admin@bastion --port 22").run().exits(4, &["leave the user out"]);
    assert!(!rig.tunnel("stdio database").run().exits(4, &[]).stderr.contains("did you mean"));
    assert!(rig.sim.sessions().is_empty());
}
