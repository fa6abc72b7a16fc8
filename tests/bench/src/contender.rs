//! The two sets of tools, started in the same way.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use harness::programs::{program, search_path};
use harness::{PATIENCE, Process, Rig, Run, Signal, free_port};
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use ssm_sim::{Options, Rule, TARGET};

use crate::usage::Usage;

const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Contender {
    Aws,
    /// A build of ssm-tunnel.
    Ours(&'static Path),
}

/// A forward to `destination`, with a simulator of its own.
pub struct Tunnel {
    contender: Contender,
    process: Process,
    pub port: u16,
    pub launched: Instant,
    pub rig: Rig,
}

impl Contender {
    /// The simulator has the gateway's limits on. We fail the run if we break a rule, but conda-forge's plugin
    /// doesn't sign its websocket, and can use a sequence number twice.
    pub fn rig(self, round_trip_ms: u64) -> Rig {
        let is_aws = self == Self::Aws;
        let tolerate = if is_aws { vec![Rule::Sequence] } else { Vec::new() };
        let rig =
            Rig::with(Options { tls: true, allow_unsigned_upgrade: is_aws, tolerate, ..Options::default() });
        rig.sim.set(|settings| settings.round_trip = Duration::from_millis(round_trip_ms));
        // Both pay for reading a full set of roots, as they would in life.
        let read = |path| std::fs::read(path).unwrap();
        rig.write("roots.pem", [read(SYSTEM_ROOTS.as_ref()), read(rig.sim.ca_file().unwrap())].concat());
        rig
    }

    pub fn command(self, rig: &Rig, arguments: &str) -> Command {
        match self {
            Self::Aws => Self::any_command(rig, &program("aws"), arguments),
            Self::Ours(binary) => Self::any_command(rig, binary, arguments),
        }
    }

    /// Any program, with what either contender needs.
    pub fn any_command(rig: &Rig, program: &Path, arguments: &str) -> Command {
        let mut command = rig.command(program);
        command.args(arguments.split_whitespace()).env("PATH", search_path());
        command.envs(["AWS_CA_BUNDLE", "SSL_CERT_FILE"].map(|name| (name, rig.home().join("roots.pem"))));
        command
    }

    /// Returns at once. `flags` are for ssm-tunnel alone.
    pub fn launch(self, destination: SocketAddr, round_trip_ms: u64, flags: &str) -> Tunnel {
        let (rig, port) = (self.rig(round_trip_ms), free_port());
        rig.sim.map_host("db.internal", destination);
        let arguments = match self {
            Self::Aws => format!(
                "ssm start-session --target {TARGET} --document-name AWS-StartPortForwardingSessionToRemoteHost
                 --parameters host=db.internal,portNumber=5432,localPortNumber={port}"
            ),
            Self::Ours(_) => format!("forward --target {TARGET} --remote-host db.internal --port 5432 --local-port {port} {flags}"),
        };
        self.start(self.command(&rig, &arguments), port, rig)
    }

    /// Starts a command that is to listen on `port`.
    pub fn start(self, mut command: Command, port: u16, rig: Rig) -> Tunnel {
        let launched = Instant::now();
        Tunnel { contender: self, process: command.process_group(0).start(), port, launched, rig }
    }

    /// Returns when the forward says that it is ready.
    pub fn open(self, destination: SocketAddr, round_trip_ms: u64, flags: &str) -> Tunnel {
        let mut tunnel = self.launch(destination, round_trip_ms, flags);
        match self {
            Self::Aws => while !tunnel.process.stdout_line().contains("Waiting for connections") {},
            Self::Ours(_) => tunnel.process.wait_for_stderr("Forwarding"),
        }
        tunnel
    }
}

impl Tunnel {
    /// Waits for the port to be bound, if it isn't yet.
    pub fn connect(&self) -> TcpStream {
        loop {
            match TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)) {
                Err(error)
                    if error.kind() == ErrorKind::ConnectionRefused && self.launched.elapsed() < PATIENCE =>
                {
                    std::thread::sleep(Duration::from_micros(500));
                }
                stream => {
                    let stream = stream.unwrap();
                    stream.set_nodelay(true).and(stream.set_read_timeout(Some(PATIENCE))).unwrap();
                    return stream;
                }
            }
        }
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// For AWS's tools, of the CLI and the plugin together.
    pub fn usage(&self) -> Usage {
        let usage = Usage::of_family(self.process.id());
        assert_eq!(usage.processes, if self.contender == Contender::Aws { 2 } else { 1 });
        usage
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.process.id() as i32), Signal::SIGKILL);
    }
}
