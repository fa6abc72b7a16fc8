//! A background tunnel's lock file and control socket. A tunnel can outlast an upgrade, so either end may be
//! of the released version.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::thread;

use harness::{PATIENCE, Rig, Run, free_port};
use serde_json::Value;
use ssm_sim::TARGET;

use super::{assert_extends, fixture};

const FOLDER: &str = ".local/state/ssm-tunnel/tunnels";
/// The fixtures' folders, for versions 0.1.0 and 0.2.0.
const RECORDINGS: [&str; 2] = ["background", "background-0.2.0"];
const VARYING: &[&str] = &["pid", "started_at", "purpose"];

/// What the released version's tunnel `db` left on disk, and said on its socket.
#[derive(Clone)]
struct Recording {
    lock_path: PathBuf,
    lock_lines: String,
    socket_path: PathBuf,
    /// The answer to each request, in the order in which they were made.
    answers: Value,
}

impl Recording {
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

fn last_line(lines: &str) -> Value {
    serde_json::from_str(lines.lines().last().unwrap()).unwrap()
}

#[test]
fn status_and_stop_handle_a_released_tunnel() {
    for (recording, request, stop) in [
        (RECORDINGS[0], "status\n", "stop db"),
        (RECORDINGS[0], "status\n", "stop --all"),
        (RECORDINGS[1], "health\n", "stop db"),
        (RECORDINGS[1], "health\n", "stop --all"),
    ] {
        let rig = Rig::start();
        let recording = Recording::read(&rig, recording, 15432);
        recording.play();
        assert_extends(&rig.status().into(), &[recording.answer(request)].into(), &[]);
        let table = rig.tunnel("status").run().succeeds().text();
        let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
        for cell in ["db", "up", "127.0.0.1:15432", "db.internal:5432", TARGET] {
            assert!(row.contains(&cell), "{cell} is not in:\n{table}");
        }

        rig.tunnel(stop).run().exits(0, &["Stopped db"]);
        assert!(!recording.lock_path.exists() && rig.status().is_empty());
    }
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
    let mut expected = last_line(&recording.lock_lines);
    expected.as_object_mut().unwrap().remove("purpose");
    expected["state"] = "unknown".into();
    assert_extends(&rig.status().into(), &[expected].into(), &[]);
    let forward = format!("forward --target {TARGET} --port 80 --name db");
    rig.tunnel(&forward).run().exits(2, &["already running"]);
}

#[test]
fn a_new_tunnel_stores_and_answers_what_the_released_version_expects() {
    let (rig, port) = (Rig::start(), free_port());
    let recording = Recording::read(&rig, RECORDINGS[0], port);
    let route = format!("--target {TARGET} --remote-host db.internal --port 5432 --local-port {port}");
    rig.tunnel(&format!("forward {route} --detach --name db")).run().succeeds();

    for request in recording.answers.as_object().unwrap().keys() {
        if request == "stop\n" {
            assert!(File::open(&recording.lock_path).unwrap().try_lock_shared().is_err());
            let stored = last_line(&fs::read_to_string(&recording.lock_path).unwrap());
            assert_extends(&stored, &last_line(&recording.lock_lines), VARYING);
        }
        let mut socket = UnixStream::connect(&recording.socket_path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        let answer = serde_json::from_reader(socket).unwrap();
        assert_extends(&answer, &recording.answer(request), VARYING);
    }
    assert!(rig.sim.view().all_ended() && rig.status().is_empty());
}
