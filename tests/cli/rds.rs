//! `rds token` and `exec --rds-user`, checked by the simulator's own SigV4.

use std::collections::HashMap;
use std::process::Command;

use harness::{Rig, Run};
use ssm_sim::{TARGET, servers};

const HOST: &str = "db.abc.us-east-1.rds.amazonaws.com";
const ADDRESS: &str = "db.abc.us-east-1.rds.amazonaws.com:5432";

fn mint(rig: &Rig, arguments: &str, user: &str) -> String {
    let output = rig.tunnel(&format!("-vv rds token {arguments} --username")).arg(user).run().succeeds();
    assert!(!output.stderr.contains("X-Amz-"), "{}", output.stderr);
    output.text().strip_suffix('\n').unwrap().to_owned()
}

#[test]
fn a_token_is_for_one_database_and_one_user_and_needs_no_network() {
    let rig = Rig::start();
    let token = mint(&rig, &format!("--hostname {} --port 5432", HOST.to_uppercase()), "app");
    assert_eq!(rig.sim.verify_rds_token(&token, ADDRESS, "app").unwrap().name(), "tester");
    rig.sim.verify_rds_token(&token, ADDRESS, "admin").unwrap_err();
    rig.sim.verify_rds_token(&token.replace("=app", "=admin"), ADDRESS, "admin").unwrap_err();
    rig.sim.verify_rds_token(&token.replace(":5432", ":5433"), &format!("{HOST}:5433"), "app").unwrap_err();
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn a_role_signs_the_token() {
    let rig = Rig::start();
    let role = "arn:aws:iam::123456789012:role/reader";
    let token = mint(&rig, &format!("--hostname {HOST} --port 5432 --role-arn {role}"), "app");
    assert_eq!(rig.sim.verify_rds_token(&token, ADDRESS, "app").unwrap().role_arn.unwrap(), role);
}

#[test]
fn odd_user_names_stay_text() {
    let rig = Rig::start();
    for user in ["a&DBUser=admin", "jo+db@example.com", "two words\n", "%41#?/", "é", "X-Amz-Signature=0"] {
        let token = mint(&rig, &format!("--hostname {HOST} --port 5432"), user);
        rig.sim.verify_rds_token(&token, ADDRESS, user).unwrap();
    }
}

#[test]
fn a_token_needs_a_host_a_port_a_user_and_a_region() {
    let rig = Rig::start();
    for (arguments, complaint) in [
        ("--hostname db:5432 --port 5432 --username app", "without a scheme or port"),
        ("--hostname db/?x --port 5432 --username app", "not a host name"),
        ("--hostname db --port 0 --username app", "--port"),
        ("--hostname db --port 5432 --username ''", "--username"),
        ("--hostname db --port 5432 --username app", "no AWS region"),
    ] {
        let mut command = rig.tunnel(&format!("rds token {arguments}"));
        assert_eq!(command.env_remove("AWS_REGION").run().exits(2, &[complaint]).text(), "");
    }
}

fn environment(command: &mut Command) -> HashMap<String, String> {
    let output = command.run().succeeds();
    assert!(!output.stderr.contains("X-Amz-"), "{}", output.stderr);
    output.text().lines().filter_map(|line| line.split_once('=')).map(|(a, b)| (a.into(), b.into())).collect()
}

#[test]
fn exec_points_libpq_at_the_tunnel_under_the_databases_own_name() {
    let (rig, database) = (Rig::start(), servers::echo());
    rig.sim.map_host(HOST, database.addr());
    let mut exec = rig.tunnel(&format!(
        "-vv exec --target {TARGET} --remote-host {HOST} --port 5432 --rds-user app -- env"
    ));

    let given = environment(exec.envs([("PGHOST", "stale"), ("PGPASSWORD", "stale")]));
    let names = ["PGHOST", "PGHOSTADDR", "PGPORT", "PGUSER", "PGSSLMODE"];
    assert_eq!(
        names.map(|it| &*given[it]),
        [HOST, "127.0.0.1", &given["SSM_TUNNEL_PORT"], "app", "verify-full"]
    );
    rig.sim.verify_rds_token(&given["PGPASSWORD"], ADDRESS, "app").unwrap();

    assert_eq!(environment(exec.env("PGSSLMODE", "require"))["PGSSLMODE"], "require");
    exec.run().exits(0, &["warning: PGSSLMODE is require"]);
}

#[test]
fn exec_refuses_a_user_without_a_database_before_it_starts_anything() {
    let rig = Rig::start();
    for arguments in [
        format!("--target {TARGET} --port 5432 --rds-user app"),
        format!("--target {TARGET} --remote-host localhost --port 5432 --rds-user app"),
        format!("--target {TARGET} --remote-host {HOST} --port 5432 --rds-user ''"),
        "--export-credentials --rds-user app".into(),
    ] {
        let output = rig.tunnel(&format!("exec {arguments} -- echo ran")).run();
        assert_eq!(output.exits(255, &["--rds-user"]).text(), "");
    }
    assert!(rig.sim.calls().is_empty());
}
