//! The process that runs background tunnels.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use harness::named::{port_of, start};
use harness::{Rig, Run, assert_echoes, connect, eventually};
use serde_json::json;
use ssm_sim::{Key, Options, TARGET};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const KEY: (&str, &str) = ("AKIAFROMTHEVAULT0000", "secret-from-the-vault");

#[test]
fn it_gets_the_commands_keys_without_a_second_login_and_not_from_its_arguments_or_environment() {
    let (rig, _echo) = start();
    rig.sim.add_key(Key::user("vault", KEY.0, KEY.1));
    let keys = json!({ "Version": 1, "AccessKeyId": KEY.0, "SecretAccessKey": KEY.1 });
    rig.write("vault.sh", format!("echo $PPID >>callers; echo '{keys}'"));
    rig.write(".aws/config", "[profile vault]\ncredential_process = sh vault.sh\n");
    let flags = "--remote-host db.internal --port 80 --profile vault --detach --json";
    let port = port_of(&mut rig.tunnel(&format!("forward --target {TARGET} {flags}")));

    let status = rig.status().remove(0);
    rig.sim.all_sessions().end("timed out");
    let log = || fs::read_to_string(status["log"].as_str().unwrap()).ok();
    eventually("it to notice", || log().filter(|log| log.contains("timed out")));
    assert_echoes(&connect(port), b"hello");

    assert!(rig.sim.calls().iter().all(|call| call.access_key == KEY.0));
    let (callers, worker) = (fs::read_to_string(rig.home().join("callers")).unwrap(), &status["pid"]);
    assert!(callers.lines().count() == 1 && callers != format!("{worker}\n"), "{callers}");
    let (mut system, id) = (System::new().unwrap(), worker.to_string().parse().unwrap());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[id]),
        false,
        ProcessRefreshKind::everything(),
    );
    let worker = system.process(id).unwrap();
    for words in [worker.cmd(), worker.environ()] {
        let text = format!("{words:?}");
        assert!(!words.is_empty() && !text.contains(KEY.0) && !text.contains(KEY.1), "{text}");
    }
}

#[test]
#[cfg(target_os = "linux")] // macOS refuses such names.
fn a_path_need_not_be_utf8() {
    let ((rig, _echo), name) = (start(), OsStr::from_bytes(b"caf\xe9.sock"));
    rig.tunnel(&format!("forward --target {TARGET} --port 80 --detach --local-socket"))
        .arg(name)
        .run()
        .succeeds();
    assert!(rig.home().join(name).exists());
}

#[test]
fn files_that_were_piped_to_the_command_serve_its_worker_too() {
    for (source, redirection) in [("/dev/stdin", "cat config |"), ("/dev/fd/7", "7<config")] {
        let (rig, _echo) = start();
        rig.sim.add_key(Key::user("piped", KEY.0, KEY.1));
        let (id, secret) = KEY;
        rig.write(
            "config",
            format!("[profile p]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n"),
        );
        let flags = "--remote-host db.internal --port 80 --profile p --detach --json";
        let script =
            format!(r#"{redirection} AWS_CONFIG_FILE={source} "$0" forward --target {TARGET} {flags}"#);
        let port = port_of(rig.command("sh").args(["-c", &script]).arg(harness::binary()));
        assert_echoes(&connect(port), b"hello");
        assert!(rig.sim.calls().iter().all(|call| call.access_key == id));
    }
}

#[test]
fn a_ca_bundle_may_be_piped_or_have_a_name_that_is_not_utf8() {
    // macOS refuses such names.
    let name = OsStr::from_bytes(if cfg!(target_os = "linux") { b"caf\xe9.pem" } else { b"cafe.pem" });
    for bundle in ["/dev/stdin".as_ref(), name] {
        let rig = Rig::with(Options { tls: true, ..Options::default() });
        let pem = fs::read(&rig.sim.env().into_iter().find(|it| it.0 == "AWS_CA_BUNDLE").unwrap().1).unwrap();
        fs::write(rig.home().join(name), &pem).unwrap();
        let mut command = rig.tunnel(&format!("forward --target {TARGET} --port 80 --detach --ca-bundle"));
        command.arg(bundle).env_remove("AWS_CA_BUNDLE").env_remove("SSL_CERT_FILE").feed(pem).succeeds();
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_binary_that_is_run_through_the_loader_starts_its_worker_that_way() {
    let (rig, _echo) = start();
    let copy = rig.write("not-executable", fs::read(harness::binary()).unwrap());
    let flags = format!("forward --target {TARGET} --remote-host db.internal --port 80 --detach --json");
    let port = port_of(rig.command("/lib64/ld-linux-x86-64.so.2").arg(copy).args(flags.split(' ')));
    assert_echoes(&connect(port), b"hello");
}
