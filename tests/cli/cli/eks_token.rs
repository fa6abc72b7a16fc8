//! `eks get-token`, checked by the simulator's own SigV4 and EKS's rules.

use std::process::Command;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use harness::{Rig, Run};
use serde_json::{Value, json};
use ssm_sim::Options;

const ROLE: &str = "arn:aws:iam::123456789012:role/admin";

struct Minted {
    credential: Value,
    token: String,
    url: String,
    /// From the second in which it was signed.
    lifetime: Duration,
}

fn mint(command: &mut Command) -> Minted {
    let credential = command.run().succeeds().json();
    let token = credential["status"]["token"].as_str().unwrap().to_owned();
    let url =
        String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.").unwrap()).unwrap())
            .unwrap();
    let date = url.split_once("X-Amz-Date=").unwrap().1;
    let signed_at =
        format!("{}-{}-{}:{}:{}", &date[..4], &date[4..6], &date[6..11], &date[11..13], &date[13..16]);
    let parse = |text: &str| -> SystemTime { humantime::parse_rfc3339(text).unwrap() };
    let expires_at = parse(credential["status"]["expirationTimestamp"].as_str().unwrap());
    Minted { lifetime: expires_at.duration_since(parse(&signed_at)).unwrap(), credential, token, url }
}

#[test]
fn takes_a_kubeconfigs_arguments_and_needs_no_network() {
    let rig = Rig::start();
    let minted = mint(&mut rig.tunnel("--region eu-west-1 eks get-token --cluster-name prod --output json"));
    rig.sim.verify_eks_token(&minted.token, "prod").unwrap();
    rig.sim.verify_eks_token(&minted.token, "staging").unwrap_err();
    assert!(minted.url.starts_with("https://sts.eu-west-1.amazonaws.com/?"), "{}", minted.url);
    assert_eq!(minted.lifetime, Duration::from_secs(14 * 60));
    assert_eq!(
        (&minted.credential["kind"], &minted.credential["spec"]),
        (&json!("ExecCredential"), &json!({}))
    );
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn signs_for_each_partitions_own_host() {
    for (region, host) in [
        ("cn-north-1", "sts.cn-north-1.amazonaws.com.cn"),
        ("us-gov-west-1", "sts.us-gov-west-1.amazonaws.com"),
        ("us-iso-east-1", "sts.us-iso-east-1.c2s.ic.gov"),
        ("us-isob-east-1", "sts.us-isob-east-1.sc2s.sgov.gov"),
        ("eusc-de-east-1", "sts.eusc-de-east-1.amazonaws.eu"),
    ] {
        let rig = Rig::with(Options { region: region.into(), ..Options::default() });
        let minted = mint(&mut rig.tunnel("eks get-token --cluster-id 1234"));
        assert!(minted.url.starts_with(&format!("https://{host}/?")), "{}", minted.url);
        rig.sim.verify_eks_token(&minted.token, "1234").unwrap();
    }
}

#[test]
fn with_no_region_it_signs_for_the_global_host() {
    let rig = Rig::start();
    let minted = mint(
        rig.tunnel(&format!("eks get-token --cluster-name prod --role {ROLE}")).env_remove("AWS_REGION"),
    );
    assert!(minted.url.starts_with("https://sts.amazonaws.com/?") && minted.url.contains("%2Fus-east-1%2F"));
    rig.sim.verify_eks_token(&minted.token, "prod").unwrap();
}

#[test]
fn a_role_is_assumed_under_the_clis_session_name_and_its_expiry_is_reported() {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.role_lifetime = Some(Duration::from_secs(600)));
    let minted = mint(&mut rig.tunnel(&format!("eks get-token --cluster-name prod --role-arn {ROLE}")));
    let identity = rig.sim.verify_eks_token(&minted.token, "prod").unwrap();
    assert_eq!(identity.arn, "arn:aws:sts::123456789012:assumed-role/admin/EKSGetTokenAuth");
    assert!((480..=600).contains(&minted.lifetime.as_secs()), "{:?}", minted.lifetime);
}

#[test]
fn answers_in_the_version_that_kubectl_asks_for() {
    let rig = Rig::start();
    for (info, version) in
        [("", "v1beta1"), ("{", "v1beta1"), (r#"{"apiVersion":"client.authentication.k8s.io/v1"}"#, "v1")]
    {
        let minted = mint(rig.tunnel("eks get-token --cluster-name prod").env("KUBERNETES_EXEC_INFO", info));
        assert_eq!(minted.credential["apiVersion"], format!("client.authentication.k8s.io/{version}"));
    }
}

#[test]
fn needs_exactly_one_well_formed_cluster() {
    let rig = Rig::start();
    for arguments in
        ["", "--cluster-name a --cluster-id b", "--cluster-name 'a\r\nhost: b'", "--cluster-name ''"]
    {
        assert_eq!(rig.tunnel(&format!("eks get-token {arguments}")).run().exits(2, &["cluster"]).text(), "");
    }
}

#[test]
fn a_script_can_ask_for_the_token_alone() {
    let rig = Rig::start();
    let get = |flags| rig.tunnel(&format!("eks get-token --cluster-name prod {flags}")).run();
    let text = get("--query status.token --output text").succeeds().text();
    rig.sim.verify_eks_token(text.strip_suffix('\n').unwrap(), "prod").unwrap();
    let expiry = get("--query status.expirationTimestamp").succeeds().json();
    humantime::parse_rfc3339(expiry.as_str().unwrap()).unwrap();
    get("--output text").exits(2, &["--query status.token"]);
}
