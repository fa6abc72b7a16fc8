//! `ssm-tunnel.toml`, `up` and `exec --tunnel`.

use std::fs;
use std::io::Write;

use harness::named::{names, start};
use harness::{Finished, Rig, Run, assert_echoes, connect, eventually, native};
use serde_json::Value;
use ssm_sim::{ACCESS_KEY, Action, SECRET_KEY, TARGET, servers};

const FILE: &str = "ssm-tunnel.toml";
const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";

/// Four lines, and then `more`. Port 80 is privileged, so the local port is a free one.
fn table(name: &str, more: &str) -> String {
    format!("[tunnels.{name}]\ntarget = '{TARGET}'\nremote-host = 'db.internal'\nport = 80\n{more}\n")
}

fn up(rig: &Rig, content: impl AsRef<[u8]>, arguments: &str) -> Finished {
    rig.write(FILE, content);
    rig.tunnel(&format!("up {arguments}")).run()
}

#[track_caller]
fn assert_carries(forward: &Value) {
    assert_echoes(&connect(forward["local_port"].as_u64().unwrap() as u16), b"hello");
}

#[test]
fn tunnels_share_a_process_which_ends_with_the_last_of_them() {
    let (rig, _echo) = start();
    rig.write(FILE, table("a", "") + &table("b", "L = ['0:db.internal:81']") + &table("unused", ""));
    let mut process = rig.tunnel("up a b a --json").start();
    let lines = [(); 3].map(|()| serde_json::from_str::<Value>(&process.stdout_line()).unwrap());
    lines.iter().for_each(assert_carries);
    assert_eq!(names(&rig), ["a", "b"]);
    assert!(rig.status().iter().all(|it| it["pid"] == process.id()));

    rig.tunnel("stop a").run().succeeds();
    assert_eq!(rig.sim.sessions().iter().filter(|it| it.terminate_call).count(), 1);
    assert_carries(lines.iter().find(|it| it["name"] == "b").unwrap());
    rig.tunnel("stop b").run().succeeds();
    process.wait().exits(0, &[FILE, "a: using the default credentials", "b: forwarding 127.0.0.1:"]);
    assert!(rig.sim.view().all_ended());
}

#[test]
fn one_that_fails_or_waits_leaves_the_others_running() {
    let (rig, echo) = start();
    let absent = |name, more| table(name, more).replace(TARGET, "i-0000000000000000f");
    let busy = table("busy", &format!("local-port = {}", echo.port()));
    let incomplete = table("incomplete", "external-id = 'for no role'");
    let others = busy + &absent("absent", "") + &table("nobody", "profile = 'nobody'") + &table("good", "");
    rig.write(FILE, absent("slow", "wait = '10m'") + &incomplete + &others);
    let mut process = rig.tunnel(&format!("up --all --json --config {FILE}")).start();
    let good = serde_json::from_str(&process.stdout_line()).unwrap();
    for text in ["error: busy: can't listen", "error: absent: ", "error: nobody: there is no AWS profile"] {
        process.wait_for_stderr(text);
    }
    process.wait_for_stderr("error: incomplete: ");
    assert_carries(&good);
    process.stop().succeeds();
    assert!(rig.sim.view().all_ended() && rig.status().is_empty());

    up(&rig, others, "absent busy").exits(4, &["absent: ", "busy: "]);
    rig.tunnel("up --all --detach").run().exits(6, &["until `ssm-tunnel stop good`"]);
    eventually("the others to go", || (names(&rig) == ["good"]).then_some(()));
    rig.tunnel("up good").run().exits(2, &["already running"]);
    assert_carries(&rig.status()[0]["forwards"][0]);
}

#[test]
fn detached_tunnels_log_in_once_for_each_identity_and_each_keeps_its_log() {
    let (rig, _echo) = start();
    let role = format!("role-arn = ['{ROLE}']\n");
    let content = table("a", &role) + &table("b", &role) + &table("c", "");
    up(&rig, content, &format!("--all --detach -v --config {FILE}")).succeeds();
    let calls = rig.sim.calls().into_iter().filter(|it| it.action == Action::StartSession);
    assert_eq!(calls.filter(|it| it.access_key != ACCESS_KEY).count(), 2);
    assert_eq!(rig.sim.view().count(Action::AssumeRole), 1);

    rig.tunnel("stop a").run().succeeds();
    let b = rig.status().remove(0);
    assert_carries(&b["forwards"][0]);
    let log = || fs::read_to_string(b["log"].as_str().unwrap()).unwrap();
    eventually("its log", || log().contains("b: carrying a connection").then_some(()));
}

#[test]
fn only_the_nearest_projects_file_is_read_and_then_the_personal_one() {
    let rig = Rig::start();
    let below = rig.write("project/src/main.rs", "").with_file_name("");
    let look = |arguments: &str| rig.tunnel(&format!("up x {arguments}")).current_dir(&below).run();
    look("").exits(2, &["there is no ssm-tunnel.toml", &native(".config/ssm-tunnel")]);
    for (folder, name, all) in [
        (".config/ssm-tunnel", "user", "user"),
        ("project", "above", "above, user"),
        ("project/src", "here", "here, user"),
    ] {
        let path = native(&format!("{folder}/{FILE}"));
        rig.write(&path, table(name, ""));
        look("").exits(2, &["no tunnel called x", &path, &format!(" {all}\n")]);
    }
    look(&format!("--config ../{FILE}")).exits(2, &["it has above\n"]);
    look("--config missing.toml").exits(2, &["can't read missing.toml"]);

    rig.write(&format!("xdg/ssm-tunnel/{FILE}"), table("y", "bind = 'localhost'"));
    rig.tunnel("up x").env("XDG_CONFIG_HOME", rig.home().join("xdg")).run().exits(2, &["it has y\n"]);
}

#[test]
#[cfg(unix)]
fn a_found_file_must_be_the_users_own() {
    use std::os::unix::fs::{chown, symlink};

    let rig = Rig::start();
    // Only root can give a file away, and anyone else can link to one of root's.
    if nix::unistd::geteuid().is_root() {
        chown(rig.write(FILE, table("db", "")), Some(12345), None).unwrap();
    } else {
        symlink("/bin/sh", rig.home().join(FILE)).unwrap();
    }
    rig.tunnel("up x").run().exits(2, &["belongs to another user", "--config"]);
    assert!(!rig.tunnel(&format!("up x --config {FILE}")).run().stderr.contains("another user"));
}

#[test]
fn only_a_named_file_may_set_the_keys_that_need_trust() {
    let (rig, _echo) = start();
    let (endpoint, role) =
        (format!("endpoint_url = '{}'", rig.sim.endpoint()), format!("role-arn = '{ROLE}'"));
    let lines = "bind = 'localhost'; L = 'localhost:0:db.internal:80'; local-socket = 's'; wait = 1; reason = 'r'; \
        document = 'd'; via = 'ssm'; endpoint-id = 'e'; linger = 0.5; no-keepalive = true; external-id = 'e'; \
        role-session-name = 'n'; max-tunnel-duration = 60; ca-bundle = 'c'";
    for line in lines.split("; ").chain([endpoint.as_str(), &role]) {
        up(&rig, table("db", line), "db").exits(2, &[&format!("{FILE}, line 5: "), "--config"]);
        rig.tunnel(&format!("up x --config {FILE}")).run().exits(2, &["it has db"]);
    }
}

#[test]
#[cfg(unix)]
fn a_named_files_socket_is_beside_it() {
    let (rig, _echo) = start();
    rig.write("work/named.toml", table("db", "local-socket = 'db.sock'\nreason = '--bind=* ok'"));
    rig.tunnel("up db --detach --config work/named.toml").run().succeeds();
    assert!(rig.home().join("work/db.sock").exists());
    assert_eq!(rig.sim.sessions()[0].reason.as_deref(), Some("--bind=* ok"));
}

#[test]
fn a_mistake_is_named_with_its_line_and_nothing_starts() {
    let rig = Rig::start();
    for (line, why) in [
        ("local_prot = 1", "unknown key \"local_prot\"\nhint: the nearest valid key is local-port"),
        ("host = 'db'", "the nearest valid key is remote-host"),
        ("Profile = 'a'", "the nearest valid key is profile"),
        ("remote_host = 'db'", "remote-host is set twice"),
        ("port = 81", "duplicate key"),
        ("local-port = 65536", "local-port: \"65536\" is not a port"),
        ("local-port = [1]", "of the type array"),
        ("sessions = 17", "from 1 to 16"),
        ("any = 'yes'", "neither true nor false"),
        ("region = 'localhost/'", "not an AWS region"),
        ("profile = ''", "empty"),
        ("profile = staging", "quoted"),
        ("profile\u{a0}= 'a'", "U+00A0"),
        ("profile = “a”", "U+201C"),
        ("any = true\rsessions = 1", "carriage return"),
        ("```", "expected `=`"),
        ("via = 'ssh'", "\"ssh\" is not ssm, connector or instance-connect"),
        ("L = ['db.internal:80']", "LOCAL:HOST:PORT"),
        ("[tunnel.b]", "[tunnels.db]"),
        ("[tunnels.prod.db]", "needs quotes"),
        ("[tunnels.'../b']", "a tunnel's name"),
        ("[tunnels.b]\nport = 80", "b has no target"),
        ("[tunnels.b]\ntarget = 'a'", "b has no port"),
        ("[tunnels.b]\ntarget = 'a'\nlocal-port = 0", "b has no port"),
    ] {
        let content = table("db", line).replace('\n', "\r\n");
        up(&rig, content, &format!("--all --config {FILE}")).exits(2, &[&format!("{FILE}, line 5: "), why]);
    }
    up(&rig, "", "--all").exits(2, &["has no tunnels"]);
    up(&rig, table("db", "L = [\n'1:db.internal:1',\n'2',\n]"), "--all").exits(2, &["line 7: L: "]);
    up(&rig, b"[tunnels.db]\nremote-host = 'caf\xe9'", "--all").exits(2, &["line 2: remote-host"]);
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn a_file_is_read_the_same_however_it_was_saved_up_to_a_mebibyte() {
    let (rig, _echo) = start();
    let plain = table("db", "any = true\nsessions = 1\nlocal-port = 0");
    let windows = format!("\u{feff}{plain}").replace('\n', "\r\n");
    let padded = |len: usize| format!("{plain}{}", "#".repeat(len - plain.len())).into_bytes();
    for content in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        plain.replace("= 80", "= \"80\"").replace("remote-host", "remote_host").into_bytes(),
        [plain.as_bytes(), b"# caf\xe9"].concat(),
        padded(1 << 20),
    ] {
        let forward = up(&rig, content, "db --detach --json").succeeds().json();
        assert!(forward["remote_host"] == "db.internal" && forward["remote_port"] == 80, "{forward}");
        rig.tunnel("stop db").run().succeeds();
    }
    up(&rig, padded((1 << 20) + 1), "db").exits(2, &["over 1 MiB"]);
}

#[test]
fn a_flag_outranks_the_file_which_outranks_the_environment() {
    let (rig, _echo) = start();
    let keys = format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n");
    rig.write(".aws/credentials", format!("[saved]\n{keys}[flag]\n{keys}"));
    rig.write(FILE, table("a", "profile = 'saved'") + &table("b", "profile = 'saved'"));
    rig.tunnel("up a --detach").env("AWS_PROFILE", "other").run().exits(0, &["a: using the profile saved"]);
    rig.tunnel("--profile flag up b --detach").run().exits(0, &["b: using the profile flag"]);

    let socket = if cfg!(unix) { "local-socket = 'db.sock'" } else { "" };
    rig.write("named.toml", table("db", &format!("{socket}\nwait = '10m'\nreason = 'saved'")));
    let exec =
        |flags| rig.tunnel(&format!("exec --config named.toml --tunnel db {flags} -- echo {{host}}")).run();
    assert_eq!(exec("--local-port 0 --port 81").succeeds().text(), "127.0.0.1\n");
    let session = rig.sim.sessions().into_iter().find(|it| it.reason.as_deref() == Some("saved")).unwrap();
    assert_eq!(session.parameters["portNumber"], "81");
    // Although 0 is the flag's default.
    exec("--target i-0000000000000000f --wait 0").exits(255, &["i-0000000000000000f"]);
}

#[test]
fn a_number_is_taken_as_it_is_written_and_a_flag_can_complete_the_files_role() {
    let (rig, _echo) = start();
    let id = "1234567890".repeat(5);
    rig.write("named.toml", table("db", &format!("role-arn = '{ROLE}'\nexternal-id = {id}\nreason = 1.50")));
    for (flag, expected) in [("", &*id), ("--external-id other", "other")] {
        rig.tunnel(&format!("exec --config named.toml --tunnel db {flag} -- true")).run().succeeds();
        assert_eq!(rig.sim.view().last(Action::AssumeRole).parameters["ExternalId"], expected);
    }
    assert_eq!(rig.sim.sessions()[0].reason.as_deref(), Some("1.50"));
}

#[test]
fn exec_gives_its_command_each_saved_tunnel_in_the_order_asked_for() {
    let rig = Rig::start();
    let [one, two] =
        ["one\n", "two\n"].map(|name| servers::serve(move |mut it| it.write_all(name.as_bytes())));
    rig.sim.map_host("db.internal", one.addr());
    rig.sim.map_host("cache", two.addr());
    rig.write(FILE, table("db", "") + &table("cache", "").replace("'db.internal'", "'cache'"));
    let steps = "connect {host}:{port_1} receive connect {host}:{port_2} receive exit 42";
    let finished =
        rig.tunnel(&format!("exec --tunnel cache --tunnel db -- stand-in {steps}")).run().exits(42, &[]);
    assert_eq!((finished.text().as_str(), finished.stderr.as_str()), ("two\none\n", ""));
    assert!(rig.sim.view().all_ended());

    rig.tunnel("exec --tunnel typo -- true").run().exits(255, &["it has db, cache"]);
    rig.tunnel(&format!("exec --target {TARGET} --local-port 0 -- true")).run().exits(255, &["--port"]);
}

#[test]
fn up_says_when_the_profile_is_not_who_it_acts_as() {
    let (rig, _echo) = start();
    rig.write(".aws/config", "[profile dev]\nregion = eu-west-1\n");
    rig.write(FILE, table("db", ""));
    let mut up = rig.tunnel("up db --detach");
    up.env("AWS_PROFILE", "dev").run().exits(0, &["keys in the environment, which outrank the profile dev"]);
}
