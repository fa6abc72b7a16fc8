//! OpenSSH's own clients, with `stdio` as their `ProxyCommand`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use aws_lc_rs::digest::{SHA256, digest};
use harness::daemons::Sshd;
use harness::programs::program;
use harness::{Rig, Run, binary, random_bytes};
use nix::unistd::{Uid, User};
use ssm_sim::{Action, Call, SessionInfo, TARGET, Target, View};

use crate::outages::{CLOSES_AND_CUTS, inflict};

/// A target that runs sshd, and shares this machine's files.
struct Host {
    sshd: Sshd,
    rig: Rig,
}

#[derive(Clone, Copy)]
enum Direction {
    Up,
    Down,
}

impl Host {
    fn start() -> Self {
        let (rig, sshd) = (Rig::start(), Sshd::start());
        rig.sim.map_target_port(22, sshd.addr());
        Self { sshd, rig }
    }

    fn client(&self, name: &str) -> Command {
        let binary = binary().display().to_string();
        let proxy_command = format!("{} stdio --target %h --port %p", shell_words::quote(&binary));
        let mut command = self.rig.command(program(name));
        command.arg("-F").arg(self.sshd.client_config(&proxy_command));
        command
    }

    /// Copies `len` random bytes, runs `meanwhile`, and checks the copy.
    fn copy(&self, direction: Direction, len: usize, meanwhile: impl FnOnce()) {
        let (original, copy) =
            (self.rig.write("original", random_bytes(1, len)), self.rig.home().join("copy"));
        let (from, to) = match direction {
            Direction::Up => (original.display().to_string(), format!("{TARGET}:{}", copy.display())),
            Direction::Down => (format!("{TARGET}:{}", original.display()), copy.display().to_string()),
        };
        let mut scp = self.client("scp").args([from, to]).start();
        meanwhile();
        scp.wait().succeeds();
        assert_eq!(sha256(&copy), sha256(&original));
        assert_eq!(self.rig.sim.wait_for("the session to end", View::all_ended).sessions.len(), 1);
    }
}

fn sha256(path: &Path) -> String {
    hex::encode(digest(&SHA256, &fs::read(path).unwrap()))
}

#[test]
fn ssh_runs_a_command_and_leaves_no_session_open() {
    let host = Host::start();
    let finished = host.client("ssh").args([TARGET, "tr a-z A-Z; echo oh >&2; exit 42"]).feed("hello\n");
    assert_eq!((finished.code, &*finished.text(), &*finished.stderr), (Some(42), "HELLO\n", "oh\n"));
    let view = host.rig.sim.wait_for("the session to end", View::all_ended);
    assert_eq!(view.sessions[0].document, "AWS-StartSSHSession");
}

#[test]
fn the_printed_stanza_works_from_an_awkward_path_with_no_search_path() {
    const FOLDER: &str = r#"My Tools/it's "100%h" #1 $HOME \"#;
    let Host { sshd, rig } = &Host::start();
    let private = rig.write(&format!("{FOLDER}/key"), sshd.user_key());
    fs::set_permissions(&private, fs::Permissions::from_mode(0o600)).unwrap();
    let public = rig.command(program("ssh-keygen")).arg("-yf").arg(&private).run().succeeds().text();
    let public_file = rig.write(&format!("{FOLDER}/key.pub"), &public);
    // Another process makes the copy: a file that this one had open for writing could be too busy to run.
    let installed = private.with_file_name("ssm-tunnel");
    rig.command("cp").arg(binary()).arg(&installed).run().succeeds();

    let user = User::from_uid(Uid::effective()).unwrap().unwrap().name;
    let mut ssh_config = rig.command(installed);
    ssh_config.args(["ssh-config", "--region", "eu-west-1", "--user", &user, "--push-key"]).arg(public_file);
    rig.write("config", ssh_config.run().succeeds().text());
    let known_hosts = rig.write("known_hosts", format!("* {}", sshd.host_key()));

    for shell in ["/bin/sh", "/bin/bash"] {
        let mut ssh = rig.command(program("ssh"));
        ssh.env("PATH", "").env("SHELL", shell).env_remove("AWS_REGION");
        ssh.args(["-F", "config", "-oBatchMode=yes", "-oIdentitiesOnly=yes"]);
        ssh.arg(format!("-oUserKnownHostsFile={}", known_hosts.display()));
        assert_eq!(ssh.args([TARGET, "echo hello"]).run().succeeds().text(), "hello\n");
    }
    let view = rig.sim.wait_for("the sessions to end", View::all_ended);
    let Call { action, region, parameters, .. } = &view.calls[0];
    assert_eq!((*action, &**region), (Action::SendSSHPublicKey, "eu-west-1"));
    assert_eq!(parameters["InstanceOSUser"], user);
    assert!(public.starts_with(parameters["SSHPublicKey"].as_str().unwrap()));
}

#[test]
fn a_suffix_chooses_the_stanza_and_shared_commands_use_one_session() {
    let Host { sshd, rig } = &Host::start();
    rig.sim.add_target(Target::new(TARGET).tag("Name", "bastion"));
    let stanza = |arguments| rig.tunnel(&format!("ssh-config {arguments}")).run().succeeds().text();
    let stanzas =
        ["--region eu-west-1 --suffix .dev", "--region eu-west-2 --suffix .prod --share"].map(stanza);
    let login = fs::read_to_string(sshd.client_config("false")).unwrap();
    let config = rig.write(".ssh/config", format!("{}Host *\n{login}", stanzas.concat()));
    let ssh = |arguments: &[&str]| rig.command(program("ssh")).arg("-F").arg(&config).args(arguments).run();

    for host in ["bastion.dev"].into_iter().chain(["bastion.prod"; 10]) {
        assert_eq!(ssh(&[host, "echo hello"]).succeeds().text(), "hello\n");
    }
    ssh(&["-O", "exit", "bastion.prod"]).succeeds();
    let view = rig.sim.wait_for("the sessions to end", View::all_ended);
    let starts = view.calls.iter().filter(|call| call.action == Action::StartSession);
    assert_eq!(starts.map(|call| &call.region).collect::<Vec<_>>(), ["eu-west-1", "eu-west-2"]);
}

#[test]
fn a_pattern_jumps_to_each_host_and_never_logs_in_to_the_target() {
    let rig = Rig::start();
    let sshd = Sshd::start();
    rig.sim.add_target(Target::new(TARGET).tag("Name", "bastion"));
    rig.sim.map_host("db1.corp.internal", sshd.addr());
    let stanza = |flags| {
        rig.tunnel(&format!("ssh-config *.corp.internal --target bastion {flags}")).run().succeeds().text()
    };
    let login = fs::read_to_string(sshd.client_config("false")).unwrap();
    let config =
        rig.write(".ssh/config", format!("{}{}Host *\n{login}", stanza(""), stanza("--suffix .prod")));
    let ssh = |host| rig.command(program("ssh")).arg("-F").arg(&config).args([host, "echo hello"]).run();

    for host in ["db1.corp.internal", "db1.corp.internal.prod"] {
        assert_eq!(ssh(host).succeeds().text(), "hello\n");
        let parameters = rig.sim.view().last(Action::StartSession).parameters.clone();
        assert_eq!(parameters["Parameters"]["host"][0], "db1.corp.internal");
    }
    ssh("db2.corp.internal").exits(255, &["db2.corp.internal"]);
}

#[test]
fn scp_uploads_ten_megabytes() {
    Host::start().copy(Direction::Up, 10_000_000, || {});
}

#[test]
fn scp_downloads_ten_megabytes() {
    Host::start().copy(Direction::Down, 10_000_000, || {});
}

#[test]
fn an_upload_lives_through_closes_and_cuts() {
    copy_through_outages(Direction::Up);
}

#[test]
fn a_download_lives_through_closes_and_cuts() {
    copy_through_outages(Direction::Down);
}

fn copy_through_outages(direction: Direction) {
    let host = Host::start();
    let carried = |session: &SessionInfo| session.from_client.bytes + session.from_agent.bytes;
    host.copy(direction, 4_000_000, || {
        for (outage, step) in CLOSES_AND_CUTS.into_iter().zip(1..) {
            let is_due = |view: &View| view.sessions.iter().any(|session| carried(session) > step * 300_000);
            host.rig.sim.wait_for("the copy to get further", is_due);
            inflict(&host.rig.sim, outage);
        }
    });
}
