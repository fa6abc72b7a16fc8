//! `--account`, and the key of that name.

use harness::targets::{named, rig_with};
use harness::{Forward, Rig, Run, assert_echoes, assert_reset};
use ssm_sim::{ACCESS_KEY, ACCOUNT, Action, Endpoint, Fault, Key, SECRET_KEY, TARGET, Task};

const OTHER: &str = "999988887777";

fn add_key_of_other_account(rig: &Rig, id: &str) {
    let mut key = Key::user("admin", id, SECRET_KEY);
    key.identity.arn = key.identity.arn.replace(ACCOUNT, OTHER);
    rig.sim.add_key(key);
}

#[test]
fn no_command_acts_or_prints_in_another_account() {
    let (rig, _echo) = rig_with([named(TARGET, "bastion")]);
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    rig.sim.add_task(Task::new("prod", "api", "t1"));
    rig.write("file", "x");
    for (command, code) in [
        ("forward bastion --port 22".into(), 3),
        ("forward nobody --port 22".into(), 3),
        (format!("forward {TARGET} --port 22 --detach"), 3),
        (format!("forward {TARGET} -D 0"), 3),
        ("forward sagemaker-cluster:c_g-i-1 -D 0".into(), 3),
        (format!("stdio {TARGET}"), 3),
        (format!("stdio {TARGET} --via instance-connect"), 3),
        (format!("shell {TARGET} -- true"), 255),
        ("shell ecs:prod/api -- true".into(), 255),
        ("shell --all bastion -- true".into(), 255),
        (format!("cp file {TARGET}:"), 3),
        ("exec --export-credentials -- env".into(), 255),
        ("targets".into(), 3),
        ("eks get-token --cluster-name prod".into(), 3),
        ("rds token --hostname db.internal --port 5432 --username app".into(), 3),
    ] {
        let refusal = format!("for the account {ACCOUNT}, and not for {OTHER}");
        let finished = rig.tunnel(&format!("--account {OTHER} {command}")).run().exits(code, &[&refusal]);
        assert_eq!(finished.text(), "", "{command}");
    }
    rig.tunnel(&format!("doctor --account {OTHER}")).run().exits(3, &["the identity check failed"]);
    for action in [Action::StartSession, Action::ExecuteCommand, Action::OpenTunnel] {
        assert_eq!(rig.sim.view().count(action), 0);
    }
    rig.tunnel("targets --account 1234-5678-9012").run().succeeds();
    rig.tunnel("targets --account prod").run().exits(2, &["12 digits"]);
}

#[test]
fn the_check_is_made_once_and_beside_the_look_up_and_the_session_waits_for_it() {
    let (rig, _echo) = rig_with([named(TARGET, "bastion")]);
    rig.sim.fault(Action::GetCallerIdentity, Fault::Hold);
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Hold);
    let mut process =
        rig.tunnel(&format!("forward bastion --port 22 --sessions 2 --json --account {ACCOUNT}")).start();
    rig.sim.wait_for("both calls", |view| {
        view.count(Action::GetCallerIdentity) == 1 && view.count(Action::DescribeInstanceInformation) == 1
    });
    rig.sim.clear_fault(Action::DescribeInstanceInformation);
    rig.sim.clear_fault(Action::GetCallerIdentity);
    process.stdout_line();
    assert_eq!(rig.sim.view().count(Action::GetCallerIdentity), 1);
}

#[test]
fn an_account_that_cannot_be_checked_is_refused() {
    let rig = Rig::start();
    rig.sim.fault(Action::GetCallerIdentity, Fault::Fail(503, "ServiceUnavailable"));
    let start = format!("forward {TARGET} --port 22 --account {ACCOUNT}");
    rig.tunnel(&start).run().exits(7, &["can't check for the account"]);
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn a_running_tunnel_does_not_follow_its_profile_into_another_account() {
    let (rig, _echo) = rig_with([named(TARGET, "bastion")]);
    add_key_of_other_account(&rig, "AKIDOTHER");
    rig.sim.add_key(Key::user("tester", "AKIDRENEWED", SECRET_KEY));
    let write_key = |id: &str| {
        rig.write(
            ".aws/credentials",
            format!("[p]\naws_access_key_id = {id}\naws_secret_access_key = {SECRET_KEY}"),
        );
    };
    write_key(ACCESS_KEY);
    let start = format!("forward {TARGET} --port 22 --profile p --account {ACCOUNT} --name t");
    let forward = Forward::start(&mut rig.tunnel(&start));
    write_key("AKIDOTHER");
    rig.sim.expire_key(ACCESS_KEY);
    rig.sim.all_sessions().end("it is over");
    harness::eventually("a failing tunnel", || (rig.status()[0]["health"] == "failing").then_some(()));
    assert_reset(&forward.connect());
    forward.process.wait_for_stderr(&format!("for the account {OTHER}"));
    assert_eq!(rig.sim.sessions().len(), 1);

    write_key("AKIDRENEWED");
    harness::eventually("a healthy tunnel", || {
        let error = rig.status()[0]["last_error"].to_string();
        let renewed = rig.sim.calls().iter().any(|call| call.access_key == "AKIDRENEWED");
        (renewed || !error.contains(OTHER)).then_some(())
    });
    assert_echoes(&forward.connect(), b"back");
}

#[test]
fn a_saved_account_holds_against_a_flag_and_shows_in_status() {
    let (rig, _echo) = rig_with([named(TARGET, "bastion")]);
    add_key_of_other_account(&rig, "AKIDOTHER");
    rig.write(
        ".aws/credentials",
        format!("[prod]\naws_access_key_id = AKIDOTHER\naws_secret_access_key = {SECRET_KEY}"),
    );
    rig.write(
        "ssm-tunnel.toml",
        format!("[defaults]\naccount = {ACCOUNT}\n[tunnels.db]\ntarget = 'bastion'\nport = 22"),
    );
    rig.tunnel("up db --detach").run().succeeds();
    let first = rig.status();
    rig.tunnel("up db --detach --restart --profile prod").run().exits(3, &["and not for"]);
    rig.tunnel("shell --tunnel db --profile prod -- true").run().exits(255, &["and not for"]);
    assert_eq!(rig.status()[0]["pid"], first[0]["pid"]);

    rig.tunnel("forward bastion --port 22 --detach --name other --profile prod").run().succeeds();
    let accounts: Vec<_> = rig.status().iter().map(|it| it["account"].clone()).collect();
    assert_eq!(accounts, [ACCOUNT, OTHER]);
    assert!(rig.tunnel("status").run().text().contains(OTHER));
    let join = format!("forward bastion --port 22 --detach --profile prod --account {ACCOUNT}");
    rig.tunnel(&join).run().exits(3, &["and not for"]);
}
