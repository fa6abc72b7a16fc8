//! A plain user's `exec --transparent` beside `exec -D`, on an island.

use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;
use std::time::Instant;

use harness::island::{Island, Network, PLAIN_USER, shared_binary};
use harness::{Process, Rig, Run, binary, resident_bytes, socks};
use ssm_sim::TARGET;
use ssm_sim::servers::Server;

use crate::contender::Contender;
use crate::measures::{MIB, ROUND_TRIP_MS, ROUND_TRIPS, exchange, sized_server};
use crate::{build, median, with_unit};

pub const WORD: &str = "Transparent";

const HOSTS: usize = 6;

/// A name, a unit, a number of runs, and the measure itself.
type Measure = (&'static str, &'static str, usize, fn(&Site) -> f64);

const MEASURES: &[Measure] = &[
    ("A request to a host in use", ROUND_TRIPS, 5, |site| requests(site, |_| 0)),
    ("The first request to a host", ROUND_TRIPS, 3, |site| requests(site, |turn| turn)),
    ("One download", "MB/s", 3, download),
    ("Launch to the command's start", "ms", 21, |site| site.exec().launch_time),
    ("Launch to exit, for `true`", "ms", 21, launch_to_exit),
    ("A download from a host that is not routed", "MB/s", 3, direct_download),
    ("Memory after 10,000 names are looked up", "MiB", 1, memory_after_names),
];

#[derive(Clone, Copy, PartialEq)]
enum Front {
    Socks,
    Transparent,
}

/// A simulator, with hosts behind its target.
struct Site {
    front: Front,
    rig: Rig,
    server: Server,
}

/// A running `exec`, whose command only waits.
struct Exec<'a> {
    site: &'a Site,
    process: Process,
    /// The milliseconds that the command took to start.
    launch_time: f64,
    network: Network,
    proxy_port: Option<u16>,
}

pub fn print_table() {
    println!("| Measure | `-D` | `--transparent` |\n|---|--:|--:|");
    for &(name, unit, runs, measure) in MEASURES {
        let run = |front| thread::spawn(move || measure(&Site::start(front))).join().unwrap();
        let turns = (0..runs).map(|_| (run(Front::Socks), run(Front::Transparent)));
        let (socks, transparent) = turns.unzip();
        let [socks, transparent] = [socks, transparent].map(|values| with_unit(median(values), unit));
        println!("| {name} | {socks} | {transparent} |");
    }
}

impl Site {
    fn start(front: Front) -> Self {
        let island = Island::enter();
        let rig = build(binary()).rig(ROUND_TRIP_MS);
        island.add_plain_user(&rig);
        let server = sized_server();
        for number in 0..HOSTS {
            rig.sim.map_host(&host(number), server.addr());
        }
        Self { front, rig, server }
    }

    fn command(&self) -> Command {
        let flag = if self.front == Front::Socks { "-D 0" } else { "--transparent" };
        let arguments = format!("exec --target {TARGET} {flag} --route *.corp.internal --");
        let mut command = Contender::any_command(&self.rig, &shared_binary(), &arguments);
        command.uid(PLAIN_USER).gid(PLAIN_USER);
        command.env("PATH", "/usr/bin:/bin");
        command
    }

    fn exec(&self) -> Exec<'_> {
        let launched = Instant::now();
        let mut process = self.command().args(["sh", "-c", "echo $$ $SSM_TUNNEL_PORT; exec cat"]).start();
        let line = process.stdout_line();
        let launch_time = launched.elapsed().as_secs_f64() * 1000.0;
        let mut words = line.split_whitespace();
        let network = Network::of_process(words.next().unwrap());
        Exec {
            site: self,
            process,
            launch_time,
            network,
            proxy_port: words.next().map(|it| it.parse().unwrap()),
        }
    }
}

impl Exec<'_> {
    /// Times one exchange as the command would make it, with the look-up of its host.
    fn fetch(&self, host: &str, size: u64) -> f64 {
        let port = self.site.server.port();
        let connect = || match self.proxy_port {
            Some(proxy) => socks(proxy, host, port).unwrap(),
            None => TcpStream::connect((host, port)).inspect(|it| it.set_nodelay(true).unwrap()).unwrap(),
        };
        self.network.run(|| exchange(connect, 100, size))
    }
}

fn host(number: usize) -> String {
    format!("host-{number}.corp.internal")
}

/// `choose` gives the host of each turn's request.
fn requests(site: &Site, choose: fn(usize) -> usize) -> f64 {
    let exec = site.exec();
    exec.fetch(&host(0), 1);
    median((1..HOSTS).map(|turn| exec.fetch(&host(choose(turn)), 100)).collect()) * 1000.0
        / ROUND_TRIP_MS as f64
}

fn download(site: &Site) -> f64 {
    rate(site, &host(0), 8 * MIB)
}

fn direct_download(site: &Site) -> f64 {
    rate(site, "127.0.0.1", 1024 * MIB)
}

fn rate(site: &Site, host: &str, size: u64) -> f64 {
    let exec = site.exec();
    exec.fetch(host, 1);
    size as f64 / 1e6 / exec.fetch(host, size)
}

fn launch_to_exit(site: &Site) -> f64 {
    let launched = Instant::now();
    assert!(site.command().arg("true").status().unwrap().success());
    launched.elapsed().as_secs_f64() * 1000.0
}

/// A proxy's clients look nothing up, so its figure is that of a fresh start.
fn memory_after_names(site: &Site) -> f64 {
    let exec = site.exec();
    if site.front == Front::Transparent {
        let look_up = |number| assert_eq!((host(number), 80).to_socket_addrs().unwrap().len(), 2);
        exec.network.run(|| (0..10_000).for_each(look_up));
    }
    resident_bytes(&exec.process) as f64 / MIB as f64
}
