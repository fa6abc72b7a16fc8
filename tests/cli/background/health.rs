//! What `status` says of a tunnel's health, `logs`, and `--idle-timeout`.

use std::io::Write;

use harness::named::{names, port_of, start};
use harness::{Rig, Run, assert_echoes, assert_reset, connect, eventually};
use serde_json::Value;
use ssm_sim::{ACCESS_KEY, Action, Fault, Key, SECRET_KEY, TARGET, Target, View};

fn detach(rig: &Rig, name: &str, flags: &str) -> u16 {
    port_of(&mut rig.tunnel(&format!(
        "forward --target {TARGET} -L 0:{name}.internal:80 --detach --json --name {name} {flags}"
    )))
}

#[track_caller]
fn becomes(rig: &Rig, health: &str) -> Value {
    eventually(health, || rig.status().pop().filter(|status| status["health"] == health))
}

#[test]
fn an_idle_tunnel_whose_keys_have_expired_needs_a_login_until_there_are_new_ones() {
    let (rig, _echo) = start();
    let write_keys = |id: &str| {
        rig.write(
            ".aws/credentials",
            format!("[dev]\naws_access_key_id = {id}\naws_secret_access_key = {SECRET_KEY}\n"),
        )
    };
    write_keys(ACCESS_KEY);
    detach(&rig, "db", "--profile dev --region eu-west-1");
    let status = rig.tunnel("status --check --json").run().succeeds().json();
    assert_eq!([&status["health"], &status["profile"], &status["region"]], ["ok", "dev", "eu-west-1"]);
    assert_eq!(status["last_error"], Value::Null);

    rig.sim.expire_key(ACCESS_KEY);
    let status = rig.tunnel("status --check --json").run().exits(3, &["db needs a login", "expired"]).json();
    assert_eq!([&status["state"], &status["health"]], ["up", "needs-login"]);
    let details = rig.tunnel("status db").run().succeeds().text();
    assert!(details.contains("needs-login") && details.contains("have expired"), "{details}");

    rig.sim.add_key(Key::user("tester", "AKIARENEWED", SECRET_KEY));
    write_keys("AKIARENEWED");
    rig.tunnel("status --check").run().succeeds();
    assert_eq!(rig.sim.sessions().len(), 1);
}

#[test]
fn a_tunnel_is_reconnecting_while_its_link_is_down() {
    let (rig, _echo) = start();
    detach(&rig, "db", "");
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    rig.sim.all_sessions().cut();
    becomes(&rig, "reconnecting");
    rig.tunnel("status db --check").run().exits(7, &["db is reconnecting"]);
    rig.sim.clear_fault(Action::ResumeSession);
    becomes(&rig, "ok");
}

#[test]
fn a_tunnel_is_failing_while_its_destination_refuses_or_its_target_is_gone() {
    let (rig, echo) = start();
    let port = detach(&rig, "new", "");
    assert_reset(&connect(port));
    assert!(becomes(&rig, "failing")["last_error"].as_str().unwrap().contains("can't reach new.internal:80"));
    rig.tunnel("status --check").run().exits(7, &["new is failing", "`ssm-tunnel status new`"]);

    rig.sim.map_host("new.internal", echo.addr());
    rig.sim.remove_target(TARGET);
    rig.sim.all_sessions().end("");
    eventually("the target to be missed", || {
        rig.status()[0]["last_error"].as_str()?.contains("found").then_some(())
    });
    rig.sim.add_target(Target::new(TARGET));
    assert_echoes(&connect(port), b"mended");
    assert!(becomes(&rig, "ok")["last_error_at"].is_string());
}

#[test]
fn no_way_to_sts_and_no_right_to_look_are_not_ill_health() {
    let (rig, _echo) = start();
    detach(&rig, "db", "");
    rig.sim.all_sessions().end("");
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Deny);
    for fault in [Fault::Fail(503, "ServiceUnavailable"), Fault::Hang] {
        rig.sim.fault(Action::GetCallerIdentity, fault);
        rig.tunnel("status --check").run().succeeds();
    }
    rig.tunnel("status db typo").run().exits(1, &["no tunnel called typo is running"]);
}

#[test]
fn a_tunnel_that_was_killed_is_reported_once() {
    let (rig, _echo) = start();
    detach(&rig, "db", "");
    for (command, code) in [("status --json", 0), ("status --check", 7), ("status doomed", 1)] {
        let mut doomed = rig.forward("--port 80 --name doomed");
        doomed.process.kill();
        doomed.process.wait();
        assert_eq!(rig.tunnel("status db").run().succeeds().stderr, "");
        let report = rig.tunnel(command).run().exits(code, &["warning: doomed was killed"]);
        assert!(!report.text().contains("doomed"));
        assert_eq!(rig.tunnel("status --check").run().succeeds().stderr, "");
    }
}

#[test]
fn tunnels_that_share_a_process_each_log_their_own_lines_with_the_time() {
    let (rig, _echo) = start();
    let table = |name| format!("[tunnels.{name}]\ntarget = '{TARGET}'\nL = '0:{name}.internal:80'\n");
    rig.write("ssm-tunnel.toml", table("one") + &table("two"));
    rig.tunnel("up --all --detach").run().succeeds();
    assert_eq!(rig.tunnel("logs one").run().exits(0, &["one has logged nothing"]).text(), "");
    let mut following = rig.tunnel("logs -f two").start();
    for status in rig.status() {
        assert_reset(&connect(status["forwards"][0]["local_port"].as_u64().unwrap() as u16));
    }
    assert!(following.stdout_line().contains(" two: warning: reset a connection"));
    rig.tunnel("stop --all").run().succeeds();
    assert!(following.wait().succeeds().text().contains(" two: hint: "));

    let log = rig.tunnel("logs one").run().succeeds().text();
    assert!(log.contains("one.internal:80") && !log.contains("two.internal"), "{log}");
    for line in log.lines() {
        let (time, rest) = line.split_once(' ').unwrap();
        assert!(humantime::parse_rfc3339(time).is_ok() && rest.starts_with("one: "), "{line}");
    }
    rig.tunnel("logs typo").run().exits(1, &["no tunnel called typo has a log"]);
    let _front = rig.forward("--port 80 --name one");
    rig.tunnel("logs one").run().exits(1, &["its own stderr"]);
}

#[test]
fn a_log_keeps_its_latest_two_mebibytes_and_a_follower_misses_nothing() {
    let (rig, _echo) = start();
    let port = detach(&rig, "db", "-v");
    let path = rig.status()[0]["log"].as_str().unwrap().to_owned();
    let mut following = rig.tunnel("logs -f db").start();
    for round in 0..3 {
        // Filling it through the tunnel would take minutes.
        let filler = format!("round {round} {}\n", "x".repeat(1 << 20));
        std::fs::File::options().append(true).open(&path).unwrap().write_all(filler.as_bytes()).unwrap();
        let connection = connect(port);
        assert_echoes(&connection, b"hello");
        while !following.stdout_line().contains(&format!("round {round} ")) {}
        while !following.stdout_line().contains("carrying a connection") {}
        // It stays open, so that no later line can move the log aside again.
        std::mem::forget(connection);
    }
    let log = rig.tunnel("logs db").run().succeeds().text();
    assert!(log.len() < 2 << 20 && log.contains("round 2 ") && log.ends_with(&format!("via {TARGET}\n")));
}

#[test]
fn a_tunnel_stops_once_all_of_its_ports_have_been_idle_for_the_timeout() {
    let (rig, _echo) = start();
    let forwards = "-L 0:db.internal:81 --linger 50ms --idle-timeout 3s";
    let mut front = rig.forward(&format!("--remote-host db.internal --port 80 {forwards} --name front"));
    let held = front.connect();
    assert_echoes(&held, b"hello");
    detach(&rig, "db", "--idle-timeout 4s");
    rig.write("ssm-tunnel.toml", format!("[tunnels.saved]\ntarget = '{TARGET}'\nD = 0\nidle-timeout = '1s'"));
    rig.tunnel("up saved").run().exits(0, &["Stopped after 1s with no connection"]);
    eventually("the idle one to go", || (names(&rig) == ["front"]).then_some(()));
    assert!(rig.tunnel("logs db").run().succeeds().text().contains("db: Stopped after 4s"));

    assert_echoes(&held, b"still here");
    drop(held);
    front.process.wait().exits(0, &["Stopped after 3s with no connection"]);
    rig.sim.wait_for("every session to end", View::all_ended);
}
