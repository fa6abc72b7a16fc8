//! Provisioners: `remote-exec` through a tunnel, and `local-exec` under a role.

use std::fs;

use harness::Rig;
use harness::daemons::Sshd;
use harness::programs::program;
use nix::unistd::{Uid, User};
use serde_json::json;
use ssm_sim::{Action, Outcome, TARGET, View};

use super::module::{Module, Tool};

super::on_both_tools!(remote_exec_reaches_sshd, local_exec_runs_the_aws_cli_as_the_role);

fn remote_exec_reaches_sshd(tool: Tool) {
    let (rig, sshd) = (Rig::start(), Sshd::start());
    rig.sim.map_target_port(22, sshd.addr());
    let (module, proof) = (Module::from_example(&rig, tool, "remote-exec"), rig.home().join("proof"));
    let variables = json!({
        "target": TARGET,
        "user": User::from_uid(Uid::effective()).unwrap().unwrap().name,
        "private_key": sshd.user_key(),
        "host_key": sshd.host_key(),
        "commands": [format!("echo $SSH_CONNECTION > '{}'", proof.display())],
    });
    module.write("terraform.tfvars.json", &variables.to_string());
    module.init();

    module.run("apply -auto-approve");
    let connection = fs::read_to_string(proof).unwrap();
    assert!(connection.ends_with(&format!(" {}\n", sshd.addr().port())), "{connection}");
    assert_eq!(rig.sim.wait_for("the session to end", View::all_ended).sessions.len(), 1);
}

fn local_exec_runs_the_aws_cli_as_the_role(tool: Tool) {
    let rig = Rig::start();
    let module = Module::from_example(&rig, tool, "local-exec");
    module.put_on_path(&program("aws"));
    let variables = json!({
        "role_arn": "arn:aws:iam::210987654321:role/network",
        "vpn_endpoint_id": "cvpn-endpoint-0123456789abcdef0",
        "cidr": "10.0.0.0/16",
    });
    module.write("terraform.tfvars.json", &variables.to_string());
    module.init();

    module.run("apply -auto-approve");
    let calls = rig.sim.calls();
    let [_assume_role, call] = &calls[..] else { panic!("{calls:#?}") };
    assert_eq!((call.action, &call.outcome), (Action::AuthorizeClientVpnIngress, &Outcome::Ok));
    assert_eq!(call.identity.as_deref(), Some("arn:aws:sts::210987654321:assumed-role/network/ssm-tunnel"));
    assert_eq!(call.parameters["ClientVpnEndpointId"], variables["vpn_endpoint_id"]);
    assert_eq!(call.parameters["TargetNetworkCidr"], variables["cidr"]);
}
