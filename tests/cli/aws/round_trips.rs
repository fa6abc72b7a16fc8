//! Connections to AWS that are reused, or opened ahead of need.

use harness::targets::{named, rig_with};
use harness::{Forward, Rig, Run, assert_echoes, eventually, relay};
use ssm_sim::servers::{self};
use ssm_sim::{Action, Fault, TARGET};

#[test]
fn a_look_up_and_a_start_share_a_connection_and_the_gateways_is_opened_meanwhile() {
    let (rig, _echo) = rig_with([named(TARGET, "bastion")]);
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Hold);
    let mut process = rig.tunnel("forward --target bastion --port 22 --json").start();
    eventually("both connections", || (rig.sim.connections() == 2).then_some(()));
    rig.sim.clear_fault(Action::DescribeInstanceInformation);
    process.stdout_line();
    assert_eq!((rig.sim.connections(), rig.sim.calls().len()), (2, 3));
}

#[test]
fn a_resume_opens_the_gateways_connection_while_it_asks_for_its_ticket() {
    let (rig, _echo) = rig_with([named(TARGET, "bastion")]);
    let forward = rig.forward("--port 22");
    let (connection, before) = (forward.connect(), rig.sim.connections());
    rig.sim.fault(Action::ResumeSession, Fault::Hold);
    rig.sim.all_sessions().cut();
    eventually("both connections", || (rig.sim.connections() >= before + 2).then_some(()));
    assert_eq!(rig.sim.view().count(Action::OpenDataChannel), 1);
    rig.sim.clear_fault(Action::ResumeSession);
    assert_echoes(&connection, b"resumed");
}

#[test]
fn a_wrong_guess_at_the_gateway_is_sent_nothing_and_is_not_waited_for() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let (api, heard) = relay(rig.sim.addr(), None);
    let mut command = rig.tunnel(&format!("forward --target {TARGET} --port {} --local-port 0", echo.port()));
    let mut forward = Forward::start(command.env("AWS_ENDPOINT_URL", format!("http://{}", api.addr())));
    assert_echoes(&forward.connect(), b"hello");
    forward.process.stop().succeeds();
    let heard = eventually("the ends", || {
        Some(heard.lock().unwrap().clone()).filter(|it| it.len() == api.connections())
    });
    assert!(heard.contains(&String::new()), "there was no guess: {heard:?}");
    assert!(
        heard.iter().all(|text| !text.contains("data-channel") && !text.contains("TokenValue")),
        "{heard:?}"
    );
}

#[test]
fn a_call_is_repeated_if_its_kept_connection_closes_under_it() {
    let rig = Rig::start();
    ["i-01", "i-02"].into_iter().for_each(|id| rig.sim.add_target(named(id, id)));
    rig.sim.set(|settings| settings.ssm_page_size = 2);
    let (api, heard) = relay(rig.sim.addr(), Some("NextToken"));
    let mut command = rig.tunnel("targets --json");
    let listed = command.env("AWS_ENDPOINT_URL_SSM", format!("http://{}", api.addr())).run().succeeds();
    assert_eq!(listed.text().lines().count(), 3);
    assert_eq!(heard.lock().unwrap()[0].matches("POST / ").count(), 2, "the first connection was not reused");
}
