//! The provider block's settings for who it acts as, and where.

use std::process::{Command, Stdio};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use harness::Rig;
use harness::provider::client::Client;
use harness::provider::phase::{config, encode};
use harness::provider::wire::{ConfigRequest, Response};
use serde_json::{Value as Json, json};
use ssm_sim::{ACCESS_KEY, Action, Fault, Options, SECRET_KEY};

const ROLE: &str = "arn:aws:iam::222222222222:role/deploy";
const POLICY: &str = r#"{"Statement": [{"Effect": "Allow", "Action": "ssm:*", "Resource": "a&b=c"}]}"#;
const MANAGED: &str = "arn:aws:iam::aws:policy/ReadOnlyAccess";

/// Opens an EKS token under `settings`, and returns it or else the diagnostics.
fn token_from(command: &mut Command, settings: Json) -> Result<String, String> {
    let client = Client::of(command.stderr(Stdio::piped()));
    let schema = client.schema();
    let set: Vec<_> =
        settings.as_object().unwrap().iter().map(|(key, it)| (key.as_str(), encode(it))).collect();
    let request = ConfigRequest { name: "1.10.0".into(), config: config(&schema.provider.block, &set) };
    let _: Response = client.call("tfplugin6.Provider/ConfigureProvider", request);
    let name = "ssmtunnel_eks_token";
    let config = config(&schema.ephemeral_resources[name].block, &[("cluster_name", "prod".into())]);
    let opened: Response =
        client.call("tfplugin6.Provider/OpenEphemeralResource", ConfigRequest { name: name.into(), config });
    if !opened.diagnostics.is_empty() {
        return Err(format!("{:?}", opened.diagnostics));
    }
    let result = rmpv::decode::read_value(&mut &opened.result.msgpack[..]).unwrap();
    Ok(result["token"].as_str().unwrap().into())
}

fn provider(rig: &Rig) -> Command {
    let mut command = rig.tunnel("");
    command.env("TMPDIR", rig.home());
    command
}

fn token(rig: &Rig, settings: Json) -> Result<String, String> {
    token_from(&mut provider(rig), settings)
}

#[track_caller]
fn assert_refused(rig: &Rig, settings: Json, fragment: &str) {
    let said = token(rig, settings).unwrap_err();
    assert!(said.contains(fragment), "{fragment:?} is not in: {said}");
}

#[test]
fn each_option_of_a_role_reaches_sts_and_is_never_answered_from_anothers_cache_entry() {
    let rig = Rig::start();
    let mut role = json!({ "role_arn": ROLE });
    for (name, value, parameter, sent) in [
        ("session_name", json!("ci"), "RoleSessionName", "ci"),
        ("source_identity", json!("jo"), "SourceIdentity", "jo"),
        ("tags", json!({ "a team": "", "absent": null }), "Tags.member.1.Value", ""),
        ("transitive_tag_keys", json!(["a team"]), "TransitiveTagKeys.member.1", "a team"),
        ("policy", json!(POLICY), "Policy", POLICY),
        ("policy_arns", json!([MANAGED]), "PolicyArns.member.1.arn", MANAGED),
    ] {
        role[name] = value;
        token(&rig, json!({ "assume_role": [role] })).unwrap();
        assert_eq!(rig.sim.view().last(Action::AssumeRole).parameters[parameter], sent);
    }
    token(&rig, json!({ "assume_role": [role] })).unwrap();
    assert_eq!(rig.sim.calls().len(), 6);
    assert_eq!(rig.sim.calls()[0].parameters.as_object().unwrap().len(), 4, "{:?}", rig.sim.calls()[0]);
    assert_refused(
        &rig,
        json!({ "assume_role": [{ "role_arn": ROLE, "policy": "{" }] }),
        "policy: it is not JSON",
    );
}

#[test]
fn a_web_identity_takes_policies() {
    let rig = Rig::start();
    rig.sim.add_web_token("a.web.token", "repo:example");
    let block = json!({ "role_arn": ROLE, "web_identity_token": "a.web.token", "policy": POLICY, "policy_arns": [MANAGED] });
    token(&rig, json!({ "assume_role_with_web_identity": [block] })).unwrap();
    let sent = rig.sim.view().last(Action::AssumeRoleWithWebIdentity).parameters;
    assert_eq!([&sent["Policy"], &sent["PolicyArns.member.1.arn"]], [POLICY, MANAGED]);
}

#[test]
fn the_account_of_the_last_role_must_be_allowed() {
    let rig = Rig::start();
    let with = |list: &str, account: &str| json!({ "assume_role": [{ "role_arn": ROLE }], list: [account] });
    token(&rig, with("allowed_account_ids", "222222222222")).unwrap();
    token(&rig, with("forbidden_account_ids", "123456789012")).unwrap();
    assert_refused(
        &rig,
        with("allowed_account_ids", "123456789012"),
        "222222222222 is not in allowed_account_ids",
    );
    assert_refused(
        &rig,
        with("forbidden_account_ids", "222222222222"),
        "222222222222 is in forbidden_account_ids",
    );
    assert_refused(&rig, json!({ "allowed_account_ids": ["1"], "forbidden_account_ids": ["2"] }), "not both");

    rig.sim.fault(Action::GetCallerIdentity, Fault::Deny);
    assert_refused(&rig, with("forbidden_account_ids", "123456789012"), "access denied");
    token(&rig, json!({ "allowed_account_ids": [] })).unwrap();
}

#[test]
fn an_unknown_item_is_never_read_as_absent() {
    let rig = Rig::start();
    for settings in [
        json!({ "forbidden_account_ids": ["1", "?"] }),
        json!({ "assume_role": [{ "role_arn": ROLE, "tags": { "team": "?" } }] }),
        json!({ "assume_role": [{ "role_arn": ROLE, "policy_arns": "?" }] }),
    ] {
        assert_refused(&rig, settings, "not known until apply");
    }
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn sts_has_its_own_region_and_fips_its_own_host() {
    let rig = Rig::start();
    let settings = json!({
        "region": "us-west-2", "sts_region": "us-east-2", "use_fips_endpoint": true,
        "assume_role": [{ "role_arn": ROLE }], "allowed_account_ids": ["222222222222"],
    });
    let token = token(&rig, settings).unwrap();
    let calls: Vec<_> = rig.sim.calls().into_iter().map(|call| (call.action, call.region)).collect();
    assert_eq!(calls, [Action::AssumeRole, Action::GetCallerIdentity].map(|it| (it, "us-east-2".to_owned())));
    let url = BASE64_URL_SAFE_NO_PAD.decode(&token["k8s-aws-v1.".len()..]).unwrap();
    assert!(url.starts_with(b"https://sts-fips.us-east-2.amazonaws.com/"));
    rig.sim.verify_eks_token(&token, "prod").unwrap();
}

#[test]
fn paths_are_expanded_and_a_missing_file_in_a_list_is_skipped() {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    let stranger = Rig::with(Options { tls: true, ..Options::default() });
    rig.write(
        "keys",
        format!("[ci]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}"),
    );
    rig.write("ca.pem", std::fs::read(rig.sim.ca_file().unwrap()).unwrap());
    let mut settings = json!({
        "profile": "ci", "shared_credentials_files": ["absent", "$HOME/keys"], "shared_config_files": ["absent"],
        "allowed_account_ids": ["123456789012"],
    });
    let mut command = provider(&rig);
    command.env("HOME", rig.home()).env("AWS_CA_BUNDLE", stranger.sim.ca_file().unwrap());
    let said = token_from(&mut command, settings.clone()).unwrap_err();
    assert!(said.contains("with custom_ca_bundle"), "{said}");
    settings["custom_ca_bundle"] = json!("${HOME}/ca.pem");
    token_from(&mut command, settings).unwrap();
    assert_refused(
        &rig,
        json!({ "profile": "ci", "shared_config_files": ["absent"] }),
        "absent does not exist",
    );
}
