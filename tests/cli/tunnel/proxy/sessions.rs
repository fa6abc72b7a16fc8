//! That the limit on a proxy's sessions reaches AWS. How they are shared is tested in one process, on a paused clock.

use harness::targets::{named, rig_with};
use harness::{Forward, assert_echoes, socks};
use ssm_sim::{Action, Outcome};

use super::hosts;

#[test]
fn at_the_limit_one_session_ends_before_the_next_starts_and_both_share_one_look_up() {
    let (rig, echo) = rig_with([named("i-00000000000000001", "bastion")]);
    let proxy =
        Forward::start(&mut rig.tunnel("forward --target bastion -D 0 --max-sessions 1 --linger 50ms"));
    for host in ["one", "two"] {
        rig.sim.map_host(host, echo.addr());
        assert_echoes(&socks(proxy.port(), host, 80).unwrap(), b"hello");
    }
    assert_eq!(hosts(&rig), ["one", "two"]);
    let view = rig.sim.view();
    let mut changes = Vec::new();
    for call in &view.calls {
        match (call.action, &call.outcome) {
            // A session that the in-band flag has ended makes its `TerminateSession` fail.
            (Action::StartSession, Outcome::Ok) | (Action::TerminateSession, _) => changes.push(call.action),
            _ => {}
        }
    }
    assert_eq!(changes, [Action::StartSession, Action::TerminateSession, Action::StartSession]);
    assert_eq!(view.count(Action::DescribeInstanceInformation), 1);
}
