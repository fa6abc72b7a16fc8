//! A command runs at most once, whatever happens to the calls that start it.

use harness::shell::shell;
use harness::{Rig, Run, relay};
use ssm_sim::{Action, Fault, TARGET, Target};

const OWN_DOCUMENT: &str = "--document AWS-StartInteractiveCommand";

#[test]
#[cfg(target_os = "linux")]
fn a_start_is_repeated_only_if_the_command_waits_for_us() {
    for (flag, code, sessions) in [("", 0, 2), ("-i", 0, 2), ("-t", 0, 2), (OWN_DOCUMENT, 255, 1)] {
        let rig = Rig::start();
        rig.sim.fault(Action::OpenDataChannel, Fault::Flaky(1));
        let runs = rig.home().join("runs");
        shell(&rig, &format!(r#"{flag} -- sh -c 'echo ran >>"$0"'"#)).arg(&runs).run().exits(code, &[]);
        assert_eq!(rig.sim.sessions().len(), sessions);
        let read = || std::fs::read_to_string(&runs).ok().filter(|text| !text.is_empty());
        assert_eq!(harness::eventually("the command to run", read), "ran\n", "with {flag:?}");
    }
}

#[test]
fn a_call_that_may_have_acted_is_not_repeated_but_a_throttled_one_is() {
    let rig = Rig::start();
    let command = format!("{OWN_DOCUMENT} -- true");
    rig.sim.fault(Action::StartSession, Fault::Flaky(1));
    shell(&rig, &command).run().exits(255, &["may have run"]);
    assert_eq!(rig.sim.view().count(Action::StartSession), 1);
    rig.sim.fault(Action::StartSession, Fault::Throttle(1));
    shell(&rig, &command).run().succeeds();
}

#[test]
fn a_call_whose_connection_closes_unanswered_is_not_replayed() {
    let rig = Rig::start();
    rig.sim.add_target(Target::new(TARGET).tag("Name", "web"));
    let (api, _) = relay(rig.sim.addr(), Some("AmazonSSM.StartSession"));
    let arguments = format!("shell web --endpoint-url http://{} {OWN_DOCUMENT} -- true", api.addr());
    rig.tunnel(&arguments).run().exits(255, &["may have run"]);
    assert!(rig.sim.sessions().is_empty());
}
