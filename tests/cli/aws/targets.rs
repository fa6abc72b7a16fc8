//! Finding a target by name, tag, address or ECS service, and following it when it is replaced.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;

use harness::callers::{answered_port, caller};
use harness::targets::{last_node, named, rig_with};
use harness::{Forward, Rig, Run, assert_echoes, assert_reset, connect};
use serde_json::json;
use ssm_sim::{ACCESS_KEY, Action, Endpoint, Fault, InstanceState, SECRET_KEY, Target, Task};

fn forward(rig: &Rig, target: &str) -> Command {
    rig.tunnel(&format!("forward --port 22 --local-port 0 --target {target}"))
}

#[track_caller]
fn node_for(rig: &Rig, target: &str) -> String {
    assert_echoes(&Forward::start(&mut forward(rig, target)).connect(), b"hello");
    last_node(rig)
}

fn look_ups(rig: &Rig) -> Vec<Action> {
    let actions = rig.sim.calls().into_iter().map(|call| call.action);
    actions.filter(|action| !matches!(action, Action::StartSession | Action::OpenDataChannel)).collect()
}

/// Ends the forward's only session, and returns the node that its next connection goes through.
#[track_caller]
fn next_node(rig: &Rig, forward: &Forward) -> String {
    let id = rig.sim.sessions().pop().unwrap().id;
    rig.sim.session(&id).end(&format!("the end of {id}"));
    forward.process.wait_for_stderr(&format!("the end of {id}"));
    assert_echoes(&forward.connect(), b"hello");
    last_node(rig)
}

#[test]
fn an_id_makes_no_look_up() {
    let ids = ["i-0a", "mi-0b", "ecs:prod_0c_0c-1"];
    let (rig, _echo) = rig_with(ids.map(Target::new));
    assert_eq!(ids.map(|id| node_for(&rig, id)), ids);
    assert_eq!(look_ups(&rig), []);
}

#[test]
fn names_tags_and_addresses_need_only_systems_manager() {
    let (rig, _echo) = rig_with([
        named("i-1", "my bastion"),
        named("i-2", "i-am-a-name").tag("Role", "a=b"),
        named("i-3", "db.example").address("10.0.0.3"),
        Target { host_name: Some("Build.corp".into()), ..Target::new("mi-4").address("10.0.0.4") },
    ]);
    for (target, id) in [
        ("'my bastion'", "i-1"),
        ("i-am-a-name", "i-2"),
        ("tag:Role=a=b", "i-2"),
        ("db.example", "i-3"),
        ("10.0.0.3", "i-3"),
        ("ip-10-0-0-3.ec2.internal", "i-3"),
        ("i-3.eu-west-1.compute.internal", "i-3"),
        ("build.corp", "mi-4"),
        ("ip-10-0-0-4", "mi-4"),
    ] {
        assert_eq!(node_for(&rig, target), id, "{target}");
    }
    assert!(look_ups(&rig).iter().all(|&action| action == Action::DescribeInstanceInformation));
}

#[test]
fn a_malformed_target_is_refused_before_any_call() {
    let rig = Rig::start();
    for (target, complaint) in [
        ("''", "can't be empty"),
        ("tag:Role", "tag:KEY=VALUE"),
        ("tag:=x", "tag:KEY=VALUE"),
        ("ecs:prod/", "ecs:CLUSTER/SERVICE"),
        ("ecs:a/b/c/d", "ecs:CLUSTER/SERVICE"),
    ] {
        forward(&rig, target).run().exits(2, &[complaint]);
    }
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn the_one_online_match_is_found_on_the_last_of_several_pages() {
    let (rig, _echo) = rig_with((100..219).map(|n| named(&format!("i-{n}"), "web").offline()));
    forward(&rig, "web").run().exits(4, &["web is not online", "i-100", "and 99 more"]);
    assert_eq!(look_ups(&rig).len(), 3);
    rig.sim.add_target(named("i-219", "web").address("192.168.0.9"));
    rig.sim.set(|settings| settings.ssm_page_size = 7);
    assert_eq!(["web", "192.168.0.9"].map(|target| node_for(&rig, target)), ["i-219"; 2]);
}

#[test]
fn no_match_and_two_are_refused_by_name() {
    let (rig, _echo) = rig_with([
        named("i-1", "web").address("10.0.0.1"),
        Target { host_name: Some("two\nhint: \x1b[2J".into()), ..named("i-2", "web") },
        named("i-3", "web").offline(),
        named("i-4", "bare").without_agent(),
    ]);
    for target in ["bare", "WEB", "tag:Role=web", "10.9.9.9", "no.such.host"] {
        forward(&rig, target).run().exits(4, &[&format!("nothing called {target} "), "us-east-1"]);
    }
    let list = ["web matches 2 targets", "i-1  10.0.0.1", "i-2", r"two\nhint: \u{1b}[2J", "--any"];
    assert!(!forward(&rig, "web --wait 1h").run().exits(4, &list).stderr.contains("i-3"));
    assert_eq!(rig.sim.view().count(Action::StartSession), 0);
}

#[test]
fn an_error_about_a_target_names_the_profile_that_is_in_use() {
    let (rig, _echo) = rig_with([named("i-1", "asleep").offline()]);
    let keys = format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n");
    rig.write(".aws/credentials", format!("[default]\n{keys}[prod]\n{keys}"));
    for target in ["typo", "asleep", "i-1", "ecs:prod/api", "typo --via instance-connect"] {
        forward(&rig, target).args(["--profile", "prod"]).run().exits(4, &["us-east-1 (profile prod)"]);
    }
    forward(&rig, "typo --profile prod").run().exits(4, &["`ssm-tunnel targets --profile prod` lists"]);
    forward(&rig, "typo").env_remove("AWS_ACCESS_KEY_ID").run().exits(4, &["(profile default)"]);
    forward(&rig, "typo").env("AWS_PROFILE", "prod").run().exits(4, &["environment, not the profile prod"]);
}

#[test]
fn a_look_up_sits_out_throttling_and_a_boot_and_names_its_permission() {
    let (rig, _echo) = rig_with([]);
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Deny);
    forward(&rig, "web").run().exits(3, &["can't look up web", "for ssm:DescribeInstanceInformation"]);

    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Throttle(1));
    let mut process = forward(&rig, "web --wait 2m --json").start();
    process.wait_for_stderr("Waiting: nothing called web");
    rig.sim.add_target(named("i-1", "web"));
    process.stdout_line();
    assert_eq!(last_node(&rig), "i-1");
}

#[test]
fn any_keeps_the_sessions_on_one_node() {
    let (rig, _echo) = rig_with((10..40).map(|n| named(&format!("i-{n}"), "web")));
    let _forward = Forward::start(&mut forward(&rig, "web --any --sessions 4"));
    let view = rig.sim.wait_for("four sessions", |view| view.sessions.len() == 4);
    assert_eq!(view.sessions.iter().map(|it| &it.target).collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(look_ups(&rig), [Action::DescribeInstanceInformation]);
}

#[test]
fn any_stays_with_its_node_until_that_dies_and_then_fails_over() {
    let ids = ["i-1", "i-2", "i-3", "i-4"];
    let (rig, _echo) = rig_with(ids.map(|id| named(id, "web")));
    let forward = Forward::start(&mut forward(&rig, "web --any"));
    let first = last_node(&rig);
    assert_eq!(next_node(&rig, &forward), first);

    let survivor = ids.into_iter().find(|&id| id != first).unwrap();
    ids.iter().filter(|&&id| id != survivor).for_each(|id| rig.sim.add_target(named(id, "web").stale()));
    assert_eq!(next_node(&rig, &forward), survivor);
}

#[test]
fn a_target_replaced_under_a_running_forward_is_found_again() {
    let (rig, _echo) = rig_with([named("i-1", "web")]);
    let forward = Forward::start(&mut forward(&rig, "web"));
    assert_eq!(forward.report["target"], "web");
    // The old node is gone, or alive under another name, or dead but still listed as online.
    for (old, new) in [
        (named("i-1", "web").without_agent(), "i-2"),
        (named("i-2", "retired"), "i-3"),
        (named("i-3", "web").stale(), "i-4"),
    ] {
        rig.sim.add_target(old);
        rig.sim.add_target(named(new, "web"));
        assert_eq!(next_node(&rig, &forward), new);
    }
}

#[test]
fn a_service_means_any_container_with_an_agent() {
    let (rig, _echo) = rig_with([]);
    let task = |id| Task::new("prod", "api", id).container("agentless", false).container("proxy", true);
    rig.sim.set(|settings| settings.ecs_page_size = 2);
    rig.sim.add_task(Task::new("prod", "other", "0"));
    for id in ["1", "2", "3"] {
        rig.sim.add_task(Task::new("prod", "api", id).container("app", false));
    }
    rig.sim.add_task(task("4"));
    assert_eq!(node_for(&rig, "ecs:prod/api/proxy"), task("4").target("proxy"));
    forward(&rig, "ecs:prod/api/agentless").run().exits(4, &["ECS Exec is not running"]);
    forward(&rig, "ecs:prod/api/nope").run().exits(4, &["ecs:prod/api/nope", "that container"]);
    forward(&rig, "ecs:prod/nope").run().exits(4, &["ecs:prod/nope", "Service not found"]);
    forward(&rig, "ecs:nope/api").run().exits(4, &["Cluster not found"]);

    let running = Forward::start(&mut forward(&rig, "ecs:prod/api"));
    assert_eq!(last_node(&rig), task("4").target("app"));
    rig.sim.remove_task("4");
    let successors = [task("5"), task("6")];
    successors.iter().for_each(|task| rig.sim.add_task(task.clone()));
    assert!(successors.map(|task| task.target("app")).contains(&next_node(&rig, &running)));
    assert_eq!(rig.sim.view().count(Action::DescribeInstanceInformation), 0);
}

#[test]
fn shell_and_stdio_take_names() {
    let (rig, _echo) = rig_with([named("i-1", "web").stale(), named("i-2", "web")]);
    rig.tunnel("shell --target web -- echo hi").run().exits(255, &["matches 2 targets"]);
    assert_eq!(rig.tunnel("shell --target web --any -- echo hi").run().succeeds().text(), "hi\n");
    assert_eq!(last_node(&rig), "i-2");

    let mut stdio = rig.tunnel("stdio --target web --any").start();
    let mut stdin = stdio.take_stdin();
    stdin.write_all(b"hello\n").unwrap();
    assert_eq!(stdio.stdout_line(), "hello");
}

#[test]
fn instance_connect_asks_ec2_and_follows_a_replacement() {
    let instance = |id, address| named(id, "web").without_agent().address(address);
    let (rig, _echo) =
        rig_with([instance("i-1", "10.0.0.1").state(InstanceState::Stopped), instance("i-2", "10.0.0.2")]);
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    let via = |target| forward(&rig, &format!("{target} --via instance-connect"));
    let dialled = |forward: &Forward| {
        assert_echoes(&forward.connect(), b"hello");
        rig.sim.calls().pop().unwrap().parameters["privateIpAddress"].clone()
    };
    for target in ["web", "tag:Name=web", "10.0.0.2", "ip-10-0-0-2.ec2.internal"] {
        assert_eq!(dialled(&Forward::start(&mut via(target))), "10.0.0.2", "{target}");
    }
    via("w*").run().exits(4, &["there is no instance w*"]);
    via("ecs:prod/api").run().exits(2, &["ECS"]);

    let running = Forward::start(&mut via("web"));
    rig.sim.add_target(instance("i-3", "10.0.0.3"));
    via("web").run().exits(4, &["matches 2 targets", "i-2  running  10.0.0.2", "i-3"]);
    rig.sim.add_target(instance("i-2", "10.0.0.2").state(InstanceState::Terminated));
    assert_reset(&running.connect());
    assert_eq!(dialled(&running), "10.0.0.3");
    assert_eq!(rig.sim.view().count(Action::DescribeInstanceInformation), 0);
}

#[test]
fn terraform_external_takes_a_name_and_any_target() {
    let (rig, _echo) = rig_with([named("i-1", "web").stale(), named("i-2", "web")]);
    let query = |any: &str| json!({ "target": "web", "remote_port": "22", "any_target": any });
    rig.tunnel("terraform external")
        .feed(query("false").to_string())
        .exits(4, &["matches 2 targets", "any_target"]);
    rig.tunnel("terraform external").feed(query("yes").to_string()).exits(2, &["any_target:"]);

    let mut caller = caller(&rig, &query("true"), 1).start();
    assert_echoes(&connect(answered_port(&mut caller)), b"hello");
    assert_eq!(last_node(&rig), "i-2");
    caller.take_stdin().write_all(b"\n").unwrap();
    caller.wait().succeeds();
    rig.sim.wait_for("the session to end", |view| view.all_ended());
}
