//! `--rds`, `rds token` and `exec --rds-user`, checked by the simulator's own SigV4.

mod leaks;

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use harness::{Forward, Rig, Run, assert_echoes};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Action, Database, Fault, TARGET};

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

    for mode in ["disable", "allow", "prefer", "require", "verify-ca"] {
        assert_eq!(environment(exec.env("PGSSLMODE", mode))["PGSSLMODE"], "verify-full");
    }
    exec.run().exits(0, &["warning: PGSSLMODE=verify-ca is ignored"]);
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

/// An instance called `orders` at [`ADDRESS`], and a MySQL cluster called `shop` on another port of that host.
fn site() -> (Rig, Server) {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.map_host(HOST, echo.addr());
    rig.sim.add_database(Database::new("orders", "postgres", HOST, 5432));
    rig.sim.add_database(Database::new("shop", "aurora-mysql", HOST, 3307));
    (rig, echo)
}

fn exec(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("exec --target {TARGET} {arguments} -- env"))
}

#[test]
fn rds_names_an_instance_or_a_cluster_and_needs_permission_for_only_that_kind() {
    let (rig, _echo) = site();
    for (name, port, other_kind) in
        [("orders", 5432, Action::DescribeDBClusters), ("shop", 3307, Action::DescribeDBInstances)]
    {
        rig.sim.fault(other_kind, Fault::Deny);
        let forward = rig.forward(&format!("--rds {name}"));
        assert_eq!(
            (&forward.report["remote_host"], &forward.report["remote_port"]),
            (&HOST.into(), &port.into())
        );
        assert_echoes(&forward.connect(), b"hello");
        rig.tunnel("rds token --rds absent --username app").run().exits(3, &[&format!("rds:{other_kind:?}")]);
        rig.sim.clear_fault(other_kind);
    }
    rig.sim.verify_rds_token(&mint(&rig, "--rds orders", "app"), ADDRESS, "app").unwrap();
}

#[test]
fn a_database_that_is_absent_or_unready_starts_no_session() {
    let (rig, _echo) = site();
    rig.sim.add_database(Database { endpoint: None, ..Database::new("new", "mysql", HOST, 3306) });
    for (arguments, code, complaint) in [
        ("--rds ordres", 5, "can't find the database ordres in us-east-1"),
        ("--rds 'x&DBInstanceIdentifier=orders'", 5, "no instance or cluster"),
        ("--rds new --detach", 5, "its status is creating"),
        ("--rds orders --remote-host db.internal", 2, "cannot be used with"),
        ("--rds ''", 2, "--rds"),
    ] {
        rig.tunnel(&format!("forward --target {TARGET} {arguments}")).run().exits(code, &[complaint]);
    }
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn a_saved_tunnel_names_its_database_and_if_it_is_trusted_its_user() {
    let (rig, _echo) = site();
    let table = format!("[tunnels.db]\ntarget = '{TARGET}'\nrds = 'orders'\nlocal-port = 0\n");
    let token = |arguments: &str| rig.tunnel(&format!("rds token --tunnel db {arguments}")).run();
    rig.write("ssm-tunnel.toml", &table);
    assert_echoes(&Forward::start(&mut rig.tunnel("up db")).connect(), b"hello");
    let report = rig.tunnel("doctor --tunnel db --timeout 1ms").run().succeeds().text();
    let by_flags =
        rig.tunnel(&format!("doctor --target {TARGET} --rds orders --timeout 1ms")).run().succeeds();
    assert_eq!(by_flags.text().lines().count(), report.lines().count());
    assert!(report.contains(&format!("RDS has it at {ADDRESS}")), "{report}");
    assert_eq!(rig.tunnel("up --list --json").run().succeeds().json()["remotes"][0], "(RDS: orders)");
    token("").exits(2, &["names no user", "--username"]);
    rig.sim.verify_rds_token(token("--username me").succeeds().text().trim(), ADDRESS, "me").unwrap();

    rig.write("ssm-tunnel.toml", format!("{table}rds-user = 'app'"));
    token("").exits(2, &["rds-user can't be set"]);
    rig.tunnel("trust").run().succeeds();
    let password = token("").succeeds().text();
    rig.sim.verify_rds_token(password.trim(), ADDRESS, "app").unwrap();
    for (flags, address, user) in [
        ("", ADDRESS, "app"),
        ("--rds shop --rds-user me", &format!("{HOST}:3307"), "me"),
        ("--remote-host other --port 1", "other:1", "app"),
    ] {
        let given = environment(&mut exec(&rig, &format!("--tunnel db {flags}")));
        rig.sim.verify_rds_token(&given["PGPASSWORD"], address, user).unwrap();
    }

    rig.write("ssm-tunnel.toml", format!("{table}remote-host = 'other'"));
    token("--username me").exits(2, &["both rds and remote-host"]);
    rig.write("ssm-tunnel.toml", table.replace("rds = 'orders'", "port = 22"));
    token("--username me").exits(2, &["names no database"]);
}

#[test]
fn a_default_user_is_for_the_first_tunnel_that_leads_to_rds() {
    let (rig, _echo) = site();
    rig.write(
        "team.toml",
        "[defaults]\nrds-user = 'app'\n[tunnels.web]\nport = 80\n[tunnels.db]\nrds = 'orders'",
    );
    assert!(!environment(&mut exec(&rig, "--config team.toml --tunnel web")).contains_key("PGUSER"));
    let given = environment(&mut exec(&rig, "--config team.toml --tunnel web --tunnel db"));
    assert_eq!(given["PGPORT"], given["SSM_TUNNEL_PORT_2"]);
    rig.sim.verify_rds_token(&given["PGPASSWORD"], ADDRESS, "app").unwrap();
}

#[test]
fn only_a_mysql_database_gets_mysqls_settings_which_last_as_long_as_the_command() {
    let (rig, _echo) = site();
    assert!(!environment(&mut exec(&rig, "--rds orders --rds-user app")).contains_key("MYSQL_HOME"));
    for (database, port) in [("--rds shop", 3307), (&format!("--remote-host {HOST} --port 3306"), 3306)] {
        let given = environment(&mut exec(&rig, &format!("{database} --rds-user app")));
        rig.sim.verify_rds_token(&given["PGPASSWORD"], &format!("{HOST}:{port}"), "app").unwrap();
        assert_eq!(given["MYSQL_TCP_PORT"], given["SSM_TUNNEL_PORT"]);
        assert!(!Path::new(&given["MYSQL_HOME"]).exists());
    }
    rig.write(".my.cnf", "[client]\nuser = other\n");
    exec(&rig, "--rds shop --rds-user app").run().exits(0, &[".my.cnf sets user"]);
}

#[test]
fn a_login_that_is_bound_to_fail_says_why_first() {
    let (rig, _echo) = site();
    let psql = || exec(&rig, "-q --rds orders --rds-user app");
    psql()
        .run()
        .exits(0, &["bundle is missing", "rds-ca-bundle.pem", "https://truststore.pki.rds.amazonaws.com/"]);
    psql().env("PGSSLROOTCERT", "mine.pem").run().exits(0, &["-o mine.pem https://"]);
    assert_eq!(psql().env("PGSSLROOTCERT", "system").run().succeeds().stderr, "");

    let bundle = rig.write(".config/ssm-tunnel/rds-ca-bundle.pem", "");
    assert_eq!(Path::new(&environment(&mut psql())["PGSSLROOTCERT"]), bundle);
    let own = rig.write(".postgresql/root.crt", "");
    assert_eq!(Path::new(&environment(&mut psql())["PGSSLROOTCERT"]), own);
    assert_eq!(psql().run().succeeds().stderr, "");

    rig.sim.add_database(Database { allows_iam: false, ..Database::new("orders", "postgres", HOST, 5432) });
    psql().run().exits(0, &["IAM authentication is not enabled"]);
}
