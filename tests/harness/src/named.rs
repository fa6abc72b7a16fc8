//! Tunnels that have a name, and the host that they lead to.

use std::process::Command;

use ssm_sim::TARGET;
use ssm_sim::servers::{self, Server};

use crate::{Rig, Run};

/// The folder, under the home, where tunnels are registered.
pub const STATE: &str = ".local/state/ssm-tunnel/tunnels";

/// Has an echo server as the host `db.internal`.
pub fn start() -> (Rig, Server) {
    let (rig, echo) = (Rig::start(), servers::echo());
    rig.sim.map_host("db.internal", echo.addr());
    (rig, echo)
}

pub fn names(rig: &Rig) -> Vec<String> {
    rig.status().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

pub fn detach(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!(
        "forward --target {TARGET} --remote-host db.internal --port 80 --detach --json {arguments}"
    ))
}

pub fn port_of(command: &mut Command) -> u16 {
    command.run().succeeds().json()["local_port"].as_u64().unwrap() as u16
}
