//! The binaries for other platforms, under emulators, against a native simulator. Run these with
//! `tests/emulated/run`, which builds and installs what they need.

mod arm;
mod windows;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use harness::{Forward, Rig, Signal, assert_echoes, assert_reset, random_bytes};
use ssm_sim::{Options, TARGET, servers};

/// The folder of the programs that the runner has built.
fn guests() -> PathBuf {
    std::env::var_os("SSM_TUNNEL_GUESTS").expect("run these tests with tests/emulated/run").into()
}

fn guest(name: impl AsRef<Path>) -> PathBuf {
    guests().join(name)
}

fn rig_with_tls() -> Rig {
    Rig::with(Options { tls: true, ..Options::default() })
}

/// Has `binary`, a command with no arguments yet, forward an echo across a cut link and then stop for Ctrl-C.
fn assert_forwards_through_a_cut(rig: &Rig, mut binary: Command) {
    let echo = servers::echo();
    rig.sim.map_port("db.internal", 5432, echo.addr());
    let flags =
        format!("--target {TARGET} --remote-host db.internal --port 5432 --local-port 0 --sessions 1");
    let mut forward = Forward::start(binary.arg("forward").args(flags.split(' ')));
    let (connection, data) = (forward.connect(), random_bytes(1, 1_000_000));
    thread::scope(|scope| {
        scope.spawn(|| assert_echoes(&connection, &data));
        rig.sim.wait_for("some of the echo", |view| view.sessions[0].from_agent.bytes > 100_000);
        rig.sim.all_sessions().cut();
    });
    assert_echoes(&connection, b"still here");

    forward.process.signal(Signal::SIGINT);
    forward.process.wait().exits(0, &["Resumed"]);
    assert_reset(&connection);
    let [session] = &rig.sim.sessions()[..] else { panic!("{:#?}", rig.sim.sessions()) };
    assert!(session.resumes >= 1 && session.is_ended(), "{session:?}");
}
