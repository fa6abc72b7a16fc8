//! tinyproxy, with a password, and leading only to the simulator.

use std::path::PathBuf;

use crate::programs::program;
use crate::{Process, Rig, Run, eventually, free_port};

pub struct Tinyproxy {
    port: u16,
    log: PathBuf,
    _process: Process,
}

impl Tinyproxy {
    pub const USER: &str = "jo";
    pub const PASSWORD: &str = "proxy-password";

    pub fn start(rig: &Rig) -> Self {
        let (port, log) = (free_port(), rig.write("tinyproxy.log", ""));
        rig.write("tinyproxy.hosts", "^localhost$\n");
        let settings = [
            format!("Listen 127.0.0.1\nPort {port}"),
            format!("BasicAuth {} {}", Self::USER, Self::PASSWORD),
            format!("ConnectPort {}", rig.sim.addr().port()),
            "Filter \"tinyproxy.hosts\"\nFilterDefaultDeny Yes".into(),
            "LogFile \"tinyproxy.log\"\nLogLevel Info\n".into(),
        ];
        let config = rig.write("tinyproxy.conf", settings.join("\n"));
        let process = rig.command(program("tinyproxy")).args(["-d", "-c"]).arg(config).start();
        let proxy = Self { port, log, _process: process };
        eventually("tinyproxy to listen", || (proxy.logged("Accepting connections") > 0).then_some(()));
        proxy
    }

    pub fn url(&self, password: &str) -> String {
        format!("http://{}:{password}@127.0.0.1:{}", Self::USER, self.port)
    }

    /// How many tunnels it has been asked for.
    pub fn requests(&self) -> usize {
        self.logged("CONNECT localhost:")
    }

    fn logged(&self, text: &str) -> usize {
        std::fs::read_to_string(&self.log).unwrap_or_default().matches(text).count()
    }
}
