//! Named tunnels whose folder loses files, has no room, or is slow.

use std::fs::{self, File};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::PathBuf;

use harness::named::{STATE, detach, names, port_of, start};
use harness::{Rig, Run, assert_echoes, binary, connect, eventually};
use nix::sys::stat::Mode;
use serde_json::Value;
use ssm_sim::{TARGET, servers};

fn socket(rig: &Rig) -> PathBuf {
    let mut files = fs::read_dir(rig.home().join(STATE)).unwrap().map(Result::unwrap);
    files.find(|file| file.file_type().unwrap().is_socket()).unwrap().path()
}

#[test]
fn a_tunnel_whose_socket_is_removed_is_still_shared_and_stopped() {
    let (rig, _echo) = start();
    let port = port_of(&mut detach(&rig, ""));
    fs::remove_file(socket(&rig)).unwrap();
    assert_eq!(port_of(&mut detach(&rig, "")), port);

    fs::remove_file(socket(&rig)).unwrap();
    rig.tunnel("stop db-80").run().exits(0, &["Stopped db-80"]);
    assert!(rig.sim.view().all_ended());
    assert_eq!(fs::read_dir(rig.home().join(STATE)).unwrap().count(), 0);
}

#[test]
fn a_tunnel_whose_lock_file_is_removed_is_listed_and_shared_again() {
    let (rig, _echo) = start();
    let port = port_of(&mut detach(&rig, ""));
    let lock = rig.home().join(STATE).join("db-80.lock");
    fs::remove_file(&lock).unwrap();
    eventually("the record to be back", || fs::read_to_string(&lock).ok().filter(|it| it.ends_with('\n')));
    assert_eq!(port_of(&mut detach(&rig, "")), port);
    assert_eq!(names(&rig), ["db-80"]);
}

#[test]
fn a_tunnel_counts_as_running_before_its_lock_file_is_back() {
    for name in ["", "--name db-80"] {
        let (rig, _echo) = start();
        let port = port_of(&mut detach(&rig, name));
        fs::remove_file(rig.home().join(STATE).join("db-80.lock")).unwrap();
        assert_eq!(port_of(&mut detach(&rig, name)), port);
        let foreground = format!("forward --target {TARGET} -L 0:db.internal:80 --name db-80");
        rig.tunnel(&foreground).run().exits(2, &["already running"]);
        assert_eq!(names(&rig), ["db-80"]);
        rig.tunnel("stop --all").run().exits(0, &["Stopped db-80"]);
        assert!(rig.sim.view().all_ended());
    }
}

#[test]
fn a_tunnel_makes_its_folder_again() {
    for removed in [STATE, ".local"] {
        let (rig, _echo) = start();
        let mut forward = rig.forward("--remote-host db.internal --port 80 --name db");
        fs::remove_dir_all(rig.home().join(removed)).unwrap();
        eventually("it to be listed", || rig.status().pop());
        assert_eq!(fs::metadata(rig.home().join(STATE)).unwrap().permissions().mode() & 0o777, 0o700);
        rig.tunnel("stop --all").run().exits(0, &["Stopped db"]);
        forward.process.wait().succeeds();
    }
}

#[test]
fn a_background_tunnel_whose_home_is_removed_stops_and_leaves_it_so() {
    let (rig, _echo) = start();
    let home = rig.home().join("other");
    // The limit is for a tunnel that fails this test, which nothing else could stop.
    port_of(detach(&rig, "--idle-timeout 5m").env("HOME", &home));
    fs::remove_dir_all(&home).unwrap();
    rig.sim.wait_for("the session to end", |view| view.all_ended());
    assert!(!home.exists());
}

#[test]
fn a_file_or_an_empty_folder_in_place_of_the_socket_is_replaced() {
    for is_folder in [false, true] {
        let (rig, _echo) = start();
        let mut forward = rig.forward("--remote-host db.internal --port 80 --name db");
        let path = socket(&rig);
        fs::remove_file(&path).unwrap();
        if is_folder { fs::create_dir(&path) } else { fs::write(&path, "") }.unwrap();
        rig.tunnel("stop db").run().exits(0, &["Stopped db"]);
        forward.process.wait().succeeds();
    }
}

#[test]
fn a_start_gives_up_on_a_tunnel_that_has_no_socket_and_never_gets_one() {
    let (rig, _echo) = start();
    detach(&rig, "").run().succeeds();
    let path = rig.home().join(STATE).join("db-80.lock");
    let record = fs::read(&path).unwrap();
    rig.tunnel("stop db-80").run().succeeds();
    fs::write(&path, record).unwrap();
    let lock = File::open(path).unwrap();
    lock.lock().unwrap();

    detach(&rig, "").run().exits(1, &["the tunnel db-80 doesn't answer", "is gone", "end its process ("]);
    lock.unlock().unwrap();
}

#[test]
fn a_second_start_shares_a_tunnel_that_could_store_nothing() {
    for name in ["", "--name db"] {
        let (rig, _echo) = start();
        // As on a full disk, a file can be made, but nothing can be written to it.
        let script = format!(
            r#"trap "" XFSZ; ulimit -f 0; exec "$0" forward --target {TARGET} -L 0:db.internal:80 --detach --json {name}"#
        );
        let mut command = rig.command("sh");
        command.args(["-c", &script]).arg(binary());
        let port = port_of(&mut command);
        assert_eq!(port_of(&mut command), port);

        let [name] = &names(&rig)[..] else { panic!("there is not exactly one tunnel") };
        assert_eq!(fs::read(rig.home().join(STATE).join(format!("{name}.lock"))).unwrap(), b"");
        assert_echoes(&connect(port), b"hello");
    }
}

/// Makes a named pipe in the folder. Opening it only to read or only to write blocks, as any file on a stalled mount does.
fn stall(rig: &Rig, file: &str) -> PathBuf {
    let path = rig.write(&format!("{STATE}/{file}"), "");
    fs::remove_file(&path).unwrap();
    nix::unistd::mkfifo(&path, Mode::S_IRWXU).unwrap();
    path
}

#[test]
fn a_start_that_is_stuck_on_the_disk_holds_up_no_other_tunnel() {
    let (rig, _echo) = start();
    // A start whose port is in use reads every lock file, to say which tunnel has that port.
    let taken = servers::echo();
    let table = |name, port| format!("[tunnels.{name}]\ntarget = '{TARGET}'\nL = '{port}:db.internal:80'\n");
    rig.write("ssm-tunnel.toml", table("quick", 0) + &table("stuck", taken.port()));
    let stalled = stall(&rig, "other.lock");
    // The rig reads every lock file as it ends, so this goes first, even after a panic.
    let _stalled = tempfile::TempPath::try_from_path(stalled).unwrap();

    let mut up = rig.tunnel("up quick stuck --json").start();
    let report: Value = serde_json::from_str(&up.stdout_line()).unwrap();
    assert_echoes(&connect(report["local_port"].as_u64().unwrap() as u16), b"hello");
}

#[test]
fn a_log_that_is_stuck_on_the_disk_holds_up_no_connection_and_no_stop() {
    let (rig, _echo) = start();
    let port = port_of(&mut detach(&rig, "--name db -vv"));
    fs::rename(stall(&rig, "pipe"), rig.home().join(STATE).join("db.log")).unwrap();
    for _ in 0..3 {
        assert_echoes(&connect(port), b"hello");
    }
    rig.tunnel("stop db").run().exits(0, &["Stopped db"]);
}
