//! Accounts with several targets to choose from.

use ssm_sim::servers::{self, Server};
use ssm_sim::{Options, Platform, TARGET, Target};

use crate::Rig;

pub fn named(id: &str, name: &str) -> Target {
    Target::new(id).tag("Name", name)
}

/// Has an echo server on port 22 of every target.
pub fn rig_with(targets: impl IntoIterator<Item = Target>) -> (Rig, Server) {
    let (rig, echo) = (Rig::with(Options { tls: true, ..Options::default() }), servers::echo());
    rig.sim.remove_target(TARGET);
    targets.into_iter().for_each(|target| rig.sim.add_target(target));
    rig.sim.map_target_port(22, echo.addr());
    (rig, echo)
}

pub fn last_node(rig: &Rig) -> String {
    rig.sim.sessions().pop().unwrap().target
}

pub fn fleet() -> [Target; 5] {
    [
        named("i-1", "web").address("10.0.0.1"),
        named("i-2", "asleep").address("10.0.0.2").agent("3.0.1.0").offline(),
        named("i-3", "東京").address("10.0.0.3").platform(Platform::MacOs),
        Target::new("mi-4").address("10.0.0.4"),
        named("i-5", "bare").address("10.0.0.5").without_agent(),
    ]
}
