//! A tunnel of a released version that is still running after an upgrade, played from its lock file and its answers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Command;
use std::thread;

use aws_lc_rs::digest::{SHA256, digest};
use harness::{Rig, Run, assert_echoes, connect, free_port};
use serde_json::Value;
use ssm_sim::servers::{self, Server};
use ssm_sim::{Key, TARGET};

use super::{assert_extends, exec_step, fixture};

const FOLDER: &str = ".local/state/ssm-tunnel/tunnels";
/// The fixtures' folders, for versions 0.1.0 and 0.2.0.
const RECORDINGS: [&str; 2] = ["background", "background-0.2.0"];

/// What a released version's tunnel left on disk, and said on its socket.
#[derive(Clone)]
struct Recording {
    lock_path: PathBuf,
    lock_lines: String,
    socket_path: PathBuf,
    /// The answer to each request, in the order in which they were made.
    answers: Value,
}

impl Recording {
    /// Reads a recording of the tunnel `db`.
    fn read(rig: &Rig, recording: &str, port: u16) -> Self {
        let read = |file| fixture(&format!("{recording}/{file}"), rig, port);
        let control: Value = serde_json::from_str(&read("control.json")).unwrap();
        let folder = rig.home().join(FOLDER);
        Self {
            lock_path: folder.join("db.lock"),
            lock_lines: read("db.lock"),
            socket_path: folder.join(control["socket"].as_str().unwrap()),
            answers: control["answers"].clone(),
        }
    }

    /// Reads the recording of the tunnel that version 0.2.0 started for kubectl.
    fn for_kubectl(rig: &Rig, port: u16) -> Self {
        let control: Value = serde_json::from_str(&fixture("0.2.0/kubectl/control.json", rig, port)).unwrap();
        let name = format!("eks-prod-{port}");
        let folder = rig.home().join(FOLDER);
        Self {
            lock_path: folder.join(format!("{name}.lock")),
            lock_lines: fixture("0.2.0/kubectl/eks-prod.lock", rig, port),
            socket_path: folder.join(hex::encode(&digest(&SHA256, name.as_bytes()).as_ref()[..8])),
            answers: control["answers"].clone(),
        }
    }

    /// Makes the tunnel say that it has a connection open.
    fn in_use(mut self) -> Self {
        let mut status = self.answer("status\n");
        status["open_connections"] = 1.into();
        self.answers["status\n"] = format!("{status}\n").into();
        self
    }

    /// The lock file's last line, without what is only for other starts to read.
    fn record(&self) -> Value {
        let mut record: Value = serde_json::from_str(self.lock_lines.lines().last().unwrap()).unwrap();
        record.as_object_mut().unwrap().retain(|key, _| key != "purpose" && key != "principal");
        record
    }

    fn answer(&self, request: &str) -> Value {
        serde_json::from_str(self.answers[request].as_str().unwrap()).unwrap()
    }

    fn hold_lock(&self) -> File {
        fs::create_dir_all(self.lock_path.parent().unwrap()).unwrap();
        fs::write(&self.lock_path, &self.lock_lines).unwrap();
        File::open(&self.lock_path).inspect(|file| file.lock().unwrap()).unwrap()
    }

    /// Plays the tunnel until it is asked to stop. Like the real one, it hangs up on a request that it doesn't know.
    fn play(&self) {
        let (lock, listener) = (self.hold_lock(), UnixListener::bind(&self.socket_path).unwrap());
        let recording = self.clone();
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut request = String::new();
                BufReader::new(&client).read_line(&mut request).unwrap();
                if request == "stop\n" {
                    fs::remove_file(&recording.socket_path)
                        .and(fs::remove_file(&recording.lock_path))
                        .unwrap();
                    lock.unlock().unwrap();
                }
                let _ = client.write_all(recording.answers[&request].as_str().unwrap_or_default().as_bytes());
                if request == "stop\n" {
                    return;
                }
            }
        });
    }
}

/// Returns a rig with the cluster's server behind the target, and a port for its tunnel.
fn start_with_cluster() -> (Rig, Server, u16) {
    let rig = Rig::start();
    let echo = servers::echo();
    rig.sim.map_port("prod.eks.internal", 443, echo.addr());
    (rig, echo, free_port())
}

fn kubectl(rig: &Rig, port: u16) -> Command {
    exec_step(rig, "0.2.0/kubeconfig.json", "private", port)
}

fn kubectl_as_another_user(rig: &Rig, port: u16) -> Command {
    rig.sim.add_key(Key::user("other", "AKIDOTHER", "secret"));
    let mut step = kubectl(rig, port);
    step.env("AWS_ACCESS_KEY_ID", "AKIDOTHER").env("AWS_SECRET_ACCESS_KEY", "secret");
    step
}

#[test]
fn a_released_tunnel_is_listed_and_stopped() {
    for recording in RECORDINGS {
        for stop in ["stop db", "stop --all"] {
            let rig = Rig::start();
            let recording = Recording::read(&rig, recording, 15432);
            recording.play();
            assert_extends(&rig.status().into(), &[recording.record()].into(), &[]);
            let table = rig.tunnel("status").run().succeeds().text();
            let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
            for cell in ["db", "127.0.0.1:15432", "db.internal:5432", TARGET] {
                assert!(row.contains(&cell), "{cell} is not in:\n{table}");
            }

            rig.tunnel(stop).run().exits(0, &["Stopped db"]);
            assert!(!recording.lock_path.exists() && rig.status().is_empty());
        }
    }
}

#[test]
fn a_released_tunnel_that_tells_its_health_is_listed_with_it() {
    let rig = Rig::start();
    let recording = Recording::read(&rig, RECORDINGS[1], 15432);
    recording.play();
    assert_extends(&rig.status().into(), &[recording.answer("health\n")].into(), &[]);
}

#[test]
fn a_released_tunnel_that_cannot_tell_its_health_fails_the_check_with_the_command_to_run() {
    let rig = Rig::start();
    Recording::read(&rig, RECORDINGS[0], 15432).play();
    rig.tunnel("status --check").run().exits(7, &["another version", "`ssm-tunnel stop db`"]);
}

#[test]
fn kubectl_shares_a_released_tunnel_of_the_same_user() {
    let (rig, _echo, port) = start_with_cluster();
    let recording = Recording::for_kubectl(&rig, port).in_use();
    recording.play();
    assert!(kubectl(&rig, port).run().succeeds().json()["status"]["token"].is_string());
    assert_eq!(fs::read_to_string(&recording.lock_path).unwrap(), recording.lock_lines);
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn kubectl_replaces_an_unused_released_tunnel_of_another_user() {
    let (rig, _echo, port) = start_with_cluster();
    Recording::for_kubectl(&rig, port).play();
    kubectl_as_another_user(&rig, port).run().succeeds();
    assert_echoes(&connect(port), b"hello");
}

#[test]
fn kubectl_replaces_an_unused_released_tunnel_that_is_not_known_to_have_a_session() {
    let (rig, _echo, port) = start_with_cluster();
    let mut recording = Recording::for_kubectl(&rig, port);
    recording.answers["join\n"] = Value::Null;
    recording.play();
    kubectl(&rig, port).run().succeeds();
    assert_echoes(&connect(port), b"hello");
}

#[test]
fn kubectl_names_a_released_tunnel_that_it_can_neither_share_nor_replace() {
    let (rig, _echo, port) = start_with_cluster();
    let recording = Recording::for_kubectl(&rig, port).in_use();
    recording.play();
    let stop = format!("`ssm-tunnel stop eks-prod-{port}`");
    let refused = kubectl_as_another_user(&rig, port).run().exits(6, &["another version", &stop]);
    assert_eq!(refused.text(), "");
    assert!(recording.lock_path.exists());
}

#[test]
fn an_equal_start_names_a_released_tunnel_that_is_in_its_way() {
    for recording in RECORDINGS {
        let rig = Rig::start();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        Recording::read(&rig, recording, port).play();
        let route = format!("--target {TARGET} --remote-host db.internal --port 5432 --local-port {port}");
        let start = |name| rig.tunnel(&format!("forward {route} --detach {name}")).run();
        start("--name db").exits(2, &["under another version of ssm-tunnel", "`ssm-tunnel stop db`"]);
        start("").exits(6, &["the tunnel db has that port", "`ssm-tunnel stop db`"]);
    }
}

#[test]
fn a_released_tunnel_that_does_not_answer_is_listed_from_its_lock_file_and_keeps_its_name() {
    let rig = Rig::start();
    let recording = Recording::read(&rig, RECORDINGS[0], 15432);
    let _lock = recording.hold_lock();
    let mut expected = recording.record();
    expected["state"] = "unknown".into();
    assert_extends(&rig.status().into(), &[expected].into(), &[]);
    let forward = format!("forward --target {TARGET} --port 80 --name db");
    rig.tunnel(&forward).run().exits(2, &["already running"]);
}

#[test]
fn the_status_of_a_new_tunnel_has_each_released_key() {
    let rig = Rig::start();
    let port = free_port();
    let route = format!("--target {TARGET} --remote-host db.internal --port 5432 --local-port {port}");
    rig.tunnel(&format!("forward {route} --detach --name db")).run().succeeds();
    let status = &rig.status()[0];
    for (recording, request) in [(RECORDINGS[0], "status\n"), (RECORDINGS[1], "health\n")] {
        assert_extends(
            status,
            &Recording::read(&rig, recording, port).answer(request),
            &["pid", "started_at"],
        );
    }
}
