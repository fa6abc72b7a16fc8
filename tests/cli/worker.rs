//! The process that runs background tunnels.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use harness::{Run, assert_echoes, connect, eventually};
use serde_json::json;
use ssm_sim::{Key, TARGET};

use crate::background::{port_of, start};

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
    for file in ["cmdline", "environ"] {
        let content = fs::read_to_string(format!("/proc/{worker}/{file}")).unwrap();
        assert!(!content.contains(KEY.0) && !content.contains(KEY.1), "{file}");
    }
}

#[test]
fn a_tunnel_whose_port_could_not_be_printed_is_not_left_running() {
    let (rig, _echo) = start();
    let script = format!(r#""$0" forward --target {TARGET} --port 80 --detach --json >/dev/full"#);
    rig.command("sh").args(["-c", &script]).arg(harness::binary()).run().exits(1, &["can't write to stdout"]);
    assert!(rig.status().is_empty() && rig.sim.sessions().len() == 1 && rig.sim.view().all_ended());
}

#[test]
fn a_path_need_not_be_utf8() {
    let ((rig, _echo), name) = (start(), OsStr::from_bytes(b"caf\xe9.sock"));
    rig.tunnel(&format!("forward --target {TARGET} --port 80 --detach --local-socket"))
        .arg(name)
        .run()
        .succeeds();
    assert!(rig.home().join(name).exists());
}
