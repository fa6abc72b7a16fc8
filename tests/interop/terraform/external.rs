//! `terraform external`, behind the real `external` data source.

use harness::{Rig, Run};
use ssm_sim::{Action, Fault, TARGET};

use super::database::Example;
use super::module::{Module, Tool};

super::on_both_tools!(
    plan_apply_and_destroy,
    the_tunnel_lasts_through_ctrl_c_until_terraform_exits,
    sigkill_leaves_nothing,
    a_refusal_is_shown_by_terraform,
    a_cluster_name_gives_a_token,
    equal_queries_share_a_tunnel,
);

fn plan_apply_and_destroy(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "external");
    example.module.run("apply -auto-approve");
    example.assert_created();
    example.module.assert_nothing_is_left();

    example.module.run("plan -detailed-exitcode");
    example.module.run("destroy -auto-approve");
    example.assert_absent();
    example.module.assert_nothing_is_left();
}

fn the_tunnel_lasts_through_ctrl_c_until_terraform_exits(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "external");
    example.interrupt_an_apply();
    example.module.assert_nothing_is_left();
    assert_eq!(example.module.run("state list").text(), "data.external.tunnel\npostgresql_role.app\n");
}

fn sigkill_leaves_nothing(tool: Tool) {
    let rig = Rig::start();
    let example = Example::new(&rig, tool, "external");
    example.assert_sigkill_leaves_nothing();
}

fn a_refusal_is_shown_by_terraform(tool: Tool) {
    let rig = Rig::start();
    rig.sim.fault(Action::StartSession, Fault::Deny);
    let example = Example::new(&rig, tool, "external");
    example.module.command("plan").run().exits(1, &["ssm:StartSession"]);
    example.module.assert_nothing_is_left();
}

const TOKEN: &str = r#"
data "external" "token" {
  program = ["ssm-tunnel", "terraform", "external"]
  query   = { cluster_name = "prod", role_arn = "arn:aws:iam::123456789012:role/deploy" }
}

output "token" {
  value = data.external.token.result.token
}
"#;

fn a_cluster_name_gives_a_token(tool: Tool) {
    let rig = Rig::start();
    let module = Module::new(&rig, tool);
    module.write("main.tf", TOKEN);
    module.init();
    module.run("apply -auto-approve");

    let identity = rig.sim.verify_eks_token(&module.run("output -raw token").text(), "prod").unwrap();
    assert_eq!(identity.role_arn.unwrap(), "arn:aws:iam::123456789012:role/deploy");
    assert!(rig.sim.sessions().is_empty());
    module.assert_nothing_is_left();
}

const FOUR_QUERIES: &str = r#"
data "external" "tunnel" {
  count   = 4
  program = ["ssm-tunnel", "terraform", "external"]
  query   = { target = "TARGET", remote_port = 80, region = count.index < 3 ? "us-east-1" : "eu-west-1" }
}

output "ports" {
  value = length(distinct(data.external.tunnel[*].result.local_port))
}
"#;

fn equal_queries_share_a_tunnel(tool: Tool) {
    let rig = Rig::start();
    let module = Module::new(&rig, tool);
    module.write("main.tf", &FOUR_QUERIES.replace("TARGET", TARGET));
    module.init();
    module.run("apply -auto-approve");

    assert_eq!((module.run("output -raw ports").text().as_str(), rig.sim.sessions().len()), ("2", 2));
    module.assert_nothing_is_left();
    assert!(rig.status().is_empty());
}
