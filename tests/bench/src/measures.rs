//! What is measured, and how. Each function is one run of one contender.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use harness::daemons::Postgres;
use harness::{Rig, Run, assert_echoes};
use ssm_sim::servers::{self, Server};

use crate::contender::{Contender, Tunnel};
use crate::median;

pub const MIB: u64 = 1 << 20;
/// 1,000 messages a second, of 1,024 bytes each.
const GATEWAY_LIMIT: f64 = 1_024_000.0;
pub const ROUND_TRIP_MS: u64 = 70;
/// A unit of that many milliseconds.
pub const ROUND_TRIPS: &str = "round trips";

pub struct Measure {
    pub name: &'static str,
    pub unit: &'static str,
    pub better: Better,
    pub runs: usize,
    pub run: fn(Contender) -> f64,
}

pub enum Better {
    Lower,
    Higher,
}

pub const fn lower(
    name: &'static str,
    unit: &'static str,
    runs: usize,
    run: fn(Contender) -> f64,
) -> Measure {
    Measure { name, unit, better: Better::Lower, runs, run }
}

pub const fn higher(
    name: &'static str,
    unit: &'static str,
    runs: usize,
    run: fn(Contender) -> f64,
) -> Measure {
    Measure { better: Better::Higher, ..lower(name, unit, runs, run) }
}

pub const MEASURES: &[Measure] = &[
    lower("Launch to first byte, no delay", "ms", 11, launch_to_first_byte),
    lower("`eks get-token`", "ms", 11, get_token),
    higher("8 downloads at once, `--sessions 8`", "MB/s", 3, |it| downloads(it, 8, "--sessions 8")),
    lower("A new query beside a download", ROUND_TRIPS, 3, query_beside_download),
    higher("One download", "MB/s", 3, |it| downloads(it, 1, "")),
    lower("Round trip added on an idle tunnel", "ms", 3, added_round_trip),
    lower("CPU for each MB down", "ms", 3, |it| cpu_per_megabyte(it, 0, 2 * MIB)),
    lower("CPU for each MB up", "ms", 3, |it| cpu_per_megabyte(it, 2 * MIB, 1)),
    lower("Memory with 500 connections", "MiB", 3, memory),
    lower("`pg_dump -j 8`, `--sessions 8`", "s", 1, pg_dump),
    higher("One upload, no delay", "% of the limit", 3, |it| upload(it, 0)),
    higher("One upload, 70 ms", "% of the limit", 3, |it| upload(it, 70)),
    higher("One upload, 200 ms", "% of the limit", 3, |it| upload(it, 200)),
    lower("Wake-ups of an idle tunnel", "a minute", 1, idle_wake_ups),
];

static SERVER: LazyLock<Server> = LazyLock::new(sized_server);

/// Reads two numbers, takes as many bytes as the first says, and then sends as many as the second.
pub fn sized_server() -> Server {
    servers::serve(|mut stream| {
        let mut sizes = [[0; 8]; 2];
        stream.read_exact(sizes.as_flattened_mut())?;
        let [up, down] = sizes.map(u64::from_be_bytes);
        io::copy(&mut (&stream).take(up), &mut io::sink())?;
        io::copy(&mut io::repeat(0).take(down), &mut stream)?;
        // The client closes first, so that no contender's way of closing can cut the reply short.
        stream.read(&mut [0]).map(drop)
    })
}

/// One exchange with [`SERVER`] on a new connection. Returns how many seconds it took.
fn transfer(tunnel: &Tunnel, up: u64, down: u64) -> f64 {
    exchange(|| tunnel.connect(), up, down)
}

/// One exchange with a [`sized_server`], timed from before the connection is made.
pub fn exchange(connect: impl FnOnce() -> TcpStream, up: u64, down: u64) -> f64 {
    let start = Instant::now();
    let stream = request(connect(), up, down);
    assert_eq!(io::copy(&mut (&stream).take(down), &mut io::sink()).unwrap(), down);
    start.elapsed().as_secs_f64()
}

fn request(mut stream: TcpStream, up: u64, down: u64) -> TcpStream {
    stream.write_all([up, down].map(u64::to_be_bytes).as_flattened()).unwrap();
    stream.write_all(&vec![0; up as usize]).unwrap();
    stream
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

fn launch_to_first_byte(contender: Contender) -> f64 {
    let tunnel = contender.launch(SERVER.addr(), 0, "");
    transfer(&tunnel, 0, 1);
    milliseconds(tunnel.launched)
}

fn get_token(contender: Contender) -> f64 {
    let rig = contender.rig(0);
    let mut command = contender.command(&rig, "eks get-token --cluster-name prod");
    let start = Instant::now();
    let output = command.output().unwrap();
    let took = milliseconds(start);
    assert!(String::from_utf8_lossy(&output.stdout).contains("k8s-aws-v1."));
    took
}

fn downloads(contender: Contender, count: u64, flags: &str) -> f64 {
    let (tunnel, size) =
        (contender.open(SERVER.addr(), ROUND_TRIP_MS, flags), if count == 1 { 3 * MIB } else { MIB });
    let start = Instant::now();
    thread::scope(|scope| (0..count).for_each(|_| drop(scope.spawn(|| transfer(&tunnel, 0, size)))));
    (count * size) as f64 / 1e6 / start.elapsed().as_secs_f64()
}

fn query_beside_download(contender: Contender) -> f64 {
    let tunnel = contender.open(SERVER.addr(), ROUND_TRIP_MS, "");
    let mut download = request(tunnel.connect(), 0, u64::MAX);
    io::copy(&mut (&download).take(MIB), &mut io::sink()).unwrap();
    thread::spawn(move || io::copy(&mut download, &mut io::sink()));
    median((0..9).map(|_| transfer(&tunnel, 100, 100)).collect()) * 1000.0 / ROUND_TRIP_MS as f64
}

fn upload(contender: Contender, round_trip_ms: u64) -> f64 {
    let seconds = transfer(&contender.open(SERVER.addr(), round_trip_ms, ""), 8 * MIB, 1);
    (8 * MIB) as f64 / (seconds - round_trip_ms as f64 / 1000.0) / GATEWAY_LIMIT * 100.0
}

/// The simulator's own share is in both figures.
fn added_round_trip(contender: Contender) -> f64 {
    let echo = servers::echo();
    let typical = |mut stream: TcpStream| {
        let ping = |_| {
            sleep(Duration::from_millis(5));
            let start = Instant::now();
            stream.write_all(&[1]).and_then(|()| stream.read_exact(&mut [0])).unwrap();
            milliseconds(start)
        };
        median((0..101).map(ping).collect())
    };
    typical(contender.open(echo.addr(), 0, "").connect()) - typical(harness::connect(echo.port()))
}

fn cpu_per_megabyte(contender: Contender, up: u64, down: u64) -> f64 {
    let tunnel = contender.open(SERVER.addr(), ROUND_TRIP_MS, "");
    let before = tunnel.usage().cpu_nanoseconds;
    transfer(&tunnel, up, down);
    (tunnel.usage().cpu_nanoseconds - before) as f64 / (up + down) as f64
}

fn memory(contender: Contender) -> f64 {
    let echo = servers::echo();
    let tunnel = contender.open(echo.addr(), 0, "");
    let connect = |_| {
        let connection = tunnel.connect();
        assert_echoes(&connection, &[0; 1000]);
        connection
    };
    let _connections: Vec<_> = (0..500).map(connect).collect();
    tunnel.usage().resident_kib as f64 / 1024.0
}

fn idle_wake_ups(contender: Contender) -> f64 {
    let (settle, watch) = match contender {
        // First the threads that a start uses have to go. Then there is time for two pings.
        Contender::Ours(_) => (12, 30),
        // conda-forge's plugin gives an old version number but sends no keep-alives, so the agent drops it at 30 s.
        Contender::Aws => (2, 15),
    };
    let tunnel = contender.open(SERVER.addr(), 0, "");
    sleep(Duration::from_secs(settle));
    let before = tunnel.usage().wake_ups;
    sleep(Duration::from_secs(watch));
    (tunnel.usage().wake_ups - before) as f64 * 60.0 / watch as f64
}

/// Eight tables of about 2 MB each.
fn pg_dump(contender: Contender) -> f64 {
    let (database, rig) = (Postgres::start(), Rig::start());
    let table = |n| {
        format!("CREATE TABLE t{n} AS SELECT i, repeat(md5(i::text), 6) FROM generate_series(1, 10000) i;")
    };
    database
        .client(&rig, "psql", database.addr().port())
        .feed((0..8).map(table).collect::<String>())
        .succeeds();

    let tunnel = contender.open(database.addr(), ROUND_TRIP_MS, "--sessions 8");
    let start = Instant::now();
    let mut dump = database.client(&tunnel.rig, "pg_dump", tunnel.port);
    dump.args(["--jobs=8", "--format=directory", "--compress=0", "--file=dump"]).run().succeeds();
    let took = start.elapsed().as_secs_f64();
    let files = tunnel.rig.home().join("dump").read_dir().unwrap().flatten();
    assert!(files.map(|file| file.metadata().unwrap().len()).sum::<u64>() > 15_000_000);
    took
}
