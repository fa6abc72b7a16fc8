//! The entries of the private role cache, and of the one shared with the AWS CLI.

use std::time::Duration;

use harness::{Rig, Run};
use serde_json::Value;
use ssm_sim::{Action, Key};

use super::{assert_extends, frozen};

/// The flags that name a role, the folder of its entry, and the entry's fixture.
const ENTRIES: [(&str, &str, &str); 3] = [
    ("--profile admin", ".aws/cli/cache", "role-cache/6b5f853703cfd7955862195d90a39a8b440ecf8b.json"),
    (
        "--profile base --role-arn arn:aws:iam::123456789012:role/admin --external-id 4711 --role-session-name alex",
        ".cache/ssm-tunnel/roles",
        "role-cache/1f88dc60c5c974bce98bb5a60f2853774022ff9bd03ea0bb3f62bb2b0e649989.json",
    ),
    (
        "--role-arn arn:aws:iam::123456789012:role/admin --source-identity alex",
        ".cache/ssm-tunnel/roles",
        "0.2.0/role-cache/a21b0456322a2e6abe766d6a77a2d630d2f23b52e5cbc63744ef546fe451a743.json",
    ),
];

fn start() -> Rig {
    let rig = Rig::start();
    rig.write(".aws/config", frozen("role-cache/aws-config"));
    rig.sim.add_key(Key::user("base", "AKIDBASE", "base-secret"));
    rig.sim
        .add_key(Key::user("stored", "ASIASTORED", "secret").temporary("token", Duration::from_secs(3600)));
    rig
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn token(rig: &Rig, flags: &str) -> String {
    let answer = rig.tunnel(&format!("eks get-token --cluster-name prod {flags}")).run().succeeds().json();
    answer["status"]["token"].as_str().unwrap().into()
}

#[test]
fn released_entries_are_used() {
    for (flags, folder, entry) in ENTRIES {
        let name = file_name(entry);
        let rig = start();
        rig.write(&format!("{folder}/{name}"), frozen(entry));
        assert_eq!(rig.sim.verify_eks_token(&token(&rig, flags), "prod").unwrap().name(), "stored");
        assert_eq!(rig.sim.view().count(Action::AssumeRole), 0);
    }
}

#[test]
fn new_entries_have_the_released_names_and_keys() {
    for (flags, folder, entry) in ENTRIES {
        let name = file_name(entry);
        let rig = start();
        token(&rig, flags);
        let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
        let written = parse(std::fs::read_to_string(rig.home().join(folder).join(name)).unwrap());
        let varying = ["AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"];
        assert_extends(&written, &parse(frozen(entry)), &varying);
    }
}
