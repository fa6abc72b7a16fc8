//! The AWS CLI's global flags, and `--source-identity`.

use harness::{Rig, Run};
use ssm_sim::{Action, Cluster, TARGET, servers};

const ROLE: &str = "arn:aws:iam::123456789012:role/admin";
const GET_TOKEN: &str = "eks get-token --cluster-name prod";

#[test]
fn the_last_of_a_flag_counts_and_an_empty_profile_or_region_is_none() {
    let rig = Rig::start();
    rig.sim.add_cluster(Cluster::new("prod", "api.example"));
    for (before, after, region) in [
        ("--region eu-west-1 --region eu-west-2", "", "eu-west-2"),
        ("--region eu-west-1", "--region eu-west-2 --region eu-west-3", "eu-west-3"),
        ("--region eu-west-1", "--region ''", "us-east-1"),
        ("--profile absent --profile ''", "--no-cli-pager --no-cli-pager -q -q", "us-east-1"),
    ] {
        rig.tunnel(&format!("{before} eks update-kubeconfig --name prod {after}")).run().succeeds();
        assert_eq!(rig.sim.view().last(Action::DescribeCluster).region, region, "{before} {after}");
    }
    rig.tunnel("--region a --region b exec --no-such-flag -- true").run().exits(255, &["--no-such-flag"]);
}

#[test]
fn harmless_flags_are_taken_anywhere_and_the_others_are_refused() {
    let rig = Rig::start();
    let harmless = "--no-paginate --color off --no-cli-auto-prompt --cli-binary-format raw-in-base64-out \
                    --cli-error-format json --cli-read-timeout 0 --cli-connect-timeout 5 --output yaml";
    for arguments in [format!("{harmless} {GET_TOKEN}"), format!("{GET_TOKEN} {harmless}")] {
        let output = rig.tunnel(&arguments).run().succeeds().json();
        rig.sim.verify_eks_token(output["status"]["token"].as_str().unwrap(), "prod").unwrap();
    }
    let run = |flags| rig.tunnel(&format!("{GET_TOKEN} {flags}")).run();
    run("--debug").exits(0, &["getting credentials from"]);
    assert_eq!(run("--output off").succeeds().text(), "");
    run("--output table").exits(2, &["--output json"]);
    for flag in ["--no-verify-ssl", "--no-sign-request", "--color pink", "--endpoint-url ''"] {
        run(flag).exits(2, &[flag.split(' ').next().unwrap()]);
    }
}

#[test]
fn a_source_identity_lasts_down_the_chain_and_has_its_own_cache_entries() {
    let rig = Rig::start();
    for (flag, expected, calls) in [
        ("--source-identity jo@example.com", Some("jo@example.com"), 2),
        ("--source-identity al", Some("al"), 4),
        ("", None, 6),
        ("--source-identity al", Some("al"), 6),
    ] {
        let arguments = format!("{GET_TOKEN} --role-arn {ROLE} --role-arn {ROLE}2 {flag}");
        let output = rig.tunnel(&arguments).run().succeeds().json();
        let caller = rig.sim.verify_eks_token(output["status"]["token"].as_str().unwrap(), "prod").unwrap();
        assert_eq!(caller.source_identity.as_deref(), expected);
        assert_eq!(rig.sim.view().count(Action::AssumeRole), calls);
    }
    rig.tunnel(&format!("{GET_TOKEN} --source-identity jo")).run().exits(2, &["needs a --role-arn"]);
    let injected = format!("{GET_TOKEN} --role-arn {ROLE} --source-identity 'jo&Policy=x'");
    rig.tunnel(&injected).run().exits(2, &["'jo&Policy=x' at 'sourceIdentity'"]);
}

#[test]
fn a_source_identity_is_stored_in_commands_and_read_from_a_named_file() {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.add_cluster(Cluster::new("prod", "api.example"));
    for command in ["ssh-config", "eks update-kubeconfig --name prod --dry-run"] {
        let stored =
            rig.tunnel(&format!("{command} --role-arn {ROLE} --source-identity jo")).run().succeeds().text();
        let words: Vec<_> = stored.split_whitespace().filter(|word| *word != "-").collect();
        assert!(words.windows(2).any(|pair| pair == ["--source-identity", "jo"]), "{stored}");
    }
    let table = format!("[tunnels.a]\nsource-identity = 'al'\nrole-arn = '{ROLE}'\ntarget = '{TARGET}'");
    rig.write("ssm-tunnel.toml", format!("{table}\nport = {}", echo.port()));
    rig.tunnel("exec --tunnel a -- true").run().exits(255, &["source-identity can't be set"]);
    rig.tunnel("exec --config ssm-tunnel.toml --tunnel a -- true").run().succeeds();
    assert_eq!(rig.sim.view().last(Action::AssumeRole).parameters["SourceIdentity"], "al");
}

#[test]
fn a_background_tunnel_is_shared_only_under_one_source_identity() {
    let (rig, echo) = (Rig::start(), servers::echo());
    let forward =
        format!("forward --detach --target {TARGET} --port {} --local-port 0 --role-arn {ROLE}", echo.port());
    for (name, tunnels) in [("jo", 1), ("jo", 1), ("al", 2)] {
        rig.tunnel(&format!("{forward} --source-identity {name}")).run().succeeds();
        assert_eq!(rig.status().len(), tunnels);
    }
}
