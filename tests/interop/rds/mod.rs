//! Logins with real clients, to real servers that take only IAM tokens over TLS.

mod mysql;
mod postgres;

use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use harness::programs::{in_node, program, search_path};
use harness::rds::HOST;
use harness::{Finished, Rig, Run};
use ssm_sim::TARGET;

/// An account whose database `orders` is a real server.
struct Site<Server> {
    rig: Arc<Rig>,
    server: Server,
    certificate: String,
}

impl<Server> Site<Server> {
    fn new(rig: Arc<Rig>, server: Server, address: SocketAddr, certificate: &str) -> Self {
        rig.sim.map_host(HOST, address);
        rig.sim.publish_rds_bundle(certificate);
        Self { rig, server, certificate: certificate.into() }
    }

    /// An `exec` that logs in as `app`, and awaits its command.
    fn exec(&self) -> Command {
        self.exec_with("--rds orders --rds-user app")
    }

    fn exec_with(&self, flags: &str) -> Command {
        let mut exec = self.rig.tunnel(&format!("-vv exec --target {TARGET} {flags} --"));
        exec.env("PATH", search_path());
        exec
    }

    /// Runs Login.java with a driver from Debian, and with what is to follow the port in its URL.
    #[track_caller]
    fn java(&self, driver: &str, scheme: &str, rest: &str, sleep: &str) -> String {
        let source = self.rig.write("Login.java", include_str!("Login.java"));
        let mut exec = self.exec();
        exec.arg(program("java")).args(["-cp", &format!("/usr/share/java/{driver}.jar")]).arg(source);
        succeeds(exec.args([&format!("jdbc:{scheme}://{{host}}:{{port}}/{rest}"), sleep]))
    }

    #[track_caller]
    fn node(&self, script: &str) -> String {
        let mut exec = self.exec();
        succeeds(
            exec.env("NODE_PATH", in_node("lib/node_modules")).arg(in_node("bin/node")).args(["-e", script]),
        )
    }
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    without_token(command.run()).succeeds().text()
}

#[track_caller]
fn fails(command: &mut Command, code: i32, fragments: &[&str]) {
    without_token(command.run()).exits(code, fragments);
}

#[track_caller]
fn without_token(finished: Finished) -> Finished {
    assert!(
        !finished.stderr.contains("X-Amz-") && !finished.text().contains("X-Amz-"),
        "{}",
        finished.stderr
    );
    finished
}
