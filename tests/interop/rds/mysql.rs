//! MySQL and MariaDB, each with its own client and with the other's.

use std::io::{Read, Write};
use std::path::PathBuf;

use harness::daemons::{MariaDb, MySql};
use harness::programs::{mysql, program};
use harness::rds::{HOST, account, iam};
use harness::{Rig, Run, Signal, eventually};
use ssm_sim::{Database, TARGET, servers};

use super::{Site, fails, succeeds};

fn mariadb_site() -> Site<MariaDb> {
    let rig = account("mariadb", 3307);
    let (server, certificate) = MariaDb::like_rds(HOST, iam(&rig, 3307));
    let address = server.addr();
    Site::new(rig, server, address, &certificate)
}

fn clients() -> [PathBuf; 2] {
    [mysql(), program("mariadb")]
}

// A server takes seconds to make, so each has one test.
#[test]
fn mariadb_takes_every_client() {
    let site = mariadb_site();
    clients_are_logged_in(&site);
    clients_are_told_why_not(&site);
    ctrl_c_ends_only_its_own_query(&site);
    drivers_are_logged_in(&site);
}

#[test]
fn mysql_takes_every_client() {
    let rig = account("mysql", 3307);
    let (server, certificate) = MySql::like_rds(HOST, iam(&rig, 3307));
    let address = server.addr();
    let site = Site::new(rig, server, address, &certificate);
    clients_are_logged_in(&site);
    clients_are_told_why_not(&site);
    ctrl_c_ends_only_its_own_query(&site);
    drivers_are_logged_in(&site);
}

fn clients_are_logged_in<S>(site: &Site<S>) {
    let [mysql, mariadb] = clients();
    for (client, flag) in [
        (&mysql, "--ssl-mode=DISABLED"),
        (&mysql, "--ssl-mode=REQUIRED"),
        (&mysql, "--compression-algorithms=zlib"),
        (&mysql, "--default-auth=caching_sha2_password"),
        (&mariadb, "--skip-ssl"),
        (&mariadb, "--ssl"),
        (&mariadb, "--compress"),
        (&mariadb, "--default-auth=mysql_native_password"),
    ] {
        let query = "select user(), database(), repeat('x', 100000)";
        let row = succeeds(site.exec().arg(client).args([flag, "shop", "-Ne", query]));
        assert!(row == format!("app@127.0.0.1\tshop\t{}\n", "x".repeat(100_000)), "{client:?} {flag}");
    }
    // The first of these is the greeting's, by which a client chooses its SQL.
    let script = "import os, pymysql
connection = pymysql.connect(host='127.0.0.1', port=int(os.environ['MYSQL_TCP_PORT']), user='app',
    password=os.environ['MYSQL_PWD'])
cursor = connection.cursor()
cursor.execute('select version()')
print(connection.get_server_info().endswith(cursor.fetchone()[0]))";
    assert_eq!(succeeds(site.exec().args(["/usr/bin/python3", "-c", script])), "True\n");
}

fn clients_are_told_why_not<S>(site: &Site<S>) {
    let other = "other.abc.us-east-1.rds.amazonaws.com";
    let closed = servers::closed_port();
    site.rig.sim.map_host(other, closed.addr());
    for client in clients() {
        let check = |flags: &str, own_flag: &str, complaint: &str| {
            let mut exec = site.exec_with(flags);
            let failed =
                exec.args(["sh", "-c", r#""$@" 2>&1"#, "sh"]).arg(&client).args([own_flag, "-e", "do 1"]);
            let said = failed.run().exits(1, &[]).text();
            assert!(said.contains(complaint) && !said.contains("X-Amz-"), "{client:?} {flags}: {said}");
        };
        let app = "--rds orders --rds-user app";
        check(app, "-pguess", "ERROR 1045 (28000): ssm-tunnel: wrong password");
        check(app, "-uroot", "ERROR 1045 (28000): ssm-tunnel: wrong user");
        check(app, "-Dabsent", "ERROR 1044 (42000): Access denied");
        // The token names the port, so this one is for another database.
        check("--rds orders --port 3308 --rds-user app", "-N", "rds-db:connect");
        check("--rds orders --rds-user plain", "-N", "set up for IAM");
        check(&format!("--remote-host {other} --port 3306 --rds-user app"), "-N", "ssm-tunnel: can't reach");
    }
}

fn ctrl_c_ends_only_its_own_query<S>(site: &Site<S>) {
    let sleepers = || {
        let query =
            "select info from information_schema.processlist where info like 'select sleep%' order by 1";
        succeeds(site.exec().arg("mariadb").args(["-Ne", query]))
    };
    let mut bystander = site.exec().arg("mariadb").args(["-e", "select sleep(500)"]).start();
    for (client, flag) in clients().into_iter().flat_map(|it| [(it.clone(), "-N"), (it, "--compress")]) {
        let mut sleeper = site.exec().arg(&client).args([flag, "-e", "select sleep(600)"]).start();
        eventually("the queries to start", || (sleepers().lines().count() == 2).then_some(()));
        sleeper.signal(Signal::SIGINT);
        let said = sleeper.wait().stderr;
        assert_eq!(sleepers(), "select sleep(500)\n", "{client:?}: {said}");
    }
    bystander.signal(Signal::SIGINT);
    bystander.wait();
}

fn drivers_are_logged_in<S>(site: &Site<S>) {
    assert_eq!(site.java("mariadb-java-client", "mariadb", "shop", "select sleep(600)"), "42\n");
    let script = "(async () => {
        for (const ssl of [undefined, {}]) {
            const connection = await require('mysql2/promise').createConnection({ uri: process.env.SSM_TUNNEL_URL, ssl });
            console.log((await connection.execute('select user() as name, ? as text', ['kept']))[0][0]);
            await connection.end();
        }
    })()";
    assert_eq!(site.node(script), "{ name: 'app@127.0.0.1', text: 'kept' }\n".repeat(2));
}

#[test]
fn an_odd_user_and_a_large_dump_pass_unchanged() {
    const USER: &str = r#"a "b" #c\n"#;
    let site = mariadb_site();
    for client in clients() {
        let mut exec = site.exec_with(&format!("--rds orders --rds-user '{USER}'"));
        let name = succeeds(exec.arg(client).args(["--raw", "-Ne", "select user()"]));
        assert_eq!(name, format!("{USER}@127.0.0.1\n"));
    }
    let script = "mariadb shop -e 'create table t select seq, md5(seq) from seq_1_to_30000'
        mariadb-dump --skip-comments shop > first
        mariadb shop < first
        mariadb-dump --skip-comments shop | cmp - first
        wc -l < first";
    assert!(succeeds(site.exec().args(["sh", "-ec", script])).trim().parse::<u32>().unwrap() > 30_000);
}

#[test]
fn a_wrong_certificate_or_no_tls_gets_no_token() {
    let rig = account("mariadb", 3306);
    let (impostor, _) = MariaDb::like_rds(HOST, |_, _| panic!("it got a password"));
    let genuine = rcgen::generate_simple_self_signed([HOST.into()]).unwrap().cert.pem();
    let address = impostor.addr();
    let site = Site::new(rig, impostor, address, &genuine);
    let check = |complaint: &str| {
        for client in clients() {
            fails(
                site.exec().arg(client).args(["-e", "do 1"]),
                1,
                &["(HY000)", "ssm-tunnel: can't log in", complaint],
            );
        }
    };
    check("not signed by an authority of RDS's");

    let without_tls = servers::serve(|mut stream| {
        let greeting = b"\x0a8.0.0\0\x01\0\0\0saltsalt\0\x01\x82\x21\x02\0\x28\0\x15\0\0\0\0\0\0\0\0\0\0\
                         saltsaltsalt\0mysql_native_password\0";
        stream.write_all(&[&[greeting.len() as u8, 0, 0, 0], &greeting[..]].concat())?;
        stream.read(&mut [0]).map(drop)
    });
    site.rig.sim.map_host(HOST, without_tls.addr());
    check("it offers no TLS");
}

#[test]
fn a_ping_succeeds_only_if_the_database_is_up_and_its_own_refusal_keeps_its_code() {
    let site = mariadb_site();
    let admins = [mysql().with_file_name("mysqladmin"), program("mariadb-admin")];
    for admin in &admins {
        assert_eq!(succeeds(site.exec().arg(admin).arg("ping")), "mysqld is alive\n");
    }
    let closed = servers::closed_port();
    site.rig.sim.map_host(HOST, closed.addr());
    for admin in &admins {
        fails(site.exec().arg(admin).arg("ping"), 1, &["ssm-tunnel: can't reach"]);
    }

    let full = servers::serve(|mut stream| stream.write_all(b"\x17\0\0\0\xff\x10\x04Too many connections"));
    site.rig.sim.map_host(HOST, full.addr());
    fails(site.exec().arg("mariadb").args(["-e", "do 1"]), 1, &["ERROR 1040 (08004): Too many connections"]);
}

#[test]
fn the_options_in_the_users_own_mysql_home_still_apply_but_not_its_address() {
    let site = mariadb_site();
    site.rig.write("own/my.cnf", "[mysql]\nsafe-updates\nhost=127.0.0.2\nport=1");
    for client in clients() {
        let mut exec = site.exec();
        exec.env("MYSQL_HOME", site.rig.home().join("own"))
            .arg(client)
            .args(["-Ne", "select @@sql_safe_updates"]);
        assert_eq!(succeeds(&mut exec), "1\n");
    }
}

#[test]
fn a_client_that_names_localhost_and_a_socket_does_not_reach_the_tunnel() {
    let site = mariadb_site();
    for client in clients() {
        fails(
            site.exec().arg(client).args(["-h", "localhost", "-S", "absent", "-e", "do 1"]),
            1,
            &["socket 'absent'"],
        );
    }
}

#[test]
fn a_client_that_was_greeted_before_the_database_was_known_is_told_to_connect_again() {
    let rig = account("mariadb", 3307);
    let (server, certificate) = MariaDb::like_rds(HOST, iam(&rig, 3307));
    rig.write(".config/ssm-tunnel/later.pem", certificate);
    let address = server.addr();
    let site = Site::new(rig, server, address, "");
    let script = "try() { mariadb -Ne 'select 42' 2>&1 | head -1; }
        try; cd .config/ssm-tunnel; mv later.pem rds-ca-bundle.pem; try; try";
    let said = succeeds(site.exec().args(["sh", "-c", script]));
    let lines: Vec<_> = said.lines().collect();
    assert!(lines[0].contains("can't fetch RDS's") && lines[1].contains("not known when"), "{said}");
    assert_eq!(lines[2], "42");
}

#[test]
fn a_stored_default_login_cannot_lead_mysql_to_another_database() {
    let rig = Rig::start();
    rig.sim.add_database(Database::new("orders", "mysql", HOST, 3306));
    let store = |flags: &str| {
        let mut editor = rig.command(mysql().with_file_name("mysql_config_editor"));
        editor.args(["set", "--skip-warn"]).args(flags.split(' ')).run().succeeds();
    };
    let exec = || {
        let mut exec = rig.tunnel(&format!("exec --target {TARGET} --rds orders --rds-user app --"));
        exec.arg(mysql()).arg("--print-defaults");
        exec
    };
    store("--login-path=other --host=127.0.0.2");
    assert!(!exec().run().succeeds().stderr.contains(".mylogin.cnf"));
    store("--user=someone");
    exec().run().exits(0, &[".mylogin.cnf sets user, which outranks"]);
    store("--host=127.0.0.2");
    exec().run().exits(255, &[".mylogin.cnf sets host", "MYSQL_TEST_LOGIN_FILE"]);
    let options = exec().env("MYSQL_TEST_LOGIN_FILE", "none").run().succeeds().text();
    assert!(options.contains("--host=127.0.0.1") && !options.contains("127.0.0.2"), "{options}");
}
