//! The provider's forward, through an Instance Connect endpoint.

use std::fs;

use ssm_sim::{Action, servers};

use super::module::{Module, Tool};

const MODULE: &str = r#"
terraform {
  required_providers {
    ssmtunnel = { source = "ssm-tunnel.local/local/ssmtunnel" }
  }
}
ephemeral "ssmtunnel_forward" "echo" {
  target      = "i-0123456789abcdef0"
  remote_port = 22
  via         = "instance-connect"
}
resource "terraform_data" "consumer" {
  provisioner "local-exec" {
    interpreter = ["/bin/bash", "-ec"]
    command     = "exec 3<>/dev/tcp/127.0.0.1/$PORT; echo hello >&3; read -r line <&3; echo -n $line >reply"
    environment = { PORT = ephemeral.ssmtunnel_forward.echo.local_port }
  }
}"#;

super::on_both_tools!(an_instance_with_no_agent_is_reached);

fn an_instance_with_no_agent_is_reached(tool: Tool) {
    let (rig, echo) = (crate::instance_connect::rig(), servers::echo());
    rig.sim.map_target_port(22, echo.addr());
    let module = Module::new(&rig, tool);
    module.write("main.tf", MODULE);
    module.init();
    module.run("apply -auto-approve");
    assert_eq!(fs::read_to_string(rig.home().join("module/reply")).unwrap(), "hello");
    assert_eq!(rig.sim.view().count(Action::OpenTunnel), 1);
    module.assert_nothing_is_left();
}
