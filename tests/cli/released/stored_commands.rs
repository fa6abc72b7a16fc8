//! The command lines that kubeconfigs and ssh's configuration hold.

use std::io::Write;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness::{Rig, Run, assert_echoes, connect, free_port};
use ssm_sim::{Action, Document, Endpoint, Options, TARGET, Target, servers};

use super::{add_profile_and_authority, assert_assumed_both_roles, fixture};

const OUTPOST_CLUSTER_ID: &str = "0b8e1c52-7a4d-4f0e-9c3b-5d2a6e8f1a70";

/// A rig in which two targets have the tag `Role=bastion`.
fn start() -> Rig {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    add_profile_and_authority(&rig);
    for id in [TARGET, "i-0fedcba9876543210"] {
        rig.sim.add_target(Target::new(id).tag("Role", "bastion"));
    }
    rig
}

/// An exec step that version 0.1.0 wrote, which must find its own keys and its own authority.
fn exec_step(rig: &Rig, user: &str, port: u16) -> Command {
    let mut command = super::exec_step(rig, "kubeconfig.json", user, port);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_CA_BUNDLE", "SSL_CERT_FILE"] {
        command.env_remove(name);
    }
    command
}

/// Runs an exec step, and returns the ARN that `cluster` would see.
#[track_caller]
fn log_in(rig: &Rig, step: &mut Command, cluster: &str) -> String {
    let answer = step.run().succeeds().json();
    assert_eq!(answer["apiVersion"], "client.authentication.k8s.io/v1beta1");
    rig.sim.verify_eks_token(answer["status"]["token"].as_str().unwrap(), cluster).unwrap().arn
}

/// The `ProxyCommand` for `host`, as ssh would run it.
fn proxy_command(rig: &Rig, ssh_config: &str, pattern: &str, host: &str) -> Command {
    let config = fixture(ssh_config, rig, 0);
    let mut stanza = config.lines().skip_while(|line| *line != format!("Host {pattern}"));
    let line = stanza.find_map(|line| line.trim().strip_prefix("ProxyCommand ")).unwrap();
    let line = line.replace("%h", host).replace("%p", "22").replace("%r", "ec2-user");
    let words = shell_words::split(&line).unwrap();
    let mut command = rig.command(&words[0]);
    command.args(&words[1..]);
    command
}

#[test]
fn a_private_clusters_exec_step_gives_a_token_and_a_tunnel() {
    let (rig, echo, port) = (start(), servers::echo(), free_port());
    rig.sim.map_port("api.example", 443, echo.addr());
    rig.sim.add_document("Team-Forward", Document::PortForwardingToRemoteHost);
    assert!(
        log_in(&rig, &mut exec_step(&rig, "private", port), "prod").ends_with("assumed-role/second/alex")
    );
    assert_assumed_both_roles(&rig);
    assert_echoes(&connect(port), b"hello");

    let (call, session) = (rig.sim.view().last(Action::StartSession), &rig.sim.sessions()[0]);
    assert!(call.identity.unwrap().contains("assumed-role/tunnel/"));
    assert_eq!(call.region, "eu-west-1");
    assert_eq!((&*session.document, session.reason.as_deref()), ("Team-Forward", Some("-on call")));
    assert_eq!(rig.status()[0]["name"], format!("eks-prod-{port}"));
}

#[test]
fn an_outpost_clusters_exec_step_gives_a_token_for_its_id() {
    let rig = start();
    assert!(log_in(&rig, &mut exec_step(&rig, "outpost", 0), OUTPOST_CLUSTER_ID).ends_with("user/staging"));
}

#[test]
fn each_proxy_command_reaches_sshd() {
    let (rig, sshd) = (start(), servers::serve(|mut stream| stream.write_all(b"SSH-2.0")));
    rig.sim.map_target_port(22, sshd.addr());
    assert_eq!(
        proxy_command(&rig, "ssh_config", "i-* mi-*", TARGET).start().wait().succeeds().text(),
        "SSH-2.0"
    );
    assert_eq!(rig.sim.sessions()[0].document, "AWS-StartSSHSession");

    ["eice-1", "eice-2"].into_iter().for_each(|id| rig.sim.add_endpoint(Endpoint::new(id)));
    let key = [&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &[7; 32]].concat();
    rig.write("key.pub", format!("ssh-ed25519 {}", BASE64_STANDARD.encode(key)));
    let mut command = proxy_command(&rig, "ssh_config", "bastion", "bastion");
    command.env_remove("AWS_CA_BUNDLE").env_remove("SSL_CERT_FILE");
    assert_eq!(command.start().wait().succeeds().text(), "SSH-2.0");
    assert_assumed_both_roles(&rig);
    let view = rig.sim.view();
    assert_eq!(view.last(Action::SendSSHPublicKey).parameters["InstanceOSUser"], "ec2-user");
    let opened = view.last(Action::OpenTunnel);
    assert_eq!(opened.parameters["instanceConnectEndpointId"], "eice-2");
    assert_eq!(opened.region, "eu-west-1");
}

#[test]
fn a_stored_source_identity_suffix_and_tunnel_duration_keep_their_meaning() {
    let rig = start();
    let sshd = servers::serve(|mut stream| stream.write_all(b"SSH-2.0"));
    rig.sim.map_target_port(22, sshd.addr());
    let greeting = |pattern, host: &str| {
        proxy_command(&rig, "0.2.0/ssh_config", pattern, host).start().wait().succeeds().text()
    };
    assert_eq!(greeting("*.prod", &format!("{TARGET}.prod")), "SSH-2.0");
    assert_eq!(rig.sim.view().last(Action::AssumeRole).parameters["SourceIdentity"], "alex");

    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    assert_eq!(greeting("bastion", "bastion"), "SSH-2.0");
    assert_eq!(rig.sim.view().last(Action::OpenTunnel).parameters["maxTunnelDuration"], "1800");
}
