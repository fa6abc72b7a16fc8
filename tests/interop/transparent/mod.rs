//! `--transparent`, on an island whose router sees whatever leaves the laptop.

mod clusters;
mod command;
mod names;
mod refusals;
mod whole_network;

use std::io::{self, Write};
use std::process::Command;

use harness::island::{Island, as_plain_user, shared_binary};
use harness::programs::program;
use harness::{Process, Rig, Run};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Options, TARGET};

const ROUTES: &str = "--route *.corp.internal --route 10.0.0.0/16 --route fd00:1::/64";
/// Debian's Python, which every user can run.
const PYTHON: &str = "/usr/bin/python3";

/// A laptop with a plain user, and a simulator with hosts behind its target.
struct Site {
    rig: Rig,
    island: Island,
    servers: Vec<Server>,
}

impl Site {
    fn start() -> Self {
        Self::with(Options::default())
    }

    /// Each of its hosts sends its own name as a line, and then echoes.
    fn with(options: Options) -> Self {
        let island = Island::enter();
        let rig = Rig::with(options);
        island.add_plain_user(&rig);
        let mut site = Self { rig, island, servers: Vec::new() };
        for host in ["db.corp.internal", "cache.corp.internal", "10.0.1.5", "fd00:1::5"] {
            site.add_host(host, greeter(host));
        }
        site
    }

    fn add_host(&mut self, host: &str, server: Server) {
        self.rig.sim.map_host(host, server.addr());
        self.servers.push(server);
    }

    /// The binary, run by the plain user with arguments that have no spaces.
    fn tunnel(&self, arguments: &str) -> Command {
        let mut command = as_plain_user(&self.rig, shared_binary());
        command.args(arguments.split_whitespace());
        command
    }

    /// The plain user's `exec --transparent`, up to its command.
    fn exec(&self, flags: &str) -> Command {
        self.tunnel(&format!("exec --target {TARGET} --transparent {flags} --"))
    }

    /// Root's `forward --transparent`, once it is ready.
    fn forward(&self, flags: &str) -> Process {
        let process = self.rig.tunnel(&format!("forward --target {TARGET} --transparent {flags}")).start();
        process.wait_for_stderr("Forwarding connections to");
        process
    }

    /// A script that the plain user runs with no `exec` around it.
    fn python(&self, script: &str) -> Command {
        let mut command = as_plain_user(&self.rig, PYTHON);
        command.args(&python(script)[1..]);
        command
    }

    /// The destinations of the sessions so far, as AWS's audit log would have them.
    fn audited(&self) -> Vec<String> {
        let sessions = self.rig.sim.sessions();
        sessions
            .iter()
            .map(|it| format!("{} {}", it.parameters["host"], it.parameters["portNumber"]))
            .collect()
    }

    #[track_caller]
    fn assert_nothing_routed_left(&self) {
        let queries = self.island.internet.queries();
        assert!(!queries.iter().any(|name| name.contains("corp") || name.ends_with(".arpa")), "{queries:?}");
        let dialled = self.island.internet.dialled();
        let is_public = |text: String| text.starts_with("203.0.113.") || text.starts_with("2001:db8:");
        assert!(dialled.iter().all(|address| is_public(address.to_string())), "{dialled:?}");
    }

    /// All of the laptop's rules, interfaces and routes.
    fn network_state(&self) -> String {
        let rules = self.rig.command(program("nft")).args(["list", "ruleset"]).run().succeeds().text();
        // The link's own address of IPv6 comes a moment after the link.
        let state = ["-brief link", "-4 route show table all", "-6 route show table main", "rule"];
        rules + &state.map(|it| self.island.laptop.ip(it)).concat()
    }
}

fn greeter(name: &str) -> Server {
    let line = format!("{name}\n");
    servers::serve(move |mut client| {
        client.write_all(line.as_bytes())?;
        io::copy(&mut &client, &mut &client).map(drop)
    })
}

/// The command that runs a script, whose lines may all be indented alike.
fn python(script: &str) -> [String; 3] {
    [PYTHON.into(), "-c".into(), format!("{}\nif True:\n {script}", include_str!("prelude.py"))]
}
