//! AWS's own CLI and plugin, as a check on the simulator and on our tokens.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use harness::programs::{program, search_path};
use harness::{Finished, Rig, Run, Signal, assert_echoes, connect, free_port, random_bytes};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use serde_json::Value;
use ssm_sim::{Options, TARGET, servers};

fn aws(rig: &Rig, arguments: &str) -> Command {
    let mut command = rig.command(program("aws"));
    command.args(arguments.split_whitespace()).env("PATH", search_path());
    command
}

/// The plugin would outlive a CLI that was killed alone.
struct ProcessGroup(u32);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if thread::panicking() {
            let _ = killpg(Pid::from_raw(self.0 as i32), Signal::SIGKILL);
        }
    }
}

#[test]
fn the_plugin_forwards_a_port_through_the_simulator() {
    program("session-manager-plugin");
    let rig = Rig::with(Options { allow_unsigned_upgrade: true, ..Options::default() });
    let (echo, port) = (servers::echo(), free_port());
    rig.sim.map_port("db.internal", 5432, echo.addr());
    let arguments = format!(
        "ssm start-session --target {TARGET} --document-name AWS-StartPortForwardingSessionToRemoteHost
         --parameters host=db.internal,portNumber=5432,localPortNumber={port}"
    );
    let mut cli = aws(&rig, &arguments).process_group(0).start();
    let _group = ProcessGroup(cli.id());
    while !cli.stdout_line().contains("Waiting for connections") {}

    let connections = [connect(port), connect(port)];
    for (connection, seed) in connections.iter().zip(0..) {
        assert_echoes(connection, &random_bytes(seed, 100_000));
    }
    // The gateway ends it, because an interrupted plugin can send two messages with one number.
    rig.sim.all_sessions().end("That is all.");
    let said = cli.wait().succeeds().text();
    assert!(said.contains("That is all."), "{said}");
}

#[test]
fn our_token_equals_the_clis() {
    assert_same_credential(&[]);
}

#[test]
fn our_token_equals_the_clis_with_a_session_token() {
    assert_same_credential(&[("AWS_SESSION_TOKEN", "Dummy/session+token==")]);
}

#[test]
fn our_rds_token_equals_the_clis() {
    let arguments = "--region eu-west-1 --hostname db.abc.eu-west-1.rds.amazonaws.com --port 5432 --username é+a&b=%41/~*";
    let (ours, theirs) = in_the_same_second(
        &format!("rds token {arguments}"),
        &format!("rds generate-db-auth-token {arguments}"),
        &[("AWS_SESSION_TOKEN", "Dummy/session+token==")],
        Finished::text,
    );
    assert_eq!(ours.text(), theirs.text());
}

fn assert_same_credential(variables: &[(&str, &str)]) {
    const ARGUMENTS: &str = "--region eu-west-1 eks get-token --cluster-name prod --output json";
    let (ours, theirs) = in_the_same_second(ARGUMENTS, ARGUMENTS, variables, |it| signed_url(&it.json()));
    let (ours, theirs) = (ours.json(), theirs.json());
    assert_eq!(signed_url(&ours), signed_url(&theirs));
    for field in ["/kind", "/apiVersion", "/spec", "/status/token"] {
        assert_eq!(ours.pointer(field), theirs.pointer(field));
    }
}

/// Neither program takes a time, so ours signs in every second for which the CLI runs.
fn in_the_same_second(
    our_arguments: &str,
    their_arguments: &str,
    variables: &[(&str, &str)],
    url_in: fn(&Finished) -> String,
) -> (Finished, Finished) {
    let signing_time = |output: &Finished| {
        url_in(output).split('&').find_map(|pair| pair.strip_prefix("X-Amz-Date=")).unwrap().to_owned()
    };
    let (rig, nowhere) = (Rig::start(), servers::closed_port());
    // The CLI would sign for the simulator's host. Without it, the proxy stops any request from leaving.
    let offline = |mut command: Command| {
        command.env_remove("AWS_ENDPOINT_URL").env("HTTPS_PROXY", format!("http://{}", nowhere.addr()));
        command.envs(variables.iter().copied());
        command
    };
    // A busy machine can make ours miss a second.
    for _ in 0..5 {
        let mut ours = BTreeMap::new();
        let mut cli = offline(aws(&rig, their_arguments)).start();
        while cli.is_running() {
            let output = offline(rig.tunnel(our_arguments)).run().succeeds();
            ours.insert(signing_time(&output), output);
            thread::sleep(Duration::from_millis(100));
        }
        let theirs = cli.wait().succeeds();
        if let Some(ours) = ours.remove(&signing_time(&theirs)) {
            return (ours, theirs);
        }
    }
    panic!("the two never signed in the same second");
}

fn signed_url(credential: &Value) -> String {
    let encoded = credential["status"]["token"].as_str().unwrap().strip_prefix("k8s-aws-v1.").unwrap();
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap()).unwrap()
}
