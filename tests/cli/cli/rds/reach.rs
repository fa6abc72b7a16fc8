//! Finding a target for a database by its security groups, and `doctor`'s report of those.

use std::io::Write;

use harness::named::port_of;
use harness::rds::HOST;
use harness::targets::last_node;
use harness::{Finished, Rig, Run, assert_echoes, connect, eventually};
use ssm_sim::{Action, Database, Fault, GroupRule, SecurityGroup, TARGET, Target, servers};

/// A silent database that admits the group `sg-bastion`, which only the default target is in. The other nodes are each
/// ruled out in another way.
fn site() -> Rig {
    let rig = Rig::start();
    rig.sim.firewall_host(HOST);
    rig.sim
        .add_database(Database::new("orders", "postgres", HOST, 5432).in_group("sg-spare").in_group("sg-db"));
    admit(&rig, &[GroupRule::tcp(5432, "sg-bastion")]);
    for id in ["sg-spare", "sg-bastion", "sg-web"] {
        rig.sim.add_security_group(SecurityGroup::new(id));
    }
    for target in [
        Target::new(TARGET).tag("Name", "bastion").address("10.0.1.5").in_group("sg-bastion"),
        Target::new("i-1").tag("Name", "web").address("10.0.2.5").in_group("sg-web"),
        Target::new("i-2").in_group("sg-bastion").offline(),
        Target { vpc: "vpc-other".into(), ..Target::new("i-3").in_group("sg-bastion") },
    ] {
        rig.sim.add_target(target);
    }
    rig
}

fn admit(rig: &Rig, rules: &[GroupRule]) {
    rig.sim.add_security_group(SecurityGroup { inbound: rules.into(), ..SecurityGroup::new("sg-db") });
}

fn exec(rig: &Rig, flags: &str) -> Finished {
    rig.tunnel(&format!("exec {flags} -- true")).run()
}

#[test]
fn the_one_node_that_is_admitted_is_used_and_the_rule_is_named() {
    let rig = site();
    exec(&rig, "--rds orders")
        .exits(0, &["(bastion), the only online", "sg-db (db) admits sg-bastion on port 5432"]);
    assert_eq!(last_node(&rig), TARGET);

    let all_tcp = GroupRule { ports: 0..=65535, ..GroupRule::tcp(0, "10.0.2.0/24") };
    let all_traffic = GroupRule { protocol: "-1", ..GroupRule::tcp(0, "10.0.2.5/32") };
    let udp = GroupRule { protocol: "udp", ..GroupRule::tcp(5432, "sg-bastion") };
    for rule in [all_tcp, all_traffic] {
        admit(&rig, &[udp.clone(), GroupRule::tcp(5433, "sg-bastion"), GroupRule::tcp(5432, "::/0"), rule]);
        exec(&rig, "--rds orders").exits(0, &["admits 10.0.2."]);
        assert_eq!(last_node(&rig), "i-1");
    }
}

#[test]
fn a_cluster_a_proxy_and_a_saved_tunnel_find_it_too() {
    let rig = site();
    rig.sim.add_database(Database::new("shop", "aurora-postgresql", HOST, 5432).in_group("sg-db"));
    rig.sim.add_database(Database::new("pool", "POSTGRESQL", HOST, 5432).in_group("sg-db"));
    rig.write("ssm-tunnel.toml", "[tunnels.db]\nrds = 'orders'\nlocal-port = 0");
    for flags in ["--rds shop/reader", "--rds pool", "--tunnel db"] {
        exec(&rig, flags).exits(0, &["(bastion), the only online"]);
    }
    assert_eq!(rig.tunnel("up db --detach --json").run().succeeds().json()["target"], TARGET);
}

#[test]
fn several_are_listed() {
    let rig = site();
    admit(&rig, &[GroupRule::tcp(5432, "10.0.0.0/16")]);
    let listed =
        rig.tunnel("forward --rds orders").run().exits(4, &[TARGET, "i-1  web", "admits 10.0.0.0/16"]);
    assert!(
        !listed.stderr.contains("i-2") && !listed.stderr.contains("i-3") && rig.sim.sessions().is_empty()
    );
}

#[cfg(unix)]
#[test]
fn several_are_offered_on_a_terminal() {
    let rig = site();
    admit(&rig, &[GroupRule::tcp(5432, "10.0.0.0/16")]);
    let terminal = harness::Terminal::open();
    let mut process = terminal.start(&mut rig.tunnel("exec --rds orders -- true"));
    terminal.expect("type to search");
    terminal.type_in("web\r");
    terminal.expect("Using --target i-1");
    process.wait().succeeds();
    assert_eq!(last_node(&rig), "i-1");
}

#[test]
fn any_is_one_tunnel_that_fails_over_and_wait_allows_a_node_time_to_boot() {
    let rig = site();
    let echo = servers::echo();
    rig.sim.map_port(HOST, 5432, echo.addr());
    admit(&rig, &[GroupRule::tcp(5432, "10.0.0.0/16")]);
    let start = || port_of(&mut rig.tunnel("forward --rds orders --any --local-port 0 --detach --json"));
    let port = start();
    assert!((0..6).all(|_| start() == port));
    let first = last_node(&rig);
    rig.sim.remove_target(&first);
    rig.sim.all_sessions().end("the instance has gone");
    eventually("it to notice", || {
        rig.tunnel("logs orders-5432").run().text().contains("has gone").then_some(())
    });
    assert_echoes(&connect(port), b"hello");
    assert_ne!(last_node(&rig), first);

    admit(&rig, &[GroupRule::tcp(5432, "10.9.0.0/16")]);
    let mut waiting = rig.tunnel("exec --rds orders --wait 10m -- true").start();
    waiting.wait_for_stderr("Waiting");
    rig.sim.add_target(Target::new("i-9").address("10.9.0.1"));
    waiting.wait().exits(0, &["Using i-9"]);
}

#[test]
fn doctor_fails_if_mysql_greets_with_an_error() {
    let rig = Rig::start();
    let banning = servers::serve(|mut stream| stream.write_all(b"\x12\0\0\0\xff\x69\x04Host is blocked"));
    rig.sim.map_host("db.internal", banning.addr());
    let doctor = format!("doctor --target {TARGET} --remote-host db.internal --port 3306 --timeout 1m");
    assert!(rig.tunnel(&doctor).run().exits(5, &[]).text().contains("away: Host is blocked"));
}

#[test]
fn with_none_each_nodes_missing_rule_is_named_and_a_prefix_list_is_no_proof() {
    let rig = site();
    let forward = || rig.tunnel("forward --rds orders").run();
    let outbound = vec![GroupRule::tcp(443, "0.0.0.0/0"), GroupRule::tcp(5432, "sg-web")];
    rig.sim.add_security_group(SecurityGroup { outbound, ..SecurityGroup::new("sg-bastion") });
    forward().exits(
        4,
        &[
            "no outbound rule for TCP port 5432 to the database in the security group sg-bastion",
            "no inbound rule for TCP port 5432 from i-1 (10.0.2.5, sg-web) in the security group sg-db",
        ],
    );
    admit(&rig, &[GroupRule::tcp(5432, "pl-1")]);
    forward().exits(4, &["admits a prefix list on port 5432, which may have i-1"]);
    rig.sim.fault(Action::DescribeSecurityGroups, Fault::Deny);
    forward().exits(3, &["ec2:DescribeSecurityGroups", "name a target"]);
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn doctor_says_which_group_lacks_a_rule_for_a_silent_database() {
    let rig = site();
    let report =
        |flags: &str| rig.tunnel(&format!("doctor --timeout 50ms {flags}")).run().exits(5, &[]).text();
    let lacking = "FAIL  firewall     the database has no inbound rule for TCP port 5432 from i-1";
    for database in ["--rds orders".to_owned(), format!("--remote-host {HOST} --port 5432")] {
        let report = report(&format!("--target web {database}"));
        assert!(report.contains("FAIL  destination") && report.contains(lacking), "{report}");
    }
    assert!(report("--rds orders").contains("ok    firewall     the security group sg-db (db) admits"));
    rig.sim.fault(Action::DescribeSecurityGroups, Fault::Deny);
    assert!(
        report("--target web --rds orders").contains("?     firewall     can't read the security groups")
    );
}
