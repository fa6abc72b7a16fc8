//! The attributes that choose a forward's way: its transport, its target and its sessions.

use std::sync::{Arc, Barrier};
use std::{fs, io};

use harness::connector::Connector;
use harness::programs::program;
use harness::{Rig, Run};
use ssm_sim::{Action, Endpoint, TARGET, Target, servers};

use super::module::{Module, Tool};

const MODULE: &str = r#"
terraform {
  required_providers {
    ssmtunnel = { source = "ssm-tunnel.local/local/ssmtunnel" }
  }
}
ephemeral "ssmtunnel_forward" "echo" {
  remote_port = 22
  ATTRIBUTES
}
resource "terraform_data" "consumer" {
  provisioner "local-exec" {
    interpreter = ["/bin/bash", "-ec"]
    command     = "exec 3<>/dev/tcp/127.0.0.1/$PORT; echo hello >&3; read -r line <&3; echo -n $line >reply"
    environment = { PORT = ephemeral.ssmtunnel_forward.echo.local_port }
  }
}"#;

super::on_both_tools!(
    an_instance_with_no_agent_is_reached,
    a_policy_on_the_tunnels_duration_is_met,
    a_connector_carries_a_forward_and_a_proxy,
    any_target_keeps_its_sessions_on_one_of_two_matches
);

fn module_with<'a>(rig: &'a Rig, tool: Tool, attributes: &[&str]) -> Module<'a> {
    let module = Module::new(rig, tool);
    module.write("main.tf", &MODULE.replace("ATTRIBUTES", &attributes.join("\n")));
    module.init();
    module
}

#[track_caller]
fn assert_carries(rig: &Rig, module: &Module) {
    let echo = servers::echo();
    rig.sim.map_target_port(22, echo.addr());
    module.run("apply -auto-approve");
    assert_eq!(fs::read_to_string(module.path.join("reply")).unwrap(), "hello");
    module.assert_nothing_is_left();
}

fn an_instance_with_no_agent_is_reached(tool: Tool) {
    let rig = crate::instance_connect::rig();
    let module = module_with(&rig, tool, &[&format!("target = {TARGET:?}"), r#"via = "instance-connect""#]);
    assert_carries(&rig, &module);
    assert_eq!(rig.sim.view().count(Action::OpenTunnel), 1);
}

fn a_policy_on_the_tunnels_duration_is_met(tool: Tool) {
    let rig = crate::instance_connect::rig();
    rig.sim.add_endpoint(Endpoint { longest_permitted: Some(600), ..Endpoint::new("eice-1") });
    let module = module_with(&rig, tool, &[&format!("target = {TARGET:?}"), "max_tunnel_duration = 600"]);
    assert_carries(&rig, &module);
    assert_eq!(rig.sim.view().last(Action::OpenTunnel).parameters["maxTunnelDuration"], "600");
}

fn a_connector_carries_a_forward_and_a_proxy(tool: Tool) {
    let echo = servers::echo();
    let mut connector = Connector::start("localhost");
    let way = format!(
        "target = {TARGET:?}\nvia = \"connector\"\nconnector_port = {}\nsessions = 2",
        connector.port
    );
    let forward = MODULE.replace("remote_port = 22", &format!("remote_port = {}", echo.port()));
    let proxy =
        MODULE.replace("remote_port = 22", "").replace("ssmtunnel_forward", "ssmtunnel_proxy").replace(
            "exec 3<>/dev/tcp/127.0.0.1/$PORT; echo hello >&3; read -r line <&3;",
            &format!(
                "line=$(echo hello | {} -N -x 127.0.0.1:$PORT localhost {});",
                program("nc").display(),
                echo.port()
            ),
        );
    for text in [forward, proxy] {
        let rig = Rig::start();
        let module = Module::new(&rig, tool);
        module.write("main.tf", &text.replace("ATTRIBUTES", &way));
        module.init();
        module.run("apply -auto-approve");
        assert_eq!(fs::read_to_string(module.path.join("reply")).unwrap(), "hello");
        module.assert_nothing_is_left();
        assert_eq!(connector.next_entry()["event"], "opened");
        assert_eq!(connector.next_entry()["sent"], 6);
    }
}

fn any_target_keeps_its_sessions_on_one_of_two_matches(tool: Tool) {
    let rig = Rig::start();
    for id in ["i-0a", "i-0b"] {
        rig.sim.add_target(Target::new(id).tag("Name", "bastion"));
    }
    let module = module_with(&rig, tool, &[r#"target = "bastion""#, "sessions = 3", "any_target = var.any"]);
    module.write("variables.tf", r#"variable "any" { default = true }"#);
    let mut ambiguous = module.command("apply -auto-approve -var any=false");
    ambiguous.env("TF_LOG_PROVIDER", "warn").run().exits(1, &["bastion matches 2 targets"]);

    // The quota spaces the sessions out, so the consumer gets its reply only once all have started.
    let all_started = Arc::new(Barrier::new(2));
    let gate = all_started.clone();
    let echo = servers::serve(move |stream| {
        gate.wait();
        io::copy(&mut &stream, &mut &stream).map(drop)
    });
    rig.sim.map_target_port(22, echo.addr());
    let mut apply = module.command("apply -auto-approve").start();
    rig.sim.wait_for("three sessions", |view| view.sessions.len() == 3);
    all_started.wait();
    apply.wait().succeeds();
    assert_eq!(fs::read_to_string(module.path.join("reply")).unwrap(), "hello");
    module.assert_nothing_is_left();
    let sessions = rig.sim.sessions();
    assert_eq!(sessions.len(), 3);
    assert!(sessions.iter().all(|session| session.target == sessions[0].target));
}
