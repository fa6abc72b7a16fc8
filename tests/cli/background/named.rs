//! `forward --detach` and `--name`, `status` and `stop`.

use std::fs::{self, File};
use std::net::TcpListener;
#[cfg(unix)]
use std::process::Command;
use std::process::Stdio;

use harness::named::{STATE, detach, port_of, start};
use harness::{Process, Rig, Run, Signal, assert_echoes, assert_reset, connect, eventually};
use serde_json::json;
use ssm_sim::{Action, Fault, SECRET_KEY, TARGET};

#[test]
fn a_detached_tunnel_is_usable_listed_and_stopped_without_its_neighbour() {
    let (rig, _echo) = start();
    let (port, other) =
        (port_of(&mut detach(&rig, "--name db -vv")), port_of(&mut detach(&rig, "--linger 1s")));
    let connection = connect(port);
    assert_echoes(&connection, b"hello");

    let status = rig.status();
    assert_eq!((&status[0]["name"], &status[1]["name"]), (&json!("db"), &json!("db-80")));
    assert_eq!((&status[0]["state"], &status[0]["forwards"][0]["local_port"]), (&json!("up"), &json!(port)));
    assert_eq!((&status[0]["open_connections"], &status[1]["total_connections"]), (&json!(1), &json!(0)));
    let (log, table) = (status[0]["log"].as_str().unwrap(), rig.tunnel("status").run().succeeds());
    assert_eq!(table.stderr, format!("db has messages in {log}\n"));
    let table = table.text();
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(
        row,
        [
            "db",
            "up",
            &format!("127.0.0.1:{port}"),
            "db.internal:80",
            TARGET,
            "1",
            "1",
            "ok",
            "-",
            "us-east-1",
            ssm_sim::ACCOUNT
        ]
    );
    #[cfg(unix)]
    for file in fs::read_dir(rig.home().join(STATE)).unwrap() {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    rig.tunnel("stop db typo").run().exits(1, &["Stopped db", "no tunnel called typo"]);
    assert!(rig.sim.sessions()[0].terminate_call);
    TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert_reset(&connection);
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("carrying a connection") && !log.contains(SECRET_KEY), "{log}");

    assert_echoes(&connect(other), b"still here");
    rig.tunnel("stop --all").run().succeeds();
    assert!(rig.sim.view().all_ended() && rig.status().is_empty());
}

#[test]
fn a_tunnel_that_cannot_start_fails_as_in_the_foreground_and_leaves_nothing() {
    let (rig, echo) = start();
    detach(&rig, &format!("--name db --local-port {}", echo.port())).run().exits(6, &["can't listen"]);
    rig.sim.fault(Action::StartSession, Fault::Deny);
    assert_eq!(detach(&rig, "--name db").run().exits(3, &["ssm:StartSession"]).text(), "");
    for name in ["../db", "'a b'", "''", ".hidden", &"x".repeat(65)] {
        detach(&rig, &format!("--name {name}")).run().exits(2, &["a tunnel's name"]);
    }
    assert_eq!(fs::read_dir(rig.home().join(STATE)).unwrap().count(), 0);
    detach(&rig, "").env("XDG_STATE_HOME", rig.write("a-file", "")).run().exits(1, &["XDG_STATE_HOME"]);
}

#[test]
#[cfg(unix)]
fn named_tunnels_work_in_a_home_that_is_too_long_for_a_socket() {
    let (rig, _echo) = start();
    let home = rig.home().join("h".repeat(150));
    let short = tempfile::tempdir_in("/tmp").unwrap();
    for temporary in [short.path(), &home] {
        let run = |mut command: Command| command.env("HOME", &home).env("TMPDIR", temporary).run().succeeds();
        let port = run(detach(&rig, "--name db")).json()["local_port"].clone();
        let joined = run(detach(&rig, "--name db")).json();
        let status = run(rig.tunnel("status --json")).json();
        run(rig.tunnel("stop db"));

        assert_eq!((&joined["local_port"], &status["state"]), (&port, &json!("up")));
        assert!(rig.sim.view().all_ended());
        assert_eq!(fs::read_dir(home.join(STATE)).unwrap().count(), 0);
        assert_eq!(fs::read_dir(short.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_name_is_held_while_its_process_lives_and_no_longer() {
    let (rig, _echo) = start();
    let name = "n".repeat(64);
    let mut first = rig.forward(&format!("--remote-host db.internal --port 80 --name {name}"));
    detach(&rig, &format!("--name {name}")).run().exits(2, &["already running"]);
    first.process.kill();
    first.process.wait();
    assert!(rig.status().is_empty());

    let mut second = rig.forward(&format!("--remote-host db.internal --port 80 --name {name}"));
    assert_eq!(rig.status()[0]["pid"], second.process.id());
    rig.tunnel(&format!("stop {name}")).run().succeeds();
    second.process.wait().succeeds();
}

#[test]
fn a_tunnel_can_be_stopped_while_it_waits_for_its_target() {
    let (rig, _echo) = start();
    rig.sim.remove_target(TARGET);
    let mut waiting = detach(&rig, "--name db --wait 10m").start();
    eventually("it to show", || rig.status().pop().filter(|it| it["state"] == "starting"));
    rig.tunnel("stop db").run().succeeds();
    waiting.wait().exits(1, &["stopped before it was usable"]);
}

#[test]
#[cfg(unix)]
fn a_signal_to_a_worker_that_is_waiting_fails_its_command() {
    let (rig, _echo) = start();
    rig.sim.remove_target(TARGET);
    let mut waiting = detach(&rig, "--name db --wait 10m").start();
    let pid = eventually("it to show", || rig.status().pop()?["pid"].as_i64().filter(|&pid| pid > 0));
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), Signal::SIGTERM).unwrap();
    waiting.wait().exits(1, &["stopped by a signal"]);
}

#[test]
#[cfg(unix)]
fn a_stop_fails_if_the_tunnel_is_killed_while_it_delivers() {
    use std::io::Write;

    let table = format!("[tunnels.db]\ntarget = '{TARGET}'\nremote-host = 'db.internal'\nport = 80\n");
    for command in ["stop db", "stop --all", "up db --restart --detach"] {
        let (rig, _echo) = start();
        rig.write("ssm-tunnel.toml", &table);
        let mut forward = harness::Forward::start(&mut rig.tunnel("up db"));
        rig.sim.set(|settings| settings.to_agent.loss = 1.0);
        forward.connect().write_all(b"last words").unwrap();
        let mut stop = rig.tunnel(command).start();
        stop.wait_for_stderr("Delivering the last input");
        forward.process.signal(Signal::SIGSTOP);
        rig.sim.set(|settings| settings.to_agent.loss = 0.0);
        forward.process.kill();
        let said = stop.wait().exits(7, &["was killed, or crashed, before its last input"]).stderr;
        assert!(!said.contains("Stopped"), "{said}");
    }
}

#[test]
fn a_stop_of_all_warns_of_a_tunnel_that_was_killed_earlier() {
    let (rig, _echo) = start();
    let mut forward = rig.forward("--remote-host db.internal --port 80 --name db");
    forward.process.kill();
    forward.process.wait();
    rig.tunnel("stop --all").run().exits(0, &["warning: db was killed", "No tunnels are running"]);
}

#[test]
fn a_silent_tunnel_is_listed_from_its_record_even_with_keys_from_a_later_version() {
    let rig = Rig::start();
    let record = "{\"format\":1,\"name\":\"db\",\"pid\":7,\"colour\":\"red\"}\n{\"format\":";
    let path = rig.write(&format!("{STATE}/db.lock"), record);
    // On Windows, a tunnel holds its file by keeping it open for writing.
    let lock = File::options().append(true).open(path).unwrap();
    #[cfg(unix)]
    lock.lock().unwrap();
    let status = rig.status().remove(0);
    assert_eq!((&status["pid"], &status["state"]), (&json!(7), &json!("unknown")));
    #[cfg(unix)]
    lock.unlock().unwrap();
    drop(lock);
    assert!(rig.status().is_empty());
}

#[test]
#[cfg(unix)]
fn it_holds_none_of_the_callers_other_pipes() {
    let (rig, _echo) = start();
    let script = format!(r#""$0" forward --target {TARGET} --port 80 --detach 3>&1 9>&2"#);
    // This returns only when every copy of both pipes is closed.
    rig.command("sh").args(["-c", &script]).arg(harness::binary()).run().succeeds();
    assert_eq!(rig.status()[0]["state"], "up");
}

#[test]
fn killing_the_command_before_it_returns_leaves_no_tunnel() {
    let (rig, _echo) = start();
    rig.sim.remove_target(TARGET);
    for can_be_caught in [true, false] {
        let mut waiting = detach(&rig, "--wait 10m").start();
        waiting.wait_for_stderr("Waiting");
        if can_be_caught {
            waiting.signal(Signal::SIGTERM)
        } else {
            waiting.kill()
        }
        let code = waiting.wait().code;
        // On Windows even a process that was killed has an exit code.
        assert!(if cfg!(windows) { code != Some(0) } else { code.is_none() }, "{code:?}");
        // Only a command that can catch the signal waits for its worker.
        assert!(!can_be_caught || rig.status().is_empty());
        eventually("the worker to go", || rig.status().is_empty().then_some(()));
    }
}

#[test]
fn a_port_that_another_tunnel_has_is_put_down_to_it() {
    let (rig, echo) = start();
    let port = port_of(&mut detach(&rig, "--name db"));
    assert_eq!(rig.status()[0]["forwards"][0]["local_port"], port);
    detach(&rig, &format!("--local-port {port} --region eu-west-1")).run().exits(6, &["ssm-tunnel stop db"]);
    let stranger = format!("--local-port {} -L {port}:db.internal:80", echo.port());
    assert!(!detach(&rig, &stranger).run().exits(6, &["can't listen"]).stderr.contains("stop db"));
}

#[test]
fn a_tunnel_whose_port_could_not_be_printed_is_not_left_running() {
    let (rig, _echo) = start();
    let mut command = detach(&rig, "");
    command.stdout(std::io::pipe().unwrap().1).stderr(Stdio::piped());
    Process::spawn(&mut command).wait().exits(1, &["can't write to stdout"]);
    assert!(rig.status().is_empty() && rig.sim.sessions().len() == 1 && rig.sim.view().all_ended());
}
