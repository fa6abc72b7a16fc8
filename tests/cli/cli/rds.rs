//! `--rds` and `rds token`, checked by the simulator's own SigV4.

mod certificates;
mod clients;
mod login;
mod reach;

use harness::{Forward, Rig, Run, assert_echoes};
use serde_json::json;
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

/// An instance called `orders` at [`ADDRESS`], and a MySQL cluster called `shop` on another port of that host.
fn site() -> (Rig, Server) {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.map_host(HOST, echo.addr());
    rig.sim.add_database(Database::new("orders", "postgres", HOST, 5432));
    rig.sim.add_database(Database::new("shop", "aurora-mysql", HOST, 3307));
    (rig, echo)
}

#[test]
fn rds_names_a_reader_a_proxy_and_documentdb() {
    let (rig, _echo) = site();
    rig.sim.add_database(Database::new("shop", "MYSQL", "shop.proxy", 0));
    rig.sim.add_database(Database::new("pool", "POSTGRESQL", "pool.proxy", 0));
    rig.sim.add_database(Database::new("notes", "docdb", "notes.docdb", 27017));
    for (name, host, port) in [
        ("shop", HOST, 3307),
        ("shop/reader", &format!("ro.{HOST}"), 3307),
        ("shop/proxy", "shop.proxy", 3306),
        ("pool", "pool.proxy", 5432),
        ("notes", "notes.docdb", 27017),
    ] {
        let report = rig.forward(&format!("--rds {name}")).report;
        assert_eq!([&report["remote_host"], &report["remote_port"]], [&json!(host), &json!(port)]);
    }

    let token = |name: &str| rig.tunnel(&format!("rds token --rds {name} --username app")).run();
    rig.sim.fault(Action::DescribeDBProxies, Fault::Deny);
    token("pool").exits(5, &["no instance or cluster", "rds:DescribeDBProxies"]);
    token("pool/proxy").exits(3, &["rds:DescribeDBProxies"]);
    rig.sim.clear_fault(Action::DescribeDBProxies);
    rig.sim.fault(Action::DescribeDBInstances, Fault::Deny);
    rig.sim.fault(Action::DescribeDBClusters, Fault::Deny);
    token("shop").exits(3, &["rds:DescribeDBInstances", "shop/proxy"]);
    token("shop/proxy").succeeds();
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
        ("--rds 'x&DBInstanceIdentifier=orders'", 5, "no instance, cluster or proxy"),
        ("--rds orders/reader", 5, "not found"),
        ("--rds orders/writer", 2, "/reader or /proxy"),
        ("--rds /reader", 2, "no name"),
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
    let report = rig.tunnel("doctor --tunnel db --timeout 1m").run().succeeds().text();
    let by_flags =
        rig.tunnel(&format!("doctor --target {TARGET} --rds orders --timeout 1m")).run().succeeds();
    assert_eq!(by_flags.text().lines().count(), report.lines().count());
    assert!(report.contains(&format!("RDS has it at {ADDRESS}")), "{report}");
    assert_eq!(rig.tunnel("up --list --json").run().succeeds().json()["remotes"][0], "(RDS: orders)");
    token("").exits(2, &["names no user", "--username"]);
    rig.sim.verify_rds_token(token("--username me").succeeds().text().trim(), ADDRESS, "me").unwrap();

    rig.write("ssm-tunnel.toml", format!("{table}rds-user = 'app'"));
    token("").exits(2, &["rds-user can't be set"]);
    rig.tunnel("trust").run().succeeds();
    for (flags, address, user) in [
        ("", ADDRESS, "app"),
        ("--rds shop --username me", &format!("{HOST}:3307"), "me"),
        ("--hostname other --port 1", "other:1", "app"),
    ] {
        rig.sim.verify_rds_token(token(flags).succeeds().text().trim(), address, user).unwrap();
    }

    rig.write("ssm-tunnel.toml", format!("{table}remote-host = 'other'"));
    token("--username me").exits(2, &["both rds and remote-host"]);
    rig.write("ssm-tunnel.toml", table.replace("rds = 'orders'", "port = 22"));
    token("--username me").exits(2, &["names no database"]);
}
