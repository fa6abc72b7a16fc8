//! Renewing credentials under a running tunnel, and what its health then is.

use std::fs;
use std::time::{Duration, SystemTime};

use harness::logins::User;
use harness::{Forward, Run, eventually};
use serde_json::json;
use ssm_sim::{ACCESS_KEY, Action, Fault, Key, SECRET_KEY, TARGET, servers};

fn write_keys(user: &User, id: &str, lifetime: Duration) {
    let expiry = humantime::format_rfc3339_seconds(SystemTime::now() + lifetime).to_string();
    let keys =
        json!({ "Version": 1, "AccessKeyId": id, "SecretAccessKey": SECRET_KEY, "Expiration": expiry });
    user.rig.write("keys", keys.to_string());
}

/// A tunnel whose `credential_process` hangs when it is next run, until there is a file called `unlocked`.
fn start(user: &User, port: u16, lifetime: Duration) -> Forward {
    let process = "stand-in touch asked await-file unlocked print-file keys";
    user.rig.write(".aws/config", format!("[default]\ncredential_process = {process}\n"));
    write_keys(user, ACCESS_KEY, lifetime);
    user.rig.write("unlocked", "");
    let arguments = format!("forward --target {TARGET} --local-port 0 --port {port} --name db");
    let forward = Forward::start(&mut user.command(&arguments));
    for file in ["asked", "unlocked"] {
        fs::remove_file(user.rig.home().join(file)).unwrap();
    }
    forward
}

#[test]
fn a_credential_process_that_hangs_as_keys_fall_due_shows_in_the_health_until_it_answers() {
    let user = User::with_config("");
    // Keys this short-lived are renewed halfway. The checks hold whether or not they have expired by then.
    let mut forward = start(&user, 80, Duration::from_secs(12));
    let check = eventually("a renewal", || {
        std::thread::sleep(Duration::from_millis(500));
        let check = user.rig.tunnel("status --check --json").run();
        user.rig.home().join("asked").exists().then_some(check)
    });
    let status = check.exits(7, &["db is reconnecting"]).json();
    assert!(status["last_error"].as_str().unwrap().contains("credential_process"), "{status}");

    user.rig.sim.add_key(Key::user("tester", "AKIARENEWED", SECRET_KEY));
    write_keys(&user, "AKIARENEWED", Duration::from_secs(3600));
    user.rig.write("unlocked", "");
    user.rig.tunnel("status --check").run().succeeds();
    forward.process.stop().succeeds();
    assert_eq!(user.last(Action::TerminateSession).access_key, "AKIARENEWED");
}

#[test]
fn a_credential_process_that_hangs_is_not_left_behind() {
    let user = User::with_config("");
    let mut forward = start(&user, 80, Duration::from_secs(3600));
    user.rig.sim.expire_key(ACCESS_KEY);
    user.rig.tunnel("status --check").run().exits(7, &["db is reconnecting", "credential_process"]);
    // It has the tunnel's stderr, whose end this waits for.
    let stderr = forward.process.stop().stderr;
    let warning = stderr.lines().find(|line| line.contains("can't terminate session")).unwrap();
    assert!(warning.contains("waiting for credentials from the credential_process"), "{warning}");
}

#[test]
fn refused_keys_are_not_replaced_by_the_same_ones_with_a_later_expiry() {
    let user = User::with_config("");
    let forward = start(&user, 80, Duration::from_secs(3600));
    user.rig.write("unlocked", "");
    user.rig.sim.all_sessions().end("rebooting");
    forward.process.wait_for_stderr("rebooting");
    user.rig.sim.fault(Action::StartSession, Fault::Fail(400, "ExpiredTokenException"));
    let _refused = forward.connect();
    forward.process.wait_for_stderr("credentials have expired");
    for hours in [2, 3] {
        write_keys(&user, ACCESS_KEY, Duration::from_secs(hours * 3600));
        user.rig.tunnel("status --check").run().exits(3, &["db needs a login"]);
    }

    user.rig.sim.add_key(Key::user("tester", "AKIARENEWED", SECRET_KEY));
    write_keys(&user, "AKIARENEWED", Duration::from_secs(3600));
    assert_ne!(user.rig.status()[0]["health"], "needs-login");
}

#[test]
fn keys_that_a_start_was_refused_for_need_a_login_even_if_nothing_else_says_so() {
    let user = User::with_config("");
    let echo = servers::echo();
    let forward = user.rig.forward(&format!("--port {} --name db", echo.port()));
    user.rig.sim.all_sessions().end("rebooting");
    forward.process.wait_for_stderr("rebooting");
    user.rig.sim.fault(Action::StartSession, Fault::Fail(400, "ExpiredTokenException"));
    let _refused = forward.connect();
    forward.process.wait_for_stderr("credentials have expired");
    user.rig.tunnel("status --check").run().exits(3, &["db needs a login", "expired"]);

    user.rig.sim.clear_fault(Action::StartSession);
    eventually("a new session", || {
        let _connection = forward.connect();
        user.rig.tunnel("status --check").run().code.filter(|&code| code == 0)
    });
}

#[test]
fn without_sts_the_service_is_asked_whether_the_keys_have_expired() {
    for fault in [Fault::Fail(503, "ServiceUnavailable"), Fault::Hang] {
        let user = User::with_config("");
        let _forward = user.rig.forward("--port 80 --name db");
        user.rig.sim.fault(Action::GetCallerIdentity, fault);
        user.rig.sim.fault(Action::DescribeInstanceInformation, Fault::Fail(400, "ExpiredTokenException"));
        user.rig.tunnel("status --check").run().exits(3, &["db needs a login", "expired"]);
        user.rig.sim.fault(Action::DescribeInstanceInformation, Fault::Hang);
        user.rig.tunnel("status --check").run().exits(7, &["db is failing", "did not answer"]);
    }
}
