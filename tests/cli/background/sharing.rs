//! When two starts in the background give one tunnel, and what tunnels are called.

use std::io::Write;
use std::process::Command;

use harness::callers::{answered_port, caller};
use harness::named::{names, port_of, start};
use harness::{
    Process, Rig, Run, assert_echoes, binary, connect, copy_program, eventually, program_name, stand_in,
};
use serde_json::{Value, json};
use ssm_sim::{ACCESS_KEY, Action, Fault, Key, SECRET_KEY, TARGET, Target};

const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";
const DB: &str = "--remote-host db.internal --port 80";

fn detach(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("forward --target {TARGET} --detach --json {arguments}"))
}

#[test]
fn starts_at_once_and_later_give_one_tunnel() {
    for flags in [DB.to_owned(), format!("{DB} --name db --role-arn {ROLE}")] {
        let (rig, _echo) = start();
        let starts: Vec<_> = (0..8).map(|_| detach(&rig, &flags).start()).collect();
        let reports: Vec<_> = starts.into_iter().map(|mut it| it.wait().succeeds().json()).collect();
        let later = detach(&rig, &flags)
            .run()
            .exits(0, &["Already forwarding 127.0.0.1:", "to db.internal:80 via"])
            .json();

        assert!(reports.iter().all(|report| *report == later), "{reports:?}");
        assert_eq!((rig.status().len(), rig.sim.sessions().len()), (1, 1));
        assert_echoes(&connect(later["local_port"].as_u64().unwrap() as u16), b"hello");
    }
}

#[test]
fn any_difference_gives_a_tunnel_of_its_own() {
    let (rig, _echo) = start();
    rig.sim.add_key(Key::user("other", "AKIAOTHERUSER0000000", SECRET_KEY));
    let mut as_another_user = detach(&rig, DB);
    as_another_user.env("AWS_ACCESS_KEY_ID", "AKIAOTHERUSER0000000");
    let others = [
        "--region eu-west-1".to_owned(),
        format!("--role-arn {ROLE}"),
        format!("--role-arn {ROLE}-2"),
        "--bind 127.0.0.1".to_owned(),
        "--sessions 1".to_owned(),
    ];
    let mut commands = vec![detach(&rig, DB), as_another_user];
    commands.extend(others.iter().map(|flags| detach(&rig, &format!("{DB} {flags}"))));

    let ports: Vec<_> = commands.iter_mut().map(port_of).collect();
    assert_eq!(names(&rig), ["db-80", "db-80-2", "db-80-3", "db-80-4", "db-80-5", "db-80-6", "db-80-7"]);
    // Each finds its own again, although an earlier name has come free.
    rig.tunnel("stop db-80").run().succeeds();
    assert_eq!(commands[1..].iter_mut().map(port_of).collect::<Vec<_>>(), ports[1..]);
    assert_eq!(rig.status().len(), 6);

    detach(&rig, &format!("{DB} --name db-80-3")).run().exits(2, &["another identity, region, destination"]);
}

#[test]
fn a_credential_process_is_known_by_the_keys_that_it_gives() {
    let (rig, _echo) = start();
    rig.sim.add_key(Key::user("other", "AKIAOTHERUSER0000000", SECRET_KEY));
    rig.write(".aws/config", "[profile vault]\ncredential_process = cat keys.json\n");
    let [first, same, other] = [ACCESS_KEY, ACCESS_KEY, "AKIAOTHERUSER0000000"].map(|key| {
        rig.write(
            "keys.json",
            json!({ "Version": 1, "AccessKeyId": key, "SecretAccessKey": SECRET_KEY }).to_string(),
        );
        port_of(&mut detach(&rig, &format!("{DB} --profile vault")))
    });
    assert!(first == same && first != other);

    rig.write(".aws/credentials", "[broken]\ncredential_process = false\n");
    port_of(&mut detach(&rig, &format!("{DB} --profile vault --role-arn {ROLE}")));
    detach(&rig, &format!("{DB} --profile broken --role-arn {ROLE}")).run().exits(3, &["false failed"]);
}

#[test]
fn a_tunnel_in_the_foreground_is_not_shared() {
    let (rig, _echo) = start();
    let foreground = rig.forward(&format!("{DB} --name db-80"));
    assert_ne!(port_of(&mut detach(&rig, DB)), foreground.port());
    assert_eq!(names(&rig), ["db-80", "db-80-2"]);
    detach(&rig, &format!("{DB} --name db-80")).run().exits(2, &["in the foreground"]);
}

#[test]
fn the_default_name_is_the_destinations() {
    let (rig, _echo) = start();
    for destination in [
        "--remote-host orders.abc123.eu-west-1.rds.amazonaws.com --port 5432 --local-port 0",
        "--remote-host 10.0.1.5 --port 80",
        "--port 22",
        "--port 22 --remote-host localhost",
        "-L 0:cache:6379 -L 0:db.internal:80",
    ] {
        detach(&rig, destination).run().succeeds();
    }
    assert_eq!(names(&rig), ["10.0.1.5-80", "cache-6379", &format!("{TARGET}-22"), "orders-5432"]);
}

#[test]
fn a_later_start_succeeds_only_if_the_tunnel_is_usable_and_never_stops_it() {
    let (rig, _echo) = start();
    let port = port_of(&mut detach(&rig, DB));
    rig.sim.remove_target(TARGET);
    rig.sim.all_sessions().end("the instance is rebooting");
    let log = rig.status()[0]["log"].as_str().unwrap().to_owned();
    eventually("it to notice", || std::fs::read_to_string(&log).ok().filter(|log| log.contains("rebooting")));
    assert_eq!(detach(&rig, DB).run().exits(4, &["not connected"]).text(), "");

    let mut waiting = detach(&rig, &format!("{DB} --wait 10m")).start();
    waiting.wait_for_stderr("Waiting");
    rig.sim.add_target(Target::new(TARGET));
    assert_eq!(waiting.wait().succeeds().json()["local_port"], port);
    assert_echoes(&connect(port), b"hello");
}

#[test]
fn a_start_does_not_take_on_the_patience_of_an_earlier_one() {
    let (rig, _echo) = start();
    rig.sim.remove_target(TARGET);
    let mut patient = detach(&rig, &format!("{DB} --wait 10m")).start();
    patient.wait_for_stderr("Waiting");
    detach(&rig, DB).run().exits(4, &["not connected"]);
    rig.sim.add_target(Target::new(TARGET));
    patient.wait().succeeds();
}

#[test]
fn when_the_first_start_fails_each_of_the_others_has_its_turn() {
    let (rig, _echo) = start();
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let starts: Vec<_> = (0..4).map(|_| detach(&rig, DB).start()).collect();
    starts.into_iter().for_each(|mut it| drop(it.wait().exits(3, &["ssm:StartSession"])));
    assert!(rig.status().is_empty());
}

#[test]
fn up_leaves_alone_what_is_in_the_background_already() {
    let (rig, _echo) = start();
    let table =
        |name| format!("[tunnels.{name}]\ntarget = '{TARGET}'\nremote-host = 'db.internal'\nport = 80\n");
    rig.write("ssm-tunnel.toml", table("a") + &table("b"));
    let first = rig.tunnel("up a --detach --json").run().succeeds().json();
    assert_eq!(rig.tunnel("up a --detach --json").run().exits(0, &["a: already forwarding"]).json(), first);
    rig.tunnel("up --all --detach").run().exits(0, &["until `ssm-tunnel stop b`"]);
    assert_eq!((names(&rig), rig.sim.sessions().len()), (vec!["a".to_owned(), "b".to_owned()], 2));
}

#[test]
fn stale_state_never_gets_another_process_killed() {
    let rig = Rig::start();
    let mut bystander = rig.command("cat").start();
    let record = json!({ "format": 1, "name": "db", "pid": bystander.id() });
    rig.write(".local/state/ssm-tunnel/tunnels/db.lock", format!("{record}\n"));
    rig.tunnel("stop db").run().exits(1, &["no tunnel called db"]);
    rig.tunnel("stop --all").run().succeeds();
    bystander.take_stdin().write_all(b"alive").unwrap();
    assert_eq!(bystander.wait().succeeds().text(), "alive");
}

fn query() -> Value {
    json!({ "target": TARGET, "remote_host": "db.internal", "remote_port": "80" })
}

/// Stands in for one run of Terraform, which makes two equal queries at once.
fn run_with_two_queries(rig: &Rig) -> (Process, u16) {
    let mut run = caller(rig, &query(), 2).start();
    let [first, second] = [(); 2].map(|()| answered_port(&mut run));
    assert_eq!(first, second);
    (run, first)
}

#[test]
fn external_shares_within_one_run_and_never_between_two() {
    let (rig, _echo) = start();
    let (mut first_run, first_port) = run_with_two_queries(&rig);
    let (second_run, second_port) = run_with_two_queries(&rig);
    let detached_port = port_of(&mut detach(&rig, DB));
    let owners: Vec<_> = rig.status().iter().map(|it| it["owner_pid"].clone()).collect();
    assert_eq!(owners, [json!(first_run.id()), json!(second_run.id()), Value::Null]);
    assert!(first_port != second_port && rig.sim.sessions().len() == 3);

    first_run.kill();
    eventually("its tunnel to go", || (names(&rig) == ["db-80-2", "db-80-3"]).then_some(()));
    assert_echoes(&connect(second_port), b"hello");
    rig.tunnel("stop db-80-2").run().succeeds();
    assert!(rig.sim.sessions()[1].terminate_call);
    assert_echoes(&connect(detached_port), b"hello");
}

#[test]
fn external_works_with_nowhere_to_keep_state() {
    let (rig, _echo) = start();
    let mut run = caller(&rig, &query(), 1).env("XDG_STATE_HOME", rig.home().join("query.json")).start();
    assert_echoes(&connect(answered_port(&mut run)), b"hello");
    drop(run);
    rig.sim.wait_for("the session to end", |view| view.all_ended());
}

#[test]
fn external_belongs_to_the_parent_of_the_provider_that_ran_it() {
    let (rig, _echo) = start();
    let provider = rig.home().join(program_name("terraform-provider-external"));
    copy_program(&stand_in(), &provider);
    rig.write("query.json", query().to_string());
    let mut terraform = rig.command(stand_in());
    terraform.arg("run").arg(provider).args(["from", "query.json", "run"]).arg(binary());
    let mut terraform =
        terraform.args(["terraform", "external", ";", "say", "it exited", "await-input"]).start();
    let port = answered_port(&mut terraform);
    assert_eq!(terraform.stdout_line(), "it exited");
    assert_eq!(rig.status()[0]["owner_pid"], terraform.id());
    assert_echoes(&connect(port), b"hello");
}
