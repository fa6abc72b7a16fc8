//! A connector with real clients and servers, and under systemd's tools.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::Path;

use harness::connector::Connector;
use harness::daemons::{Postgres, Sshd};
use harness::island::{Island, as_plain_user, replace_file, shared_binary};
use harness::programs::{program, search_path};
use harness::rds::{HOST, account, iam};
use harness::{Rig, Run, assert_echoes, binary, connect, eventually, free_port, random_bytes};
use ssm_sim::{Action, TARGET, servers};

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging");

#[test]
fn scp_copies_over_several_sessions_through_a_cut() {
    let rig = Rig::start();
    let sshd = Sshd::start();
    let connector = Connector::start("localhost");
    let proxy_command = format!(
        "{} stdio --target %h --port {} --sessions 3 {}",
        shell_words::quote(&binary().display().to_string()),
        sshd.addr().port(),
        connector.flags()
    );
    let data = random_bytes(1, 6_000_000);
    let original = rig.write("original", &data);
    let copy = rig.home().join("copy");
    let mut scp = rig.command(program("scp"));
    scp.arg("-F").arg(sshd.client_config(&proxy_command));
    let mut scp = scp.arg(format!("{TARGET}:{}", original.display())).arg(&copy).start();
    eventually("the copy to start", || copy.metadata().ok().filter(|file| file.len() > 1_000_000));
    rig.sim.all_sessions().cut();
    assert_eq!(scp.wait().succeeds().stderr.matches("error").count(), 0);
    assert!(fs::read(copy).unwrap() == data);
    rig.sim.wait_for("every session to end", |view| view.all_ended());
}

/// The connector resolves the database's name, so it gets a hosts file of its own.
#[test]
fn psql_is_logged_in_and_its_goodbyes_are_no_loss() {
    let island = Island::enter();
    replace_file("/etc/hosts", &format!("127.0.0.1 localhost {HOST}\n"));
    let port = free_port();
    let rig = account("postgres", port);
    let (server, certificate) = Postgres::like_rds(HOST, iam(&rig, port));
    island.laptop.expose_on(TcpListener::bind(("127.0.0.1", port)).unwrap(), server.addr());
    server.client(&rig, "psql", server.addr().port()).args(["-c", "create user app"]).run().succeeds();
    rig.sim.publish_rds_bundle(&certificate);
    let connector = Connector::start(&format!("127.0.0.1:{port}"));

    let mut exec =
        rig.tunnel(&format!("exec --target {TARGET} {} --rds orders --rds-user app --", connector.flags()));
    let script = "for n in $(seq 20); do psql -d postgres -Atc 'select current_user'; done";
    let finished = exec.env("PATH", search_path()).args(["sh", "-ec", script]).run().succeeds();
    assert_eq!(finished.text(), "app\n".repeat(20));
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
}

#[test]
fn pg_dump_with_and_without_tls_matches_a_direct_one() {
    let rig = Rig::start();
    let (server, _) = Postgres::like_rds(HOST, |_, _| false);
    let port = server.addr().port();
    let fill = "create table t as select n, md5(n::text) from generate_series(1, 30000) n";
    server.client(&rig, "psql", port).args(["-c", fill]).run().succeeds();
    let connector = Connector::start("localhost");
    let mut forward = rig.forward(&format!("{} --port {port} --sessions 2", connector.flags()));
    let dump = |port, mode| {
        let text = server.client(&rig, "pg_dump", port).env("PGSSLMODE", mode).run().succeeds().text();
        // These lines have a key that each dump makes up.
        text.lines().filter(|line| !line.contains("restrict ")).collect::<String>()
    };
    for mode in ["disable", "require"] {
        assert!(dump(forward.port(), mode) == dump(port, mode), "{mode}");
    }
    assert!(!forward.process.stop().succeeds().stderr.contains("warning"));
}

#[test]
fn a_plain_user_runs_it_and_reaches_several_real_names_on_one_session() {
    let island = Island::enter();
    let rig = Rig::start();
    island.add_plain_user(&rig);
    let greeter = servers::serve(|mut stream| stream.write_all(b"hello\n"));
    replace_file("/etc/hosts", "127.0.0.1 localhost a.corp.internal b.corp.internal\n");
    let mut command = as_plain_user(&rig, shared_binary());
    command.args(["connector", "--port", "0", "--allow", &format!("127.0.0.1:{}", greeter.port())]);
    let mut connector = Connector::once_listening(command.start());
    let script = format!("for host in a b; do cat </dev/tcp/$host.corp.internal/{}; done", greeter.port());
    let mut exec = as_plain_user(&rig, "unshare");
    // Only the connector knows the names.
    let hosts = rig.write("hosts", "127.0.0.1 localhost\n");
    let inner = format!(
        "mount --bind {} /etc/hosts; exec {} exec --target {TARGET} {} --transparent --route '*.corp.internal' -- bash -ec \"$0\"",
        hosts.display(),
        shared_binary().display(),
        connector.flags()
    );
    exec.args(["-rm", "sh", "-ec", &inner, &script]);
    assert_eq!(exec.run().succeeds().text(), "hello\nhello\n");
    assert_eq!(connector.next_entry()["host"], "a.corp.internal");
    assert_eq!(rig.sim.view().count(Action::StartSession), 1);
}

#[test]
fn it_takes_its_port_from_systemd_but_only_on_loopback() {
    let _island = Island::enter();
    let rig = Rig::start();
    let echo = servers::echo();
    let activate = |address: &str| {
        let mut command = rig.command(program("systemd-socket-activate"));
        command.args(["--listen", address]).arg(binary()).args(["connector", "--allow", "localhost"]);
        let process = command.start();
        process.wait_for_stderr("Listening on");
        process
    };
    let _connector = activate("127.0.0.1:7767");
    let forward = rig.forward(&format!("--via connector --port {}", echo.port()));
    assert_echoes(&forward.connect(), b"hello");

    let mut exposed = activate("0.0.0.0:7768");
    let _client = connect(7768);
    exposed.wait().exits(6, &["0.0.0.0:7768 is not on loopback"]);
}

#[test]
fn systemd_finds_the_units_valid_and_well_confined() {
    let rig = Rig::start();
    for name in ["ssm-tunnel-connector.service", "ssm-tunnel-connector.socket"] {
        let unit = fs::read_to_string(Path::new(PACKAGING).join(name)).unwrap();
        rig.write(name, unit.replace("/usr/bin/ssm-tunnel", &binary().display().to_string()));
    }
    let analyze = |arguments: &str| {
        let mut command = rig.command(program("systemd-analyze"));
        command.args(arguments.split(' ')).arg("./ssm-tunnel-connector.service").run().succeeds()
    };
    assert!(!analyze("verify --man=no").stderr.contains("ssm-tunnel"));
    // The exposure runs from 0 to 100.
    analyze("security --offline=yes --threshold=20");
}
