//! A user whose credentials come from somewhere other than the environment.

pub mod sso;

use std::process::Command;

use ssm_sim::{ACCESS_KEY, ACCOUNT, Action, Call, Outcome, SECRET_KEY, TARGET, servers};

use crate::ends::{Destination, Ends};
use crate::{Finished, Forward, Rig, Run};

/// One moment, as various programs write it.
pub const FUTURE_TIMES: [&str; 5] = [
    "2131-05-01T09:00:00-05:00",
    "2131-05-01 14:00:00+0000",
    "2131-05-01T14:00:00UTC",
    "2131-05-01t14:00:00.000000z",
    "2131-05-01 19:30:00 +05:30",
];

/// Someone with no keys in the environment.
pub struct User {
    pub rig: Rig,
    pub greeter: servers::Server,
}

/// A `forward` with one connection open.
pub struct Tunnel {
    pub forward: Forward,
    pub ends: Ends,
    pub _destination: Destination,
}

impl User {
    /// The profile `base` has the simulator's own keys.
    pub fn with_config(config: &str) -> Self {
        let rig = Rig::start();
        rig.write(".aws/config", config);
        let keys =
            format!("[base]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n");
        rig.write(".aws/credentials", keys);
        let greeter = servers::serve(|mut stream| std::io::Write::write_all(&mut stream, b"hello"));
        Self { rig, greeter }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.rig.tunnel(&format!("-vv {arguments}"));
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        command
    }

    /// A `stdio` to a server that says hello and hangs up.
    pub fn visit(&self, arguments: &str) -> Command {
        self.command(&format!("stdio --target {TARGET} --port {} {arguments}", self.greeter.port()))
    }

    /// Checks how a command ended, and that it gave nothing away.
    #[track_caller]
    pub fn check(&self, finished: Finished, code: i32, fragments: &[&str]) -> Finished {
        let finished = finished.exits(code, fragments);
        let stderr = &finished.stderr;
        assert!(stderr.contains("getting credentials from"), "this was not verbose:\n{stderr}");
        for secret in self.rig.sim.secrets() {
            // The longest plain run, which survives any escaping.
            let plain = secret.split(['/', '+', '=']).max_by_key(|part| part.len()).unwrap();
            let sought = if plain.len() < 16 { &secret } else { plain };
            assert!(!stderr.contains(sought), "{secret} is in stderr:\n{stderr}");
        }
        let has_signature = stderr.split(|c: char| !c.is_ascii_hexdigit()).any(|run| run.len() >= 64);
        assert!(!has_signature && !stderr.contains("Signature="), "a signature is in stderr:\n{stderr}");
        finished
    }

    /// Runs a visit, whose session must be started by a caller with `name` in its ARN.
    #[track_caller]
    pub fn gets_in_as(&self, name: &str, visit: &mut Command) {
        assert_eq!(self.check(visit.start().wait(), 0, &[]).text(), "hello");
        let caller = self.last(Action::StartSession).identity.unwrap();
        assert!(caller.contains(name), "{caller}");
    }

    #[track_caller]
    pub fn is_stopped(&self, visit: &mut Command, code: i32, fragments: &[&str]) -> Finished {
        let finished = self.check(visit.run(), code, fragments);
        assert_eq!(finished.text(), "");
        finished
    }

    pub fn count(&self, action: Action) -> usize {
        self.rig.sim.view().count(action)
    }

    #[track_caller]
    pub fn last(&self, action: Action) -> Call {
        self.rig.sim.view().last(action)
    }

    pub fn open_tunnel(&self, arguments: &str) -> Tunnel {
        let destination = Destination::start();
        let arguments =
            format!("forward --target {TARGET} --local-port 0 --port {} {arguments}", destination.port());
        let forward = Forward::start(&mut self.command(&arguments));
        let ends = destination.connect_through(forward.port());
        ends.converse();
        Tunnel { forward, ends, _destination: destination }
    }

    /// Checks that the one session is resumed with other keys than it began with, and that its connection lives.
    #[track_caller]
    pub fn resumes_with_new_keys(&self, mut tunnel: Tunnel) -> Finished {
        self.rig.sim.wait_for("a new link", |view| view.sessions[0].connections >= 2);
        tunnel.ends.converse();
        let resume = self.last(Action::ResumeSession);
        assert_eq!(resume.outcome, Outcome::Ok);
        assert_ne!(resume.access_key, self.last(Action::StartSession).access_key);
        assert_eq!(self.rig.sim.sessions().len(), 1);
        self.check(tunnel.forward.process.stop(), 0, &[])
    }
}

pub fn role_arn(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:role/{name}")
}

/// A profile for the role of the same name.
pub fn role_profile(name: &str, source: &str) -> String {
    format!("[profile {name}]\nrole_arn = {}\nsource_profile = {source}\n", role_arn(name))
}
