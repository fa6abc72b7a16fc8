//! On a hybrid node, where AWS charges for each session, only the user asks for a second one.
#![cfg(target_os = "linux")]

use harness::{Rig, Run};
use ssm_sim::{Action, Target};

#[test]
fn a_large_copy_takes_one_session_unless_it_is_told_otherwise() {
    // A copy of more than 2 MiB is worth a second session.
    let content = vec![7; (2 << 20) + 1];
    for (flags, sessions) in [("", 1), ("--sessions 2", 2)] {
        for is_upload in [true, false] {
            let rig = Rig::start();
            // It goes by a name, so that only the look-up shows what it is.
            rig.sim.add_target(Target::new("mi-0123456789abcdef0").tag("Name", "office"));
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
