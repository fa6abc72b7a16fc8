//! The PostgreSQL provider behind a port that logs it in.

use std::fs;

use harness::daemons::Postgres;
use harness::rds::{HOST, account, iam};
use harness::{Rig, Run};
use ssm_sim::TARGET;

use super::module::{Module, Tool};

super::on_both_tools!(
    the_example_logs_in_and_stores_no_password,
    a_password_from_a_module_lasts_from_the_plan_to_the_apply,
    the_provider_needs_no_setting_under_exec,
);

const ROLE: &str = r#"resource "postgresql_role" "app" { name = "app" }"#;
const PROVIDERS: &str = r#"
terraform {
  required_providers {
    ssmtunnel  = { source = "ssm-tunnel.local/local/ssmtunnel" }
    postgresql = { source = "cyrilgdn/postgresql" }
  }
}
"#;

fn serve(rig: &std::sync::Arc<Rig>) -> Postgres {
    let (server, certificate) = Postgres::like_rds(HOST, iam(rig, 5432));
    rig.sim.map_host(HOST, server.addr());
    rig.sim.publish_rds_bundle(&certificate);
    query(rig, &server, "create user deploy createdb createrole");
    server
}

fn query(rig: &Rig, server: &Postgres, sql: &str) -> String {
    server.client(rig, "psql", server.addr().port()).args(["-Atc", sql]).run().succeeds().text()
}

#[track_caller]
fn assert_has_role(rig: &Rig, server: &Postgres) {
    assert_eq!(query(rig, server, "select count(*) from pg_roles where rolname = 'app'"), "1\n");
}

fn the_example_logs_in_and_stores_no_password(tool: Tool) {
    let rig = account("postgres", 5432);
    let server = serve(&rig);
    let module = Module::from_example(&rig, tool, "rds-login");
    let variables = serde_json::json!({ "target": TARGET, "database_host": HOST, "database_user": "deploy" });
    module.write("terraform.tfvars.json", &variables.to_string());
    module.write(
        "keep.tf",
        r#"resource "terraform_data" "keep" {
             provisioner "local-exec" {
               command     = "printf %s \"$URL\" > url"
               environment = { URL = ephemeral.ssmtunnel_forward.database.url }
             }
           }"#,
    );
    module.init();
    let output = module.run("apply -auto-approve");
    assert_has_role(&rig, &server);
    module.command("plan -var database_user=absent").run().exits(1, &["ssm-tunnel: can't log in to"]);

    let read = |name| fs::read_to_string(module.path.join(name)).unwrap();
    let url = read("url");
    let (password, _) = url.strip_prefix("postgresql://deploy:").unwrap().split_once("@127.0.0.1:").unwrap();
    for text in [output.text(), output.stderr, read("terraform.tfstate")] {
        assert!(!text.contains("X-Amz-") && !text.contains(password), "{text}");
    }
    module.assert_nothing_is_left();
}

fn a_password_from_a_module_lasts_from_the_plan_to_the_apply(tool: Tool) {
    let rig = account("postgres", 5432);
    let server = serve(&rig);
    let module = Module::new(&rig, tool);
    let tunnel = format!(
        r#"{PROVIDERS}
        ephemeral "ssmtunnel_forward" "db" {{
          target      = "{TARGET}"
          remote_host = "{HOST}"
          remote_port = 5432
          rds_user    = "deploy"
          rds_login   = true
        }}
        output "db" {{
          value     = ephemeral.ssmtunnel_forward.db
          ephemeral = true
          sensitive = true
        }}"#
    );
    module.write("tunnel/main.tf", &tunnel);
    let main = r#"
        module "tunnel" { source = "./tunnel" }
        provider "postgresql" {
          host      = module.tunnel.db.local_host
          port      = module.tunnel.db.local_port
          username  = "deploy"
          password  = module.tunnel.db.password
          superuser = false
        }
    "#;
    module.write("main.tf", &[PROVIDERS, main, ROLE].concat());
    module.init();
    module.run("apply -auto-approve");
    assert_has_role(&rig, &server);
}

fn the_provider_needs_no_setting_under_exec(tool: Tool) {
    let rig = account("postgres", 5432);
    let server = serve(&rig);
    let module = Module::new(&rig, tool);
    module.write("main.tf", &[PROVIDERS, "provider \"postgresql\" { superuser = false }\n", ROLE].concat());
    module.init();

    let apply = module.command("apply -auto-approve");
    let mut exec = rig.tunnel(&format!("exec --target {TARGET} --rds orders --rds-user deploy --"));
    exec.arg(apply.get_program()).args(apply.get_args()).current_dir(&module.path);
    exec.envs(apply.get_envs().filter_map(|(name, value)| Some((name, value?))));
    exec.env("PGHOSTADDR", "127.0.0.2").run().succeeds();
    assert_has_role(&rig, &server);
}
