//! kubectl and a real API server, with `eks get-token` as the credential plugin.

use std::sync::Arc;

use harness::daemons::Kubernetes;
use harness::programs::{program, search_path};
use harness::{Rig, Run, binary, free_port};
use serde_json::json;
use ssm_sim::{Cluster, SECRET_KEY, TARGET};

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

#[test]
fn several_kubectl_at_once_reach_a_private_cluster_with_only_the_written_kubeconfig() {
    let rig = Arc::new(Rig::start());
    let cluster = Kubernetes::start(&rig);
    cluster.add_to_eks();
    let update = format!("eks update-kubeconfig --name prod --target {TARGET} --role-arn {ROLE}");
    rig.tunnel(&format!("{update} --local-port {}", free_port())).run().succeeds();
    let config = std::fs::read_to_string(rig.home().join(".kube/config")).unwrap();
    rig.write(".kube/config", config.replace("- get-token\n", "- get-token\n      - -vv\n"));

    let kubectl =
        |_| rig.command(program("kubectl")).args(["get", "namespace", "default", "-o", "name"]).start();
    for sessions in [1, 2] {
        let mut said = String::new();
        for mut kubectl in (0..4).map(kubectl).collect::<Vec<_>>() {
            let kubectl = kubectl.wait().succeeds();
            assert_eq!(kubectl.text(), "namespace/default\n");
            said += &kubectl.stderr;
        }
        assert_eq!(rig.sim.sessions().len(), sessions);
        said += &std::fs::read_to_string(rig.status()[0]["log"].as_str().unwrap()).unwrap();
        assert!(said.contains("carrying a connection"), "{said}");
        for secret in [SECRET_KEY, "k8s-aws-v1", "Signature="] {
            assert!(!said.contains(secret), "{said}");
        }
        rig.tunnel("stop --all").run().succeeds();
    }
}

#[test]
fn kubectl_reads_the_same_from_our_kubeconfig_as_from_the_aws_clis() {
    let rig = Rig::start();
    rig.sim.add_cluster(Cluster::new("prod", Kubernetes::HOST));
    rig.sim
        .add_cluster(Cluster { outpost_id: Some("0123".into()), ..Cluster::new("local", Kubernetes::HOST) });
    let keys = format!("aws_access_key_id={}\naws_secret_access_key={SECRET_KEY}", ssm_sim::ACCESS_KEY);
    rig.write(".aws/credentials", format!("[work]\n{keys}\n"));
    let options =
        format!("--profile work --role-arn {ROLE} --assume-role-arn {ROLE} --proxy-url http://proxy.example");
    for arguments in ["--name prod --alias 0123".into(), format!("--name local --user-alias me {options}")] {
        let [theirs, ours] = [program("aws"), binary()].map(|tool| {
            rig.write(".kube/config", "# mine\napiVersion: v1\nkind: Config\nclusters:\n- {name: '007', cluster: {insecure-skip-tls-verify: yes}}\n");
            let mut update = rig.command(tool);
            update.env("PATH", search_path()).args(["eks", "update-kubeconfig"]).args(arguments.split(' '));
            update.run().succeeds();
            rig.command(program("kubectl")).args(["config", "view", "--raw", "-o", "json"]).run()
        });
        let (mut theirs, ours) = (theirs.succeeds().json(), ours.succeeds().json());
        theirs["users"][0]["user"]["exec"]["command"] = json!(binary().canonicalize().unwrap());
        assert_eq!(ours, theirs);
    }
}

#[test]
fn whatever_kubectl_reads_is_updated_and_its_other_entries_read_the_same() {
    let rig = Rig::start();
    rig.sim.add_cluster(Cluster::new("prod", Kubernetes::HOST));
    let view = || {
        rig.command(program("kubectl"))
            .args(["config", "view", "--raw", "-o", "json"])
            .run()
            .succeeds()
            .json()
    };
    let exec = "users:\n- name: a\n  user:\n    exec:\n      command: a\n      args:";
    for text in [
        &format!("{exec} [\n        --role, arn:aws:iam::1:role/a,\n      ]\n"),
        &format!("{exec} [\none,\n\ttwo\n]\n"),
        "users:\n- name: a\n  user: {\n    token: 'one\ntwo'\n  }\n",
        "users:\n- name: a\n  user:\n    token: \"b\"# close\n",
        "users:\n- name: a\n  user:\n    token: |\n      no last line break",
        "users:\n- name: a\n  user:\n    token: >+\n      kept\n\n",
        "users:\n- name: ignored\nusers:\n- name: a\n  user: {token: b, token: c}\ncurrent-context: a\ncurrent-context: b\n",
        "base: &base\n  users:\n  - name: a\n    user: {token: b}\n<<: *base\n",
        "users: [{name: ignored}]\n<<: [{users: [{name: a}]}, {users: [{name: b}]}]\n",
        "base: &base {name: added, user: {token: old}}\nusers:\n- <<: *base\n- {<<: *base, name: a}\n",
        "users:\n- name: added\n  user: &shared {token: b}\n- name: a\n  user: *shared\n",
        "%YAML 1.1\n---\nusers:\n- name: a\n...\n---\nusers:\n- name: ignored\n",
        "---\n---\nusers:\n- name: ignored\n",
        "  users:\n  - name: a\ncontexts: [{name: ignored}]\n",
        "\u{feff}users:\r- name: a\r  user:\r    token: !!binary YQ==\r",
        "{\n\t\"users\":[{\"name\":\"a\",\"user\":{\"token\":\"b\\u00e9\"}}]\n}",
    ] {
        rig.write(".kube/config", text);
        let others = |config: &serde_json::Value, list: &str| -> Vec<_> {
            let is_ours = |name: &str| name == "added" || name.ends_with("cluster/prod");
            let entries = config[list].as_array().into_iter().flatten();
            entries.filter(|entry| !is_ours(entry["name"].as_str().unwrap())).cloned().collect()
        };
        let before = view();
        rig.tunnel("eks update-kubeconfig --name prod --user-alias added").run().succeeds();
        let after = view();
        for list in ["clusters", "contexts", "users"] {
            assert_eq!(others(&after, list), others(&before, list), "{text}");
            assert_eq!(after[list].as_array().unwrap().len(), others(&before, list).len() + 1, "{text}");
        }
        assert_eq!(after["current-context"], "added", "{text}");
    }
}

#[test]
fn a_kubeconfig_that_is_mounted_by_itself_is_updated() {
    let rig = Rig::start();
    rig.sim.add_cluster(Cluster::new("prod", Kubernetes::HOST));
    rig.write("outside", "kind: Config\n");
    rig.write(".kube/config", "");
    let script =
        r#"mount --bind outside .kube/config && "$0" eks update-kubeconfig --name prod --alias mounted"#;
    let mut container = rig.command(program("unshare"));
    container.env("PATH", search_path()).args(["--map-root-user", "--mount", "sh", "-c", script]);
    container.arg(binary()).run().succeeds();
    let mut kubectl = rig.command(program("kubectl"));
    assert_eq!(
        kubectl.args(["--kubeconfig", "outside", "config", "current-context"]).run().text(),
        "mounted\n"
    );
}
