//! `ssh-config`, and `stdio --push-key`.

use std::io::Write;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness::{Rig, Run, binary, real_path};
use serde_json::json;
use ssm_sim::servers::{self, Server};
use ssm_sim::{Action, Endpoint, Fault, InstanceState, Options, TARGET, Target};

const PRIVATE_KEY: &str =
    "-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0\n-----END OPENSSH PRIVATE KEY-----\n";

fn public_key() -> String {
    let data = [&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &[7; 32]].concat();
    format!("ssh-ed25519 {}", BASE64_STANDARD.encode(data))
}

/// A pair of keys, and a target that both transports reach.
fn site() -> (Rig, Server) {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    let server = servers::serve(|mut stream| stream.write_all(b"SSH-2.0"));
    rig.sim.map_target_port(22, server.addr());
    rig.sim.add_endpoint(Endpoint::new("eice-1"));
    rig.write("key", PRIVATE_KEY);
    rig.write("key.pub", public_key() + " me@laptop\r\n");
    (rig, server)
}

fn push(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("stdio --linger 1h --user ec2-user {arguments}"))
}

#[track_caller]
fn stanza(rig: &Rig, arguments: &str) -> Vec<String> {
    let text = rig.tunnel(&format!("ssh-config {arguments}")).run().succeeds().text();
    // It starts on a line of its own, whatever it is appended to.
    text.strip_prefix('\n').unwrap().lines().map(|line| line.trim().to_owned()).collect()
}

/// The words that a shell would find in the `ProxyCommand`, after the binary's path.
#[track_caller]
fn proxy_arguments(stanza: &[String]) -> Vec<String> {
    let command = stanza.iter().find_map(|line| line.strip_prefix("ProxyCommand ")).unwrap();
    let mut words = shell_words::split(command).unwrap();
    assert_eq!(words.remove(0).replace("%%", "%"), real_path(&binary()).to_str().unwrap());
    words
}

#[test]
fn the_plain_stanza_is_for_ids_and_needs_nothing_of_aws() {
    let rig = Rig::start();
    let lines = stanza(&rig, "");
    assert_eq!((&*lines[0], &*lines[2], lines.len()), ("Host i-* mi-*", "ServerAliveInterval 30", 3));
    assert_eq!(proxy_arguments(&lines).join(" "), "stdio --target %h --port %p");
    assert_eq!(stanza(&rig, "--via instance-connect")[0], "Host i-*");
    assert_eq!(stanza(&rig, "--target bastion")[0], "Host bastion");
    rig.tunnel("ssh-config").env("AWS_PROFILE", "dev").run().exits(0, &["--profile dev"]);
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn the_stanza_carries_its_flags_as_text() {
    let (rig, _server) = site();
    // A dollar is refused on Windows, whose builds of ssh differ over it.
    let profile = if cfg!(windows) { r#"it's \ "me""# } else { r"it's \ $HOME" };
    let flags = "--region eu-west-1 --role-arn a --role-arn b --external-id=-x --target 'tag:Load=100% busy' \
        --any --user admin --push-key key.pub --via instance-connect";
    let lines = stanza(&rig, &format!("web dev --profile {} {flags}", shell_words::quote(profile)));
    let key = rig.home().join("key").display().to_string();
    assert_eq!(
        lines[..3],
        ["Host web dev", "User admin", &format!("IdentityFile \"{}\"", key.replace('\\', r"\\"))]
    );
    let expected = format!(
        "stdio|--profile|{profile}|--region|eu-west-1|--role-arn|a|--role-arn|b|--external-id=-x|\
         --via|instance-connect|--push-key|{key}.pub|--target|tag:Load=100%% busy|--any|--user|%r|--port|%p"
    );
    assert_eq!(proxy_arguments(&lines).join("|"), expected);
}

#[test]
fn a_suffix_ends_each_pattern_and_is_no_part_of_the_target() {
    let (rig, _server) = site();
    assert_eq!(
        stanza(&rig, "'web-*' '!web-1' db.prod --suffix .prod")[0],
        "Host web-*.prod !web-1.prod db.prod"
    );
    let fixed = stanza(&rig, "--target bastion --suffix=-prod");
    assert_eq!(fixed[0], "Host bastion-prod");
    assert_eq!(proxy_arguments(&fixed).join(" "), "stdio --target bastion --port %p");

    let lines = stanza(&rig, "--suffix .prod");
    assert_eq!(lines[0], "Host *.prod");
    rig.sim.add_target(Target::new(TARGET).tag("Name", "web.prod").address("10.0.0.1"));
    let command = proxy_arguments(&lines).join(" ").replace("%p", "22 --linger 1h");
    let connect = |host: &str| rig.tunnel(&command.replace("%h", host)).run();
    for target in [TARGET, "web.prod", "10.0.0.1"] {
        assert_eq!(connect(&format!("{target}.prod")).succeeds().text(), "SSH-2.0");
    }
    connect("web.dev").exits(2, &["web.dev does not end in .prod"]);
    connect(".prod").exits(2, &["can't be empty"]);
}

#[cfg(unix)]
#[test]
fn two_accounts_never_share_a_connection() {
    let rig = Rig::start();
    let [dev, prod] =
        ["dev", "prod"].map(|profile| stanza(&rig, &format!("web --share --profile {profile}")));
    assert_eq!([&dev[3], &dev[5]], ["ControlMaster auto", "ControlPersist 10m"]);
    assert!(dev[4].starts_with(&format!("ControlPath \"{}/.ssh/%C", rig.home().display())), "{dev:?}");
    assert_ne!(dev[4], prod[4]);
}

#[cfg(windows)]
#[test]
fn sharing_is_refused_where_ssh_lacks_it() {
    Rig::start().tunnel("ssh-config --share").run().exits(2, &["leave out --share"]);
}

#[test]
fn what_a_stanza_cannot_hold_is_refused() {
    let (rig, _server) = site();
    for (arguments, complaint) in [
        ("'two words'", "not a pattern"),
        ("--user 'a b'", "not a user's name"),
        ("--profile 'a\nUser root'", "control character"),
        ("--target tag:Role=web", "give it one"),
        ("--suffix prod", "not a suffix"),
        ("--suffix .Prod", "not a suffix"),
        ("--suffix '.a *'", "not a suffix"),
        ("--push-key key", "a private key"),
        ("--via ssm --endpoint-id eice-1", "only for instance-connect"),
    ] {
        assert_eq!(rig.tunnel(&format!("ssh-config {arguments}")).run().exits(2, &[complaint]).text(), "");
    }
}

#[test]
fn the_key_is_sent_before_connecting_over_either_transport() {
    for (via, connecting) in [("ssm", Action::StartSession), ("instance-connect", Action::OpenTunnel)] {
        let (rig, _server) = site();
        let finished = push(&rig, &format!("--target {TARGET} --push-key=~/key.pub --via {via}")).run();
        assert_eq!(finished.succeeds().text(), "SSH-2.0");
        let position = |action| rig.sim.calls().iter().position(|call| call.action == action).unwrap();
        assert!(position(Action::SendSSHPublicKey) < position(connecting));
        let expected =
            json!({ "InstanceId": TARGET, "InstanceOSUser": "ec2-user", "SSHPublicKey": public_key() });
        assert_eq!(rig.sim.view().last(Action::SendSSHPublicKey).parameters, expected);
    }
}

#[test]
fn the_key_goes_to_the_node_that_the_connection_uses() {
    let (rig, _server) = site();
    let address = |id: &str| format!("10.0.0.{}", &id[id.len() - 2..]);
    for id in (10..50).map(|number| format!("i-0aaaaaaaaaaaaaa{number}")) {
        rig.sim.add_target(Target::new(&id).tag("Name", "web").address(&address(&id)));
    }
    let pushed_to = |via| {
        push(&rig, &format!("--target web --any --push-key key.pub --via {via}")).run().succeeds();
        rig.sim.view().last(Action::SendSSHPublicKey).parameters["InstanceId"].as_str().unwrap().to_owned()
    };
    assert_eq!(pushed_to("ssm"), rig.sim.sessions()[0].target);
    let id = pushed_to("instance-connect");
    assert_eq!(rig.sim.view().last(Action::OpenTunnel).parameters["privateIpAddress"], address(&id));
}

#[test]
fn anything_but_one_public_key_is_refused_before_any_call() {
    let (rig, _server) = site();
    for (content, complaint) in [
        (PRIVATE_KEY.to_owned(), "a private key"),
        (format!("{}\n{PRIVATE_KEY}", public_key()), "a private key"),
        ("PuTTY-User-Key-File-3: ssh-ed25519\nc2VjcmV0".into(), "a private key"),
        ("ssh-ed25519 c2VjcmV0".into(), "not one OpenSSH public key"),
        (String::new(), "not one OpenSSH public key"),
    ] {
        rig.write("wrong.pub", content);
        let finished = push(&rig, &format!("-vv --target {TARGET} --push-key wrong.pub")).run();
        assert!(!finished.exits(2, &[complaint, ".pub"]).stderr.contains("c2VjcmV0"));
    }
    push(&rig, &format!("--target {TARGET} --push-key absent.pub")).run().exits(2, &["absent.pub"]);
    push(&rig, "--target mi-0123456789abcdef0 --push-key key.pub").run().exits(2, &["not an EC2 instance"]);
    rig.tunnel(&format!("stdio --target {TARGET} --push-key key.pub")).run().exits(2, &["--user"]);
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn a_key_that_is_not_taken_starts_no_session() {
    let (rig, _server) = site();
    let push = |target| push(&rig, &format!("--target {target} --push-key key.pub")).run();
    push("i-0aaaaaaaaaaaaaaaa").exits(4, &["can't send the key", "not found"]);
    rig.sim.add_target(Target::new(TARGET).state(InstanceState::Stopped));
    push(TARGET).exits(4, &["not running"]);
    rig.sim.fault(Action::SendSSHPublicKey, Fault::Deny);
    push(TARGET).exits(3, &["permission for ec2-instance-connect:SendSSHPublicKey"]);
    assert_eq!(rig.sim.view().count(Action::StartSession), 0);
}

#[test]
fn a_pattern_with_a_target_reaches_each_host_and_never_the_target_itself() {
    let (rig, _bastion) = site();
    let behind = servers::serve(|mut stream| stream.write_all(b"db1"));
    rig.sim.map_port("db1.corp.internal", 22, behind.addr());
    for (hosts, typed) in [
        ("'*.corp.internal'", "db1.corp.internal"),
        ("'db?.corp.internal' --suffix .prod", "db1.corp.internal.prod"),
        ("db1.corp.internal --jump", "db1.corp.internal"),
    ] {
        let words = proxy_arguments(&stanza(&rig, &format!("{hosts} --target {TARGET}")));
        let words = words.iter().map(|word| word.replace("%h", typed).replace("%p", "22"));
        assert_eq!(rig.tunnel("").args(words).start().wait().succeeds().text(), "db1");
    }
    let config = |flags: &str| rig.tunnel(&format!("ssh-config {flags} --target {TARGET}")).run();
    config("db1.corp.internal").exits(0, &["will log in to", "pass --jump"]);
    config("db1 db2").exits(0, &["will log in to"]);
    assert_eq!(config("bastion").succeeds().stderr, "");
    config("'*.corp.internal' --push-key key.pub").exits(2, &["not to the hosts behind it"]);
}
