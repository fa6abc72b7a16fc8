//! `exec --rds-user` with real clients, and servers that take only IAM tokens over TLS.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use harness::daemons::{MariaDb, Postgres};
use harness::programs::{mysql, program};
use harness::{Rig, Run};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Database, TARGET};

const HOST: &str = "db.abc.us-east-1.rds.amazonaws.com";
const BUNDLE: &str = ".config/ssm-tunnel/rds-ca-bundle.pem";

#[test]
fn psql_logs_in_with_a_token_and_verifies_the_certificate() {
    let rig = Arc::new(Rig::start());
    let iam = Arc::downgrade(&rig);
    let (database, certificate) = Postgres::like_rds(HOST, move |user, password| {
        iam.upgrade().unwrap().sim.verify_rds_token(password, &format!("{HOST}:5432"), user).is_ok()
    });
    database.client(&rig, "psql", database.addr().port()).args(["-c", "create user app"]).run().succeeds();
    let roots = rig.write("roots.pem", certificate);
    let psql = |host: &str, port: u16| {
        rig.sim.map_host(host, database.addr());
        let mut exec = rig.tunnel(&format!(
            "-vv exec --target {TARGET} --remote-host {host} --port {port} --rds-user app --"
        ));
        exec.arg(program("psql")).env("PGSSLROOTCERT", &roots).args(["-d", "postgres", "-Atc"]);
        let output = exec.arg("select current_user, ssl from pg_stat_ssl where pid = pg_backend_pid()").run();
        assert!(!output.stderr.contains("X-Amz-"), "{}", output.stderr);
        output
    };

    assert_eq!(psql(HOST, 5432).succeeds().text(), "app|t\n");
    // The token names the port, so this one is for another database.
    psql(HOST, 5433).exits(2, &["authentication failed"]);
    psql("other.abc.us-east-1.rds.amazonaws.com", 5432).exits(2, &["does not match host name"]);

    rig.sim.add_database(Database::new("orders", "aurora-postgresql", HOST, 5432));
    let mut by_name = rig.tunnel(&format!("exec --target {TARGET} --rds orders --rds-user app --"));
    by_name.arg(program("psql")).args(["-d", "postgres", "-Atc", "select current_user"]);
    by_name.run().exits(2, &["global-bundle.pem", "root certificate file"]);
    rig.write(BUNDLE, std::fs::read(roots).unwrap());
    assert_eq!(by_name.run().succeeds().text(), "app\n");

    // Neither a variable nor a service turns off the check of the name.
    rig.write(".pg_service.conf", "[lax]\nsslmode=require\n");
    by_name.env("PGSSLMODE", "require").env("PGSERVICE", "lax");
    assert_eq!(by_name.run().succeeds().text(), "app\n");
    rig.sim.add_database(Database::new("orders", "postgres", "other.abc.us-east-1.rds.amazonaws.com", 5432));
    by_name.run().exits(2, &["does not match host name"]);
}

#[test]
fn mysql_and_mariadb_log_in_with_a_token_and_check_the_certificates_issuer() {
    const USER: &str = r#"a "b" #c\n"#;
    let rig = Arc::new(Rig::start());
    let iam = Arc::downgrade(&rig);
    let (database, certificate) = MariaDb::like_rds(HOST, move |user, password| {
        iam.upgrade().unwrap().sim.verify_rds_token(password, &format!("{HOST}:3307"), user).is_ok()
    });
    rig.sim.map_host(HOST, database.addr());
    rig.sim.add_database(Database::new("orders", "mariadb", HOST, 3307));
    let stranger = rcgen::generate_simple_self_signed([HOST.into()]).unwrap().cert.pem();

    for client in [mysql(), program("mariadb")] {
        let log_in = |flags: &str| {
            let mut exec = rig.tunnel(&format!("exec --target {TARGET} --rds orders {flags} --rds-user"));
            exec.args([USER, "--"]).arg(&client).args(["--raw", "-Ne", "select user()"]).run()
        };
        let bundle = rig.write(BUNDLE, &certificate);
        let logged_in = log_in("").succeeds();
        assert_eq!(logged_in.text(), format!("{USER}@127.0.0.1\n"));
        assert!(!logged_in.stderr.contains("unknown variable"), "{}", logged_in.stderr);
        // The token names the port, so this one is for another database.
        log_in("--port 3308").exits(1, &["Access denied"]);
        rig.write(BUNDLE, &stranger);
        log_in("").exits(1, &["ERROR 2026"]);
        std::fs::remove_file(bundle).unwrap();
        log_in("").exits(1, &["ERROR 2026", "global-bundle.pem"]);
    }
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

/// A server that offers no TLS, and asks for a password in clear. It passes on all that each client sent.
fn without_tls(opening: Vec<u8>, replies: Vec<Vec<u8>>) -> (Server, Receiver<Vec<u8>>) {
    let (sender, heard) = mpsc::channel();
    let server = servers::serve(move |mut stream| {
        stream.write_all(&opening)?;
        let mut all = Vec::new();
        let mut buffer = [0; 8192];
        let mut replies = replies.iter();
        while let Ok(len @ 1..) = stream.read(&mut buffer) {
            all.extend(&buffer[..len]);
            if replies.next().is_none_or(|reply| stream.write_all(reply).is_err()) {
                break;
            }
        }
        sender.send(all).unwrap();
        Ok(())
    });
    (server, heard)
}

/// Whether a client that has exited sent a token. One that did waited for the server to close, which follows its report.
fn has_token(heard: &Receiver<Vec<u8>>) -> bool {
    let all: Vec<u8> = heard.try_iter().flatten().collect();
    String::from_utf8_lossy(&all).contains("X-Amz-")
}

#[test]
fn mysql_and_mariadb_send_no_token_to_a_server_without_tls() {
    let packet = |number: u8, body: &[u8]| [&[body.len() as u8, 0, 0, number], body].concat();
    // Its capabilities are protocol 4.1 and plugins, with no TLS.
    let greeting = b"\x0a8.0.0\0\x01\0\0\0saltsalt\0\x01\x82\x21\x02\0\x28\0\x15\0\0\0\0\0\0\0\0\0\0\
                     saltsaltsalt\0mysql_native_password\0";
    let (database, heard) = without_tls(packet(0, greeting), vec![packet(2, b"\xfemysql_clear_password\0")]);
    let rig = Rig::start();
    rig.sim.map_host(HOST, database.addr());
    let certificate = rcgen::generate_simple_self_signed([HOST.into()]).unwrap().cert.pem();

    for client in [mysql(), program("mariadb")] {
        let mut careless = rig.command(&client);
        careless.env("LIBMYSQL_ENABLE_CLEARTEXT_PLUGIN", "1").args(["-h127.0.0.1", "-pX-Amz-"]);
        careless.arg(format!("-P{}", database.port())).run().exits(1, &[]);
        assert!(has_token(&heard), "the server must be able to get a password");

        let check = |flags: &[&str]| {
            let mut exec = rig.tunnel(&format!(
                "exec --target {TARGET} --remote-host {HOST} --port 3306 --rds-user app --"
            ));
            // MySQL's client writes the word and its number apart, and our own warning can come between them.
            let error = ["ERROR", " 20", "(HY000)"];
            exec.arg(&client).args(flags).args(["-e", "select 1"]).run().exits(1, &error);
            assert!(!has_token(&heard), "{client:?} {flags:?}");
        };
        check(&[]);
        let bundle = rig.write(BUNDLE, &certificate);
        check(&[]);
        check(&["--no-defaults"]);
        check(&["--loose-skip-ssl", "--loose-ssl-mode=DISABLED"]);
        std::fs::remove_file(bundle).unwrap();
    }
}

#[test]
fn psql_sends_no_token_to_a_server_without_tls() {
    let (database, heard) = without_tls(Vec::new(), vec![b"N".into(), b"R\0\0\0\x08\0\0\0\x03".into()]);
    let rig = Rig::start();
    rig.sim.map_host(HOST, database.addr());
    let mut careless = rig.command(program("psql"));
    careless.env("PGPASSWORD", "X-Amz-").arg(format!("host=127.0.0.1 port={}", database.port()));
    careless.run().exits(2, &[]);
    assert!(has_token(&heard), "the server must be able to get a password");

    rig.write(".pg_service.conf", "[lax]\nsslmode=prefer\n");
    for (connection, complaint) in [
        ("dbname=shop", "server does not support SSL"),
        ("service=lax", "server does not support SSL"),
        ("sslmode=prefer", "without TLS"),
        ("sslmode=disable", "without TLS"),
    ] {
        let mut exec =
            rig.tunnel(&format!("exec --target {TARGET} --remote-host {HOST} --port 5432 --rds-user app --"));
        exec.arg(program("psql")).arg(connection).env("PGSSLMODE", "prefer").run().exits(2, &[complaint]);
        assert!(!has_token(&heard), "{connection}");
    }
}
