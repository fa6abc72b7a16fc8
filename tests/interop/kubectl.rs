//! kubectl and a real API server, with `eks get-token` as the credential plugin.

use std::sync::Arc;

use harness::{Rig, binary};
use serde_json::json;

use crate::servers::Kubernetes;

const ROLE: &str = "arn:aws:iam::123456789012:role/admin";

#[test]
fn kubectl_logs_in_with_our_token_in_both_api_versions_but_only_to_the_named_cluster() {
    let cluster = Kubernetes::start(&Arc::new(Rig::start()));
    let whoami = |api_version: &str, name: &str| {
        let arguments =
            format!("--region us-east-1 eks get-token --cluster-name {name} --output json --role {ROLE}");
        let exec = json!({
            "apiVersion": format!("client.authentication.k8s.io/{api_version}"),
            "command": binary(),
            "args": arguments.split(' ').collect::<Vec<_>>(),
            "interactiveMode": "Never",
        });
        cluster.kubectl(json!({ "exec": exec }), "auth whoami -o jsonpath={.status.userInfo.username}")
    };
    for api_version in ["v1beta1", "v1"] {
        let caller = whoami(api_version, Kubernetes::NAME).succeeds().text();
        assert_eq!(caller, "arn:aws:sts::123456789012:assumed-role/admin/EKSGetTokenAuth");
    }
    whoami("v1", "staging").exits(1, &["You must be logged in"]);
}
