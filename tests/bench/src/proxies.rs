//! `-D` beside `ssh -D`, whose own connection goes through AWS's CLI and plugin.

use std::thread;
use std::time::Instant;

use harness::daemons::Sshd;
use harness::programs::{program, search_path};
use harness::{free_port, socks};
use ssm_sim::TARGET;
use ssm_sim::servers::Server;

use crate::contender::{Contender, Tunnel};
use crate::measures::{MIB, Measure, ROUND_TRIP_MS, ROUND_TRIPS, exchange, higher, lower, sized_server};
use crate::median;

pub const MEASURES: &[Measure] = &[
    lower("Proxy: a request to a host in use", ROUND_TRIPS, 3, |it| requests(it, |_| 0)),
    lower("Proxy: the first request to a host", ROUND_TRIPS, 3, |it| requests(it, |turn| turn)),
    higher("Proxy: downloads from four hosts", "MB/s", 1, downloads),
];

const HOSTS: usize = 6;

/// A proxy that has served a request to its first host.
struct Proxy {
    tunnel: Tunnel,
    /// Each host's name, as this contender's far end knows it.
    hosts: Vec<(String, Server)>,
    _sshd: Sshd,
}

impl Proxy {
    fn open(contender: Contender) -> Self {
        let (rig, port, sshd) = (contender.rig(ROUND_TRIP_MS), free_port(), Sshd::start());
        rig.sim.map_target_port(22, sshd.addr());
        let host = |number| {
            let (name, server) = (format!("host-{number}.internal"), sized_server());
            rig.sim.map_host(&name, server.addr());
            (if contender != Contender::Aws { name } else { server.addr().ip().to_string() }, server)
        };
        let hosts = (0..HOSTS).map(host).collect();
        let mut command = contender.command(&rig, &format!("forward --target {TARGET} -D {port}"));
        if contender == Contender::Aws {
            let plugin = "aws ssm start-session --target %h --document-name AWS-StartSSHSession --parameters portNumber=%p";
            command = rig.command(program("ssh"));
            command.env("PATH", search_path()).arg("-F").arg(sshd.client_config(plugin));
            command.args(["-N", "-D", &format!("127.0.0.1:{port}"), TARGET]);
        }
        let proxy = Self { tunnel: contender.start(command, port, rig), hosts, _sshd: sshd };
        drop(proxy.tunnel.connect());
        proxy.fetch(0, 1);
        proxy
    }

    fn fetch(&self, host: usize, size: u64) -> f64 {
        let (name, server) = &self.hosts[host];
        exchange(|| socks(self.tunnel.port, name, server.port()).unwrap(), 100, size)
    }
}

/// `host` chooses where the request of each turn goes.
pub fn requests(contender: Contender, host: fn(usize) -> usize) -> f64 {
    let proxy = Proxy::open(contender);
    median((1..HOSTS).map(|turn| proxy.fetch(host(turn), 100)).collect()) * 1000.0 / ROUND_TRIP_MS as f64
}

/// The hosts are new, so starting their sessions is part of the time.
fn downloads(contender: Contender) -> f64 {
    let (proxy, size, start) = (&Proxy::open(contender), 8 * MIB, Instant::now());
    thread::scope(|scope| (1..=4).for_each(|host| drop(scope.spawn(move || proxy.fetch(host, size)))));
    (4 * size) as f64 / 1e6 / start.elapsed().as_secs_f64()
}
