//! On a hybrid node, where AWS charges for each session, only the user asks for a second one.

use std::io::{self, Write};

use harness::{Forward, Rig};
use ssm_sim::{Action, Target, servers};

/// Has a hybrid node called `office`, so that only the look-up shows what it is.
fn rig() -> Rig {
    let rig = Rig::start();
    rig.sim.add_target(Target::new("mi-0123456789abcdef0").tag("Name", "office"));
    rig
}

#[test]
fn a_saturated_session_brings_no_spare_and_the_advice_names_the_charge() {
    let rig = rig();
    let source = servers::serve(|mut stream| io::copy(&mut io::repeat(0), &mut stream).map(drop));
    let arguments = format!("forward --target office --local-port 0 --port {}", source.port());
    let forward = Forward::start(&mut rig.tunnel(&arguments));
    for mut download in [forward.connect(), forward.connect()] {
        download.write_all(b"GET").unwrap();
        std::thread::spawn(move || io::copy(&mut download, &mut io::sink()));
    }
    forward.process.wait_for_stderr("but AWS charges for each session");
    let so_far = rig.sim.sessions()[0].from_agent.messages;
    rig.sim.wait_for("more of the same", |view| view.sessions[0].from_agent.messages > so_far + 1500);
    assert_eq!(rig.sim.view().count(Action::StartSession), 1);
}

#[test]
fn a_number_that_the_user_chose_is_opened() {
    let rig = rig();
    let _forward =
        Forward::start(&mut rig.tunnel("forward --target office --local-port 0 --port 80 --sessions 3"));
    assert_eq!(rig.sim.sessions().len(), 3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_copy_takes_one_session_unless_it_is_told_otherwise() {
    use harness::Run;

    let content = vec![7; 5 << 20];
    for (flags, sessions) in [("", 1), ("--sessions 2", 2)] {
        for is_upload in [true, false] {
            let rig = rig();
            let source = rig.write("source", &content);
            let copy = rig.home().join("copy");
            let paths = match is_upload {
                true => format!("{} office:{}", source.display(), copy.display()),
                false => format!("office:{} {}", source.display(), copy.display()),
            };
            let stderr = rig.tunnel(&format!("cp {flags} {paths}")).run().succeeds().stderr;
            assert!(std::fs::read(&copy).unwrap() == content);
            assert_eq!(stderr.contains("AWS charges"), flags.is_empty(), "{stderr}");
            let view = rig.sim.view();
            assert_eq!(view.count(Action::StartSession), sessions, "{flags} {paths}");
        }
    }
}
