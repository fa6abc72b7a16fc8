//! `doctor`: a clean run, and each step's failure.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use harness::{Rig, Run, Signal};
use ssm_sim::servers::{self, Server};
use ssm_sim::{ACCESS_KEY, Action, Endpoint, Fault, InstanceState, Options, TARGET, Target, Task, View};

/// The wait for the destination is long, so that only what it does decides the outcome.
fn doctor(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("doctor --timeout 1h {arguments}"))
}

fn to_db(rig: &Rig) -> Command {
    doctor(rig, &format!("--target {TARGET} --remote-host db.internal --port 3306"))
}

fn greeter(rig: &Rig) -> Server {
    let server = servers::serve(|mut stream| stream.write_all(b"hello"));
    rig.sim.map_host("db.internal", server.addr());
    rig.sim.map_target_port(22, server.addr());
    server
}

/// Each line's mark and step.
fn marks(report: &str) -> Vec<String> {
    let steps = report.lines().filter(|line| !line.starts_with(' '));
    steps.map(|line| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ")).collect()
}

/// Checks how the report ends, that it holds no secret, and that no session is left.
#[track_caller]
fn assert_ends(rig: &Rig, command: &mut Command, code: i32, last: &str, fragments: &[&str]) -> String {
    let finished = command.run();
    let (report, stderr) = (finished.text(), &finished.stderr);
    assert_eq!(
        (finished.code, marks(&report).pop().as_deref()),
        (Some(code), Some(last)),
        "{report}{stderr}"
    );
    assert_eq!(report.lines().last().unwrap().trim_start().starts_with("fix "), code != 0, "{report}");
    for fragment in fragments {
        assert!(report.contains(fragment), "no {fragment:?} in\n{report}");
    }
    for secret in rig.sim.secrets().iter().map(String::as_str).chain(["hunter2"]) {
        assert!(!report.contains(secret) && !stderr.contains(secret), "{report}{stderr}");
    }
    rig.sim.wait_for("any session to end", |view| view.sessions.is_empty() || view.all_ended());
    report
}

#[test]
fn a_clean_run_passes_every_step_in_order() {
    let rig = Rig::start();
    let _server = greeter(&rig);
    rig.sim.add_target(Target::new(TARGET).tag("Name", "bastion"));
    let arguments = "--target bastion --remote-host db.internal --port 3306 --role-arn arn:aws:iam::123456789012:role/ops";
    let said = ["assumed with the keys in the environment", "assumed-role/ops", TARGET, "ToRemoteHost"];
    let report = assert_ends(&rig, &mut doctor(&rig, arguments), 0, "ok destination", &said);
    let steps = "config credentials region proxy api identity target session websocket resume destination";
    assert_eq!(marks(&report), steps.split(' ').map(|step| format!("ok {step}")).collect::<Vec<_>>());
    assert_eq!(rig.sim.sessions().len(), 1);
}

#[test]
fn it_goes_as_far_as_its_flags_lead() {
    let rig = Rig::start();
    assert_ends(&rig, &mut doctor(&rig, ""), 0, "- target", &["--target"]);
    assert!(rig.sim.sessions().is_empty());
    assert_ends(&rig, &mut doctor(&rig, &format!("--target {TARGET}")), 0, "- destination", &["--port"]);
}

#[test]
fn configuration_credentials_and_region() {
    let rig = Rig::start();
    assert_ends(&rig, &mut doctor(&rig, "--profile absent"), 2, "FAIL config", &["absent"]);
    let mut keyless = to_db(&rig);
    keyless.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    assert_ends(&rig, &mut keyless, 3, "FAIL credentials", &["no AWS credentials"]);
    assert_ends(&rig, to_db(&rig).env_remove("AWS_REGION"), 2, "FAIL region", &["--region"]);
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn a_proxy_is_named_without_its_password() {
    let (rig, closed) = (Rig::with(Options { tls: true, ..Options::default() }), servers::closed_port());
    let strict = servers::serve(|mut stream| {
        let mut head = BufReader::new(&stream).lines();
        while head.next().transpose()?.is_some_and(|line| !line.is_empty()) {}
        stream.write_all(b"HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n")
    });
    for (scheme, address, code, said) in [
        ("http", closed.addr(), 7, closed.addr().to_string()),
        ("http", strict.addr(), 2, "user name and password".into()),
        ("socks5", closed.addr(), 7, closed.addr().to_string()),
        ("socks4", closed.addr(), 2, "SOCKS5".into()),
    ] {
        let url = format!("{scheme}://me:hunter2@{address}");
        assert_ends(&rig, to_db(&rig).env("HTTPS_PROXY", url), code, "FAIL proxy", &[&said]);
    }
    // The simulator takes a proxy's plain requests as its own.
    let rig = Rig::start();
    let (url, said) =
        (format!("http://me:hunter2@{}", rig.sim.addr()), format!("proxy        {}", rig.sim.addr()));
    assert_ends(&rig, doctor(&rig, "").env("HTTP_PROXY", url), 0, "- target", &[&said]);
}

#[test]
fn the_api_is_unreachable_untrusted_or_rejects_the_keys() {
    let (rig, closed) = (Rig::with(Options { tls: true, ..Options::default() }), servers::closed_port());
    let url = format!("http://{}", closed.addr());
    assert_ends(&rig, to_db(&rig).args(["--endpoint-url", &url]), 7, "FAIL api", &["connecting to"]);
    let mut untrusting = to_db(&rig);
    untrusting.env_remove("AWS_CA_BUNDLE").env_remove("SSL_CERT_FILE");
    assert_ends(&rig, &mut untrusting, 7, "FAIL api", &["--ca-bundle"]);
    rig.sim.expire_key(ACCESS_KEY);
    assert_ends(&rig, &mut to_db(&rig), 3, "FAIL api", &["expired"]);
}

#[test]
fn a_target_that_is_offline_unknown_or_ambiguous() {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).offline());
    assert_ends(&rig, &mut to_db(&rig), 4, "FAIL target", &["not online", "SSM agent"]);
    rig.sim.add_target(Target::new(TARGET).without_agent());
    assert_ends(&rig, &mut to_db(&rig), 4, "FAIL target", &["doesn't know", "AmazonSSMManagedInstanceCore"]);
    assert_ends(&rig, &mut doctor(&rig, "--target twin"), 4, "FAIL target", &["nothing called twin"]);
    for id in ["i-0aaaaaaaaaaaaaaaa", "i-0bbbbbbbbbbbbbbbb"] {
        rig.sim.add_target(Target::new(id).tag("Name", "twin"));
    }
    assert_ends(&rig, &mut doctor(&rig, "--target twin"), 4, "FAIL target", &["i-0aaa", "i-0bbb", "--any"]);
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn ec2_tells_a_stopped_instance_and_one_with_no_agent_from_a_wrong_name() {
    let rig = Rig::start();
    let web = || Target::new(TARGET).tag("Name", "web");
    rig.sim
        .add_target(Target::new("i-0").tag("Name", "web").without_agent().state(InstanceState::Terminated));
    for (instance, said) in [
        (web().state(InstanceState::Stopped), ["is stopped", "start the instance"]),
        (web().without_agent().state(InstanceState::Stopped), ["is stopped", "start the instance"]),
        (web().without_agent(), ["is running, so its SSM agent is missing", "AmazonSSMManagedInstanceCore"]),
    ] {
        rig.sim.add_target(instance);
        for target in ["web", TARGET] {
            assert_ends(&rig, &mut doctor(&rig, &format!("--target {target}")), 4, "FAIL target", &said);
        }
    }
    assert_ends(&rig, &mut doctor(&rig, "--target wbe"), 4, "FAIL target", &["EC2 has no such instance"]);
    rig.sim.fault(Action::DescribeInstances, Fault::Deny);
    let said = ["nothing called web", "EC2 can't say", "ec2:DescribeInstances"];
    assert_ends(&rig, &mut doctor(&rig, "--target web"), 4, "FAIL target", &said);
}

#[test]
fn a_denied_resume_is_a_warning() {
    let rig = Rig::start();
    let _server = greeter(&rig);
    rig.sim.fault(Action::ResumeSession, Fault::Deny);
    let said = ["warn  resume", "about hourly", "allow ssm:ResumeSession"];
    assert_ends(&rig, &mut to_db(&rig), 0, "ok destination", &said);
}

#[test]
fn each_reason_why_ecs_exec_is_unavailable() {
    let (rig, task) = (Rig::start(), Task::new("prod", "api", "1"));
    let _server = greeter(&rig);
    let check = |code, last, said: &[&str]| {
        for target in ["ecs:prod/api", &task.target("app")] {
            assert_ends(&rig, &mut doctor(&rig, &format!("--target {target}")), code, last, said);
        }
    };
    rig.sim.add_task(task.clone().without_exec());
    check(4, "FAIL target", &["not enabled", "--service api --enable-execute-command"]);
    rig.sim.add_task(task.clone().container("app", false));
    check(4, "FAIL target", &["its agent is STOPPED", "writable"]);
    rig.sim.add_task(task.clone());
    rig.sim.add_target(Target::new(&task.target("app")).offline());
    check(4, "FAIL exec", &["not connected", "ssmmessages:CreateControlChannel"]);
    rig.sim.add_task(task.clone());
    check(0, "- destination", &["the container app of the task 1", "ok    exec"]);
    rig.sim.fault(Action::ExecuteCommand, Fault::Deny);
    check(0, "- destination", &["warn  exec", "permission for ecs:ExecuteCommand"]);

    let commands = rig.sim.view().count(Action::ExecuteCommand);
    rig.sim.fault(Action::DescribeTasks, Fault::Deny);
    let mut by_id = doctor(&rig, &format!("--target {} --port 22", task.target("app")));
    assert_ends(&rig, &mut by_id, 0, "ok destination", &["?     target"]);
    rig.sim.clear_fault(Action::DescribeTasks);
    assert_ends(&rig, &mut by_id, 0, "ok destination", &["ok    target"]);
    assert_eq!(rig.sim.view().count(Action::ExecuteCommand), commands);
}

#[test]
fn only_a_name_needs_permission_to_describe_and_nothing_needs_sts() {
    let rig = Rig::start();
    let _server = greeter(&rig);
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Deny);
    rig.sim.fault(Action::GetCallerIdentity, Fault::Fail(503, "Unavailable"));
    assert_ends(&rig, &mut to_db(&rig), 0, "ok destination", &["?     identity", "?     target"]);
    assert_ends(
        &rig,
        &mut doctor(&rig, "--target web"),
        3,
        "FAIL target",
        &["ssm:DescribeInstanceInformation"],
    );
}

#[test]
fn a_denied_document_or_websocket() {
    let rig = Rig::start();
    assert_ends(&rig, to_db(&rig).args(["--document", "Absent"]), 2, "FAIL session", &["Absent"]);
    rig.sim.fault(Action::OpenDataChannel, Fault::Deny);
    assert_ends(&rig, &mut to_db(&rig), 3, "FAIL websocket", &["ssmmessages:OpenDataChannel"]);
    rig.sim.fault(Action::StartSession, Fault::Deny);
    assert_ends(&rig, &mut to_db(&rig), 3, "FAIL session", &["ssm:StartSession", "ToRemoteHost"]);
}

#[test]
fn a_refusing_destination_fails_and_a_silent_one_is_left_open() {
    let (rig, waiting) = (Rig::start(), servers::echo());
    assert_ends(&rig, &mut to_db(&rig), 5, "FAIL destination", &["db.internal:3306", "listening"]);
    let ssh = format!("--target {TARGET} --port 22 --document AWS-StartSSHSession");
    assert_ends(&rig, &mut doctor(&rig, &ssh), 5, "FAIL destination", &["refused"]);

    rig.sim.map_host("waiting", waiting.addr());
    rig.sim.firewall_host("walled");
    for host in ["waiting", "walled"] {
        let arguments = format!("doctor --target {TARGET} --remote-host {host} --port 80 --timeout 100ms");
        assert_ends(&rig, &mut rig.tunnel(&arguments), 0, "? destination", &["firewall", "waiting for the"]);
    }
}

#[test]
fn a_signal_ends_the_session_and_is_not_a_pass() {
    let rig = Rig::start();
    rig.sim.firewall_host("db.internal");
    let mut process = to_db(&rig).start();
    while !process.stdout_line().contains("websocket") {}
    process.signal(Signal::SIGINT);
    process.wait().exits(1, &["signal"]);
    rig.sim.wait_for("the session to end", View::all_ended);
}

#[test]
fn instance_connect_has_steps_of_its_own() {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    rig.sim.add_target(Target::new(TARGET).without_agent());
    let doctor = || doctor(&rig, &format!("--target {TARGET} --port 22 --via instance-connect"));
    assert_ends(&rig, &mut doctor(), 2, "FAIL endpoint", &["--endpoint-id"]);
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    assert_ends(&rig, &mut doctor(), 5, "FAIL destination", &["eice-1"]);
    let _server = greeter(&rig);
    assert_ends(&rig, &mut doctor(), 0, "ok destination", &["EC2 answers"]);
    rig.sim.fault(Action::OpenTunnel, Fault::Deny);
    assert_ends(&rig, &mut doctor(), 3, "FAIL websocket", &["ec2-instance-connect:OpenTunnel"]);
}

#[test]
fn a_saved_tunnel_is_checked_with_its_own_settings_to_each_destination() {
    let (rig, closed) = (Rig::start(), servers::closed_port());
    let _server = greeter(&rig);
    rig.sim.map_host("cache", closed.addr());
    let keys =
        format!("target = '{TARGET}'\nregion = 'eu-west-1'\nL = ['0:db.internal:3306', '0:cache:6379']");
    rig.write("ssm-tunnel.toml", format!("[tunnels.both]\n{keys}"));
    let said = ["eu-west-1", &format!("db.internal:3306 via {TARGET} answered"), "can't reach cache:6379"];
    assert_ends(&rig, &mut doctor(&rig, "--tunnel both"), 5, "FAIL destination", &said);
    doctor(&rig, "--tunnel neither").run().exits(2, &["it has both"]);
}
