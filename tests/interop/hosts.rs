//! Every host that this binary calls is the AWS CLI's, in each partition, with and without FIPS and dual-stack.
//!
//! A proxy on loopback notes where each connection was meant to go, and passes nothing on.

use std::io::{self, BufRead, BufReader};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use harness::programs::program;
use harness::{PATIENCE, Rig, Run};
use ssm_sim::{TARGET, servers};

/// One or two of each partition, and one that no SDK lists.
const REGIONS: [&str; 11] = [
    "us-east-1",
    "eu-west-1",
    "ap-east-9",
    "cn-north-1",
    "eusc-de-east-1",
    "us-gov-east-1",
    "us-gov-west-1",
    "us-iso-east-1",
    "us-isob-east-1",
    "eu-isoe-west-1",
    "us-isof-south-1",
];
const SIGNED_IN: &str = "arn:aws:iam::123456789012:user/console";

#[derive(Debug, Clone, Copy)]
struct Variant {
    region: &'static str,
    fips: bool,
    dual_stack: bool,
}

/// One test for each row: the service, those that the simulator must answer on the way to it, and the command.
macro_rules! calls {
    ($($name:ident: $service:literal after $simulated:expr => $arguments:literal;)*) => {
        $(#[test] fn $name() { compare($service, |variant| first_host(variant, &$simulated, $arguments)) })*
    };
}

calls! {
    ssm: "ssm" after [] => "stdio --target TARGET";
    ssm_in_doctors_check_of_the_proxy: "ssm" after [] => "doctor";
    sts: "sts" after [] => "stdio --target TARGET --role-arn arn:aws:iam::123456789012:role/admin";
    sts_in_doctor: "sts" after ["SSM"] => "doctor";
    kms: "kms" after ["SSM"] => "shell --target TARGET -- true";
    ec2: "ec2" after [] => "stdio --target TARGET --via instance-connect";
    ec2_instance_connect: "ec2-instance-connect" after [] => "stdio --target TARGET --user me --push-key key.pub";
    ecs: "ecs" after [] => "stdio --target ecs:prod/web";
    eks: "eks" after [] => "eks update-kubeconfig --name prod";
    rds: "rds" after [] => "rds token --rds orders --username app";
    sso: "sso" after [] => "stdio --target TARGET --profile fresh";
    sso_oidc: "sso-oidc" after [] => "stdio --target TARGET --profile lapsed";
    signin: "signin" after [] => "stdio --target TARGET --profile console";
}

#[test]
fn sts_in_an_eks_token() {
    let rig = Rig::start();
    compare("sts", |variant| {
        let output = command(&rig, variant, "eks get-token --cluster-name prod").run().succeeds().json();
        let token = output["status"]["token"].as_str().unwrap().strip_prefix("k8s-aws-v1.").unwrap();
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
        url.split('/').nth(2).unwrap().into()
    });
}

fn compare(service: &str, our_host: impl Fn(Variant) -> String) {
    let switches = [(false, false), (true, false), (false, true), (true, true)];
    let variants = REGIONS
        .map(|region| switches.map(|(fips, dual_stack)| Variant { region, fips, dual_stack }))
        .concat();
    let mut differences = Vec::new();
    for (&variant, theirs) in variants.iter().zip(hosts_of_the_cli(service, &variants)) {
        // The CLI has no dual-stack endpoints in some isolated partitions.
        if theirs.is_empty() && variant.dual_stack && variant.region.contains("-iso") {
            continue;
        }
        let ours = our_host(variant);
        if ours != theirs {
            differences.push(format!("{variant:?}: {ours} should be {theirs}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

/// Asks the CLI's own code in one process, since `aws` takes a second to start.
fn hosts_of_the_cli(service: &str, variants: &[Variant]) -> Vec<String> {
    let (rig, nowhere) = (Rig::start(), servers::closed_port());
    let line = |Variant { region, fips, dual_stack }: &_| format!("{service} {region} {fips} {dual_stack}\n");
    let mut python = rig.command(program("python"));
    python.env_remove("AWS_ENDPOINT_URL").env("HTTPS_PROXY", format!("http://{}", nowhere.addr()));
    python.args(["-c", include_str!("hosts.py")]);
    let output = python.feed(variants.iter().map(line).collect::<String>()).succeeds().text();
    assert_eq!(output.lines().count(), variants.len());
    output.lines().map(String::from).collect()
}

fn command(rig: &Rig, variant: Variant, arguments: &str) -> Command {
    let mut command = rig.tunnel(&arguments.replace("TARGET", TARGET));
    command.env_remove("AWS_ENDPOINT_URL").env("AWS_REGION", variant.region);
    command.env("AWS_USE_FIPS_ENDPOINT", variant.fips.to_string());
    command.env("AWS_USE_DUALSTACK_ENDPOINT", variant.dual_stack.to_string());
    command
}

/// The first host that a command asks the proxy for.
fn first_host(variant: Variant, simulated: &[&str], arguments: &str) -> String {
    let (sender, requests) = mpsc::channel();
    let proxy = servers::serve(move |client| {
        let mut line = String::new();
        BufReader::new(&client).read_line(&mut line)?;
        sender.send(line).map_err(io::Error::other)
    });
    let rig = set_up(variant.region);
    let mut command = command(&rig, variant, arguments);
    command.envs(simulated.iter().map(|id| (format!("AWS_ENDPOINT_URL_{id}"), rig.sim.endpoint())));
    let process = command.env("HTTPS_PROXY", format!("http://{}", proxy.addr())).start();
    let request = requests.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("{}", process.stderr()));
    request.split([' ', ':']).nth(1).unwrap().into()
}

/// A home and a simulator with whatever each command needs to get as far as its call.
fn set_up(region: &str) -> Rig {
    let rig = Rig::start();
    rig.sim.set(|settings| settings.kms_key = Some("alias/sessions".into()));
    rig.write("key.pub", format!("ssh-ed25519 {}", BASE64_STANDARD.encode(b"\0\0\0\x0bssh-ed25519")));

    let save = |folder: &str, algorithm, key: &str, login: serde_json::Value| {
        let name = hex::encode(digest(algorithm, key.as_bytes()));
        rig.write(&format!(".aws/{folder}/cache/{name}.json"), login.to_string());
    };
    save("login", &SHA256, SIGNED_IN, rig.sim.sign_in(SIGNED_IN, Duration::ZERO));
    let mut config = format!("[profile console]\nlogin_session = {SIGNED_IN}\n");
    for (name, seconds) in [("fresh", 3600), ("lapsed", 0)] {
        save("sso", &SHA1_FOR_LEGACY_USE_ONLY, name, rig.sim.sso_login(Duration::from_secs(seconds)));
        config += &format!(
            "[profile {name}]\nsso_session = {name}\nsso_account_id = 123456789012\nsso_role_name = Admin\n\
             [sso-session {name}]\nsso_start_url = https://example.invalid/start\nsso_region = {region}\n"
        );
    }
    rig.write(".aws/config", config);
    rig
}
