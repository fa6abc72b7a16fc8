//! `ephemeral "ssmtunnel_rds_token"`

use std::fs;

use harness::{Rig, Run};

use super::module::{Module, Tool};

const MAIN: &str = r#"
terraform {
  required_providers {
    ssmtunnel = { source = "ssm-tunnel.local/local/ssmtunnel" }
  }
}

variable "user" { default = "jo+db@example.com" }

ephemeral "ssmtunnel_rds_token" "db" {
  hostname = "db.abc.us-east-1.rds.amazonaws.com"
  port     = 5432
  username = var.user
}

resource "terraform_data" "login" {
  provisioner "local-exec" {
    command     = "printf %s \"$TOKEN\" > token"
    environment = { TOKEN = ephemeral.ssmtunnel_rds_token.db.token }
  }
}
"#;

super::on_both_tools!(the_token_is_valid_and_is_neither_shown_nor_stored);

fn the_token_is_valid_and_is_neither_shown_nor_stored(tool: Tool) {
    let rig = Rig::start();
    let module = Module::new(&rig, tool);
    module.write("main.tf", MAIN);
    module.init();
    module.command("plan -var user=").run().exits(1, &["username: it is required"]);

    let output = module.run("apply -auto-approve");
    let read = |name| fs::read_to_string(module.path.join(name)).unwrap();
    let address = "db.abc.us-east-1.rds.amazonaws.com:5432";
    rig.sim.verify_rds_token(&read("token"), address, "jo+db@example.com").unwrap();
    for text in [output.text(), output.stderr, read("terraform.tfstate")] {
        assert!(!text.contains("X-Amz-"), "{text}");
    }
}
