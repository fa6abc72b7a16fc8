//! The kubernetes provider, through a tunnel to a real API server.

use std::fs;
use std::sync::Arc;

use harness::daemons::Kubernetes;
use harness::programs::program;
use harness::{Rig, Run};
use serde_json::json;
use ssm_sim::{TARGET, View};

use super::module::{Module, Tool};

/// Prints every member of a zip archive, which is what a saved plan is.
const UNZIP: &str = "import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as plan: sys.stdout.buffer.writelines(map(plan.read, plan.namelist()))";

super::on_both_tools!(
    an_ephemeral_token_manages_a_cluster,
    an_exec_block_manages_a_cluster,
    a_proxy_manages_a_cluster
);

fn an_ephemeral_token_manages_a_cluster(tool: Tool) {
    manage_a_cluster(tool, "eks");
}

fn an_exec_block_manages_a_cluster(tool: Tool) {
    manage_a_cluster(tool, "eks-exec");
}

fn a_proxy_manages_a_cluster(tool: Tool) {
    manage_a_cluster(tool, "proxy");
}

fn manage_a_cluster(tool: Tool, example: &str) {
    let rig = Arc::new(Rig::start());
    let cluster = Kubernetes::start(&rig);
    rig.sim.map_port(Kubernetes::HOST, 443, cluster.addr());
    let module = Module::from_example(&rig, tool, example);
    let variables = json!({
        "target": TARGET,
        "cluster_name": Kubernetes::NAME,
        "cluster_endpoint": format!("https://{}", Kubernetes::HOST),
        "cluster_certificate_authority": cluster.certificate_authority(),
    });
    module.write("terraform.tfvars.json", &variables.to_string());
    module.init();
    let log_level = || cluster.admin("get configmap app-settings -o jsonpath={.data.log_level}");

    module.run("plan -out=saved");
    module.run("apply saved");
    assert_eq!(log_level().succeeds().text(), "info");

    let plan = rig.command(program("python3")).args(["-c", UNZIP]).arg(module.path.join("saved")).run();
    let state = fs::read_to_string(module.path.join("terraform.tfstate")).unwrap();
    for stored in [plan.succeeds().text(), state] {
        assert!(stored.contains("app-settings") && !stored.contains("k8s-aws-v1"), "{stored}");
    }

    module.command("plan -var cluster_name=staging").run().exits(1, &["Unauthorized"]);

    module.run("destroy -auto-approve");
    log_level().exits(1, &["NotFound"]);
    rig.sim.wait_for("every session to end", View::all_ended);
}
