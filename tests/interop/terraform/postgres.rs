//! The PostgreSQL provider through `ssmtunnel_forward`, with no keep-alive and no `depends_on`.

use std::fs;

use harness::daemons::Postgres;
use harness::programs::program;
use harness::{Rig, Run};
use ssm_sim::{Action, Key};

use super::database::Example;
use super::module::Tool;

super::on_both_tools!(
    plan_apply_and_destroy,
    saved_plans_create_and_destroy,
    import_and_removal_of_the_last_resource,
    no_secret_is_in_the_state_or_a_plan,
);

/// The second has its tunnel in a module, whose port OpenTofu hands from the plan to the apply.
const EXAMPLES: [&str; 2] = ["postgres", "module"];

fn plan_apply_and_destroy(tool: Tool) {
    for name in EXAMPLES {
        let rig = Rig::start();
        let example = Example::new(&rig, tool, name);
        example.module.run("apply -auto-approve");
        example.assert_created();
        assert_eq!(rig.sim.sessions().len(), 1, "all of an apply's connections share a session");

        example.module.run("plan -detailed-exitcode");
        example.query("alter role app nologin;");
        example.module.command("plan -detailed-exitcode").run().exits(2, &[]);

        example.module.run("destroy -auto-approve");
        example.assert_absent();
        example.module.assert_nothing_is_left();
    }
}

fn saved_plans_create_and_destroy(tool: Tool) {
    for name in EXAMPLES {
        let rig = Rig::start();
        let example = Example::new(&rig, tool, name);
        example.module.run("plan -out=create.plan");
        example.module.assert_nothing_is_left();
        example.module.run("apply create.plan");
        example.assert_created();

        example.module.run("plan -destroy -out=destroy.plan");
        example.module.run("apply destroy.plan");
        example.assert_absent();
        example.module.assert_nothing_is_left();
    }
}

fn import_and_removal_of_the_last_resource(tool: Tool) {
    for name in EXAMPLES {
        let rig = Rig::start();
        let example = Example::new(&rig, tool, name);
        example.query("create role app login; create database app owner app;");
        example.module.run("import postgresql_role.app app");
        example.module.write("import.tf", "import {\n  to = postgresql_database.app\n  id = \"app\"\n}\n");
        let report = example.module.run("apply -auto-approve").text();
        assert!(report.contains("1 imported, 0 added"), "{report}");

        for file in ["import.tf", "database.tf"] {
            fs::remove_file(example.module.path.join(file)).unwrap();
        }
        example.module.run("apply -auto-approve");
        example.assert_absent();
        example.module.assert_nothing_is_left();
    }
}

const KEYS_IN_THE_PROVIDER_BLOCK: &str = r#"
provider "ssmtunnel" {
  access_key = var.keys.id
  secret_key = var.keys.secret
  token      = var.keys.token
}
"#;

const KEYS_AND_A_TOKEN: &str = r#"
variable "keys" {
  type      = map(string)
  ephemeral = true
}

ephemeral "ssmtunnel_eks_token" "cluster" {
  cluster_name = "prod"
}
"#;

fn no_secret_is_in_the_state_or_a_plan(tool: Tool) {
    const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";
    let (id, secret, token) = ("AKIDPIPELINEEXAMPLE", "the-pipeline's-secret", "the-pipeline's-token");
    let rig = Rig::start();
    rig.sim.add_key(Key::user("pipeline", id, secret).temporary(token, harness::PATIENCE * 30));
    let example = Example::new(&rig, tool, "postgres");
    let module = &example.module;
    module.write("keys_override.tf", KEYS_IN_THE_PROVIDER_BLOCK);
    module.write("keys.tf", KEYS_AND_A_TOKEN);
    let variables =
        serde_json::json!({ "role_arn": ROLE, "keys": { "id": id, "secret": secret, "token": token } });
    module.write("keys.auto.tfvars.json", &variables.to_string());
    module.run("plan -out=create.plan");
    module.run("apply create.plan");
    // Unlike the first, this plan holds a state with resources in it.
    module.run("plan -destroy -out=destroy.plan");

    let calls = rig.sim.calls();
    let first = |action| calls.iter().find(|call| call.action == action).unwrap();
    assert_eq!(first(Action::AssumeRole).access_key, id);
    assert!(first(Action::StartSession).identity.as_ref().unwrap().contains("assumed-role/deploy"));

    let role_keys = calls.iter().map(|call| call.access_key.as_str()).filter(|key| !key.is_empty());
    let secrets: Vec<_> = role_keys.chain([secret, token, "k8s-aws-v1.", Postgres::PASSWORD]).collect();
    let unzip =
        |plan| rig.command(program("unzip")).arg("-p").arg(module.path.join(plan)).run().succeeds().text();
    let state = fs::read_to_string(module.path.join("terraform.tfstate")).unwrap();
    for (name, content) in
        [("the state", state), ("a plan", unzip("create.plan")), ("a destroy plan", unzip("destroy.plan"))]
    {
        assert!(content.contains("postgresql_role"), "{name} was not read");
        for secret in &secrets {
            assert!(!content.contains(secret), "{secret} is in {name}");
        }
    }
}
