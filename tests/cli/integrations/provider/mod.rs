//! The binary as a Terraform provider, with the test in Terraform's place.

mod diagnostics;
mod identity;

use std::io::{Read, Write};
use std::net::Shutdown;
use std::process::Stdio;
use std::time::Duration;

use harness::provider::client::Client;
use harness::provider::phase::{FORWARD, config, run_a_phase};
use harness::provider::wire::{ConfigRequest, Response};
use harness::{FullPipe, Rig, assert_reset, connect};
use rmpv::Value;
use ssm_sim::{Action, Fault, TARGET, Target, Task, servers};

#[test]
fn a_forward_opens_carries_bytes_and_closes() {
    let rig = Rig::start();
    let finished =
        run_a_phase(&rig, Client::start(&rig, Stdio::piped())).exits(0, &["[INFO] Resumed session"]);
    assert_eq!(finished.text(), "");
}

#[test]
fn a_stuck_stderr_does_not_stop_the_provider() {
    let (rig, stuck) = (Rig::start(), FullPipe::open());
    run_a_phase(&rig, Client::start(&rig, stuck.writer()));
}

#[test]
fn a_forward_takes_a_reason_and_the_times_of_the_command_line() {
    let rig = Rig::start();
    // The default of `linger` would cut this off.
    let slow = servers::serve(|mut stream| {
        stream.read_exact(&mut [0])?;
        std::thread::sleep(Duration::from_secs(3));
        stream.write_all(b"reply")
    });
    rig.sim.map_target_port(80, slow.addr());
    let client = Client::start(&rig, Stdio::piped());
    let schema = client.schema();
    let request = ConfigRequest { name: "1.10.0".into(), config: config(&schema.provider.block, &[]) };
    let _: Response = client.call("tfplugin6.Provider/ConfigureProvider", request);
    let open = |more: &[(&str, Value)]| -> Response {
        let set = [&[("target", TARGET.into()), ("remote_port", 80.into())], more].concat();
        let config = config(&schema.ephemeral_resources[FORWARD].block, &set);
        client
            .call("tfplugin6.Provider/OpenEphemeralResource", ConfigRequest { name: FORWARD.into(), config })
    };
    assert!(format!("{:?}", open(&[("linger", "soon".into())]).diagnostics).contains("linger: "));

    let times = [("wait", "0".into()), ("linger", "1m".into()), ("keepalive", false.into())];
    let opened = open(&[&times[..], &[("reason", "a migration".into())]].concat());
    let result = rmpv::decode::read_value(&mut &opened.result.msgpack[..]).unwrap();
    let port = result["local_port"].as_u64().unwrap() as u16;
    rig.sim.remove_target(TARGET);
    assert_reset(&connect(port));

    rig.sim.add_target(Target::new(TARGET));
    let mut connection = connect(port);
    connection.write_all(b"?").and_then(|()| connection.shutdown(Shutdown::Write)).unwrap();
    assert_eq!(std::io::read_to_string(connection).unwrap(), "reply");
    assert_eq!(rig.sim.sessions()[0].reason.as_deref(), Some("a migration"));
}

#[test]
fn a_forward_opens_with_a_warning_only_if_its_target_is_known_to_match_nothing() {
    let (rig, task) = (Rig::start(), Task::new("prod", "api", "1"));
    rig.sim.add_target(Target::new("i-1").tag("Name", "booting").offline());
    rig.sim.add_target(Target::new("i-2").tag("Name", "bare").without_agent());
    rig.sim.add_task(task.clone());
    let client = Client::start(&rig, Stdio::piped());
    let schema = client.schema();
    let request = ConfigRequest { name: "1.10.0".into(), config: config(&schema.provider.block, &[]) };
    let _: Response = client.call("tfplugin6.Provider/ConfigureProvider", request);
    let warns = |target: &str, via: &str| {
        let set = [("target", target.into()), ("remote_port", 80.into()), ("via", via.into())];
        let config = config(&schema.ephemeral_resources[FORWARD].block, &set);
        let request = ConfigRequest { name: FORWARD.into(), config };
        let opened: Response = client.call("tfplugin6.Provider/OpenEphemeralResource", request);
        assert!(!opened.result.msgpack.is_empty(), "{opened:?}");
        format!("{:?}", opened.diagnostics).contains(&format!("The target {target} matches nothing yet"))
    };
    for target in ["bastoin", "i-3", "bare", "ecs:prod/web", "ecs:prod_2_2-1"] {
        assert!(warns(target, "ssm"), "{target}");
    }
    for target in [TARGET, "booting", "ecs:prod/api", &task.target("app")] {
        assert!(!warns(target, "ssm"), "{target}");
    }
    assert!(warns("bastoin", "instance-connect") && !warns("bare", "instance-connect"));
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Deny);
    assert!(!warns("i-3", "ssm"));
    assert!(rig.sim.sessions().is_empty());
}
