//! The limits on input in `docs/reference.md`. That of `ssm-tunnel.toml` is tested with the rest of that file.

use std::fs;

use harness::{Finished, Rig, Run};
use ssm_sim::{ACCESS_KEY, Cluster, Options, SECRET_KEY, TARGET};

const MEBIBYTE: usize = 1 << 20;

fn keys() -> String {
    format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n")
}

fn mint(rig: &Rig, config: &str) -> Finished {
    rig.write(".aws/config", config);
    rig.tunnel("eks get-token --cluster-name prod --profile last").run()
}

#[test]
fn a_file_over_its_size_is_refused_by_name() {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    rig.sim.add_cluster(Cluster::new("prod", "api.example"));
    fs::File::create(rig.home().join("huge")).unwrap().set_len(16 * MEBIBYTE as u64 + 1).unwrap();
    for path in [
        "huge",
        #[cfg(unix)]
        "/dev/zero",
    ] {
        let said = [path, "over 16 MiB"];
        for variable in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "KUBECONFIG"] {
            rig.tunnel("eks update-kubeconfig --name prod").env(variable, path).run().exits(2, &said);
        }
        let config = format!("[profile last]\nrole_arn = a-role\nweb_identity_token_file = {path}");
        mint(&rig, &config).exits(3, &said);
        let push = format!("stdio --target {TARGET} --port 22 --user me --push-key {path}");
        rig.tunnel(&push).run().exits(2, &[path, "over 16 KiB"]);
    }
    rig.tunnel("terraform external").feed(" ".repeat(MEBIBYTE + 1)).exits(2, &["the query", "over 1 MiB"]);
}

#[test]
fn a_config_may_have_any_number_of_profiles_up_to_its_last_line() {
    let rig = Rig::start();
    let last = format!("[profile last]\n{}", keys());
    let usual: String = (0..10_000).map(|n| format!("[profile p{n}]\nregion = eu-west-1\n")).collect();
    mint(&rig, &(usual + &last)).succeeds();
    // Comparing each of these with the others would take many minutes.
    let sections: String = (0..100_000).map(|n| format!("[s{n}]\n")).collect();
    let most = sections + &"\n".repeat(400_000 - 3) + &last;
    mint(&rig, &most).succeeds();
    mint(&rig, &(most + "\n")).exits(2, &["config", "over 500000 lines"]);
}

#[test]
fn profiles_may_chain_16_roles() {
    let rig = Rig::start();
    let chain = |length| {
        let link = |name: &str, n| {
            format!(
                "[profile {name}]\nrole_arn = arn:aws:iam::123456789012:role/r{n}\nsource_profile = p{n}\n"
            )
        };
        let links: String = (1..length).map(|n| link(&format!("p{n}"), n + 1)).collect();
        format!("{}{links}[profile p{length}]\n{}", link("last", 1), keys())
    };
    mint(&rig, &chain(17)).exits(2, &["over 16 roles"]);
    assert!(rig.sim.calls().is_empty());
    mint(&rig, &chain(16)).succeeds();
    assert_eq!(rig.sim.calls().len(), 16);
}

#[test]
fn a_credential_process_is_ended_once_it_has_printed_too_much() {
    let rig = Rig::start();
    let keys =
        format!(r#"{{"Version": 1, "AccessKeyId": "{ACCESS_KEY}", "SecretAccessKey": "{SECRET_KEY}"}}"#);
    let config = "[profile last]\ncredential_process = stand-in print-file keys";
    rig.write("keys", " ".repeat(MEBIBYTE - keys.len()) + &keys);
    mint(&rig, config).succeeds();
    // Left alive, it would hold stderr open for longer than a test waits.
    let refused =
        mint(&rig, &format!("{config} say more sleep")).exits(3, &["credential_process", "over 1 MiB"]);
    assert!(!refused.stderr.contains(SECRET_KEY));
}

#[test]
fn a_kubeconfig_is_measured_with_its_aliases_expanded() {
    let rig = Rig::start();
    rig.sim.add_cluster(Cluster::new("prod", "api.example"));
    let nested = |depth, inside: &str| format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth));
    let doubling: String = (0..40).map(|n| format!("a{}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
    for (content, limit) in [
        (format!("a: &a {}\nb: [{}]", "x".repeat(50_000), "*a, ".repeat(12_000)), "over 16 MiB"),
        (format!("a: &a !{} x\nb: [{}]", "x".repeat(50_000), "*a, ".repeat(12_000)), "over 16 MiB"),
        (format!("a0: &a0 []\n{doubling}"), "over 1000000 values"),
        (format!("a: {}", nested(50_000, "")), "over 64 deep"),
        (format!("a: &a {}\nb: {}", nested(40, "x"), nested(40, "*a")), "over 64 deep"),
    ] {
        let path = rig.write(".kube/config", &content);
        rig.tunnel("eks update-kubeconfig --name prod").run().exits(2, &[limit, "left as it is"]);
        assert!(fs::read_to_string(path).unwrap() == content);
    }
}
