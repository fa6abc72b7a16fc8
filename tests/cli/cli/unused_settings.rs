//! A flag or a key that has no effect is never passed over in silence.

use harness::{Rig, Run};
use ssm_sim::{Endpoint, Options, TARGET, Target};

const ROLE: &str = "arn:aws:iam::123456789012:role/admin";

#[track_caller]
fn assert_warns_once(stderr: &str, flags: &[&str]) {
    for flag in flags {
        assert_eq!(stderr.matches(&format!("warning: {flag} has no effect")).count(), 1, "{flag}: {stderr}");
    }
    assert_eq!(stderr.matches("has no effect").count(), flags.len(), "{stderr}");
}

#[test]
fn each_setting_of_sessions_is_warned_of_over_instance_connect() {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    rig.sim.add_target(Target::new(TARGET).without_agent().address("10.0.0.5"));
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    let keys = "reason = 'audit'\ndocument = 'Mine'\nno-keepalive = true\nsessions = 2";
    rig.write(
        "saved.toml",
        format!("[tunnels.a]\ntarget = '{TARGET}'\nport = 22\nendpoint-id = 'eice-1'\n{keys}"),
    );
    let flags = format!(
        "--target {TARGET} --port 22 --via instance-connect --reason audit --document Mine --no-keepalive --sessions 2"
    );
    for command in [
        format!("exec -q {flags} -- true"),
        format!("forward --detach {flags}"),
        "exec --config saved.toml --tunnel a -- true".into(),
        "up --config saved.toml a --detach".into(),
    ] {
        let stderr = rig.tunnel(&command).run().succeeds().stderr;
        assert_warns_once(&stderr, &["--reason", "--document", "--no-keepalive", "--sessions"]);
    }
}

#[test]
fn a_flag_that_the_command_has_no_use_for_is_warned_of() {
    let rig = Rig::start();
    let token = "eks get-token --cluster-name prod";
    for (command, flags) in [
        (format!("{token} --reason audit --wait 1m"), &["--reason", "--wait"][..]),
        (format!("--cli-read-timeout 5 {token} -q -v"), &["--cli-read-timeout", "--verbose"]),
        (format!("{token} --endpoint-url https://eks.example"), &["--endpoint-url"]),
        (format!("--profile prod stop --all --role-arn {ROLE}"), &["--profile", "--role-arn"]),
        ("status --output json".into(), &["--output"]),
        ("exec --export-credentials --sessions 2 -- true".into(), &["--sessions"]),
        (format!("exec --target {TARGET} -L 127.0.0.1:0:db.internal:80 --bind ::1 -- true"), &["--bind"]),
        (format!("exec --target {TARGET} -D 0 --sessions 2 -- true"), &["--sessions"]),
        (format!("{token} --region eu-west-1 --output json --no-cli-pager"), &[]),
        (format!("exec --target {TARGET} --port 80 --reason audit --wait 1m --bind 127.0.0.1 -- true"), &[]),
    ] {
        assert_warns_once(&rig.tunnel(&command).run().succeeds().stderr, flags);
    }
}

#[test]
fn a_key_that_is_for_the_other_command_is_named() {
    let rig = Rig::start();
    let keys = "L = '0:db.internal:80'\nidle-timeout = '1h'";
    rig.write("saved.toml", format!("[tunnels.a]\ntarget = '{TARGET}'\n{keys}"));
    rig.tunnel("exec --config saved.toml --tunnel a -- true")
        .run()
        .exits(0, &["a: leaving out idle-timeout"]);
}

#[test]
fn a_command_gets_one_databases_login_and_the_other_is_named() {
    let rig = Rig::start();
    let table = |name| {
        format!(
            "[tunnels.{name}]\ntarget = '{TARGET}'\nremote-host = '{name}.internal'\nport = 5432\nrds-user = 'app'\n"
        )
    };
    rig.write("saved.toml", table("one") + &table("two"));
    let stderr = rig.tunnel("exec --config saved.toml --tunnel one --tunnel two -- true").run().stderr;
    assert_warns_once(&stderr, &["the rds-user of two"]);
}
