//! The binary as other programs run it: for kubectl, as the AWS CLI's plugin, and as Terraform's provider.

use std::process::Stdio;

use harness::aws_cli::start_session;
use harness::provider::client::Client;
use harness::provider::phase::run_a_phase;
use harness::{Rig, Run, Signal, assert_echoes, connect, random_bytes};
use serde_json::json;
use ssm_sim::{TARGET, servers};

use super::Wine;

#[test]
fn an_eks_token_is_signed_by_a_role_that_is_then_cached() {
    let (wine, role) = (Wine::start(), "arn:aws:iam::123456789012:role/admin");
    for _ in 0..2 {
        let credential = wine.tunnel(&format!("eks get-token --cluster-name prod --role-arn {role}")).run();
        let token = credential.succeeds().json()["status"]["token"].as_str().unwrap().to_owned();
        assert_eq!(wine.rig.sim.verify_eks_token(&token, "prod").unwrap().role_arn.as_deref(), Some(role));
    }
    assert_eq!(wine.rig.sim.calls().len(), 1);
}

#[test]
fn the_installed_plugin_serves_a_port_across_the_hourly_close() {
    let (wine, echo) = (Wine::on(Rig::start()), servers::echo());
    wine.rig.sim.map_target_port(22, echo.addr());
    wine.tunnel("plugin install --dir bin").run().succeeds();
    let plugin = || wine.command(wine.rig.home().join("bin/session-manager-plugin.exe"));
    assert_eq!(plugin().arg("--version").run().succeeds().text(), "1.2.764.0\n");

    let parameters = json!({ "portNumber": ["22"] });
    let request = json!({ "Target": TARGET, "DocumentName": "AWS-StartPortForwardingSession", "Parameters": parameters });
    let response = start_session(&wine.rig, request.to_string()).to_string();
    let arguments =
        [&response, "us-east-1", "StartSession", "", &request.to_string(), &wine.rig.sim.endpoint()];
    let mut process = plugin().args(arguments).start();
    let [_, _, opened] = [(); 3].map(|()| process.stdout_line());
    let connection =
        connect(opened.strip_prefix("Port ").unwrap().split(' ').next().unwrap().parse().unwrap());
    assert_echoes(&connection, &random_bytes(1, 100_000));
    wine.rig.sim.all_sessions().hourly_close();
    assert_echoes(&connection, b"again");

    process.signal(Signal::SIGINT);
    assert!(process.wait().succeeds().text().contains("Exiting session"));
    assert!(wine.rig.sim.view().all_ended());
}

#[test]
fn the_provider_listens_on_tcp_and_opens_a_forward() {
    let wine = Wine::start();
    let client = Client::of(wine.tunnel("").stderr(Stdio::piped()));
    assert_eq!(client.network, "tcp");
    run_a_phase(&wine.rig, client).exits(0, &["[INFO] Resumed session"]);
}
