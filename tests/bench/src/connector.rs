//! A connector beside AWS's CLI and plugin, and beside a plain tunnel of ours. Every transfer includes the start.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use harness::connector::Connector;
use harness::daemons::Postgres;
use harness::{Rig, Run, binary, free_port, random_bytes, socks};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Control, TARGET};

use crate::contender::{Contender, Tunnel};
use crate::copies::SHRINK;
use crate::measures::{ROUND_TRIP_MS, ROUND_TRIPS, exchange, sized_server};
use crate::usage::peak_resident_kib;
use crate::{build, median, proxies, significant, with_unit};

pub const WORD: &str = "Connector";

const MB: u64 = 1_000_000;

/// Orders as a shop might keep them, of about 113 bytes each.
const ORDERS: &str = "
    select setseed(0.5);
    create function pick(choices text) returns text language sql as
        $$ select (string_to_array(choices, ','))[1 + floor(random() * cardinality(string_to_array(choices, ',')))] $$;
    create table orders as select
        n as id,
        (random() * 50000)::int as customer,
        timestamp '2026-01-01' + (n * 20 + (random() * 20)::int) * interval '1 second' as placed_at,
        pick('delivered,delivered,delivered,shipped,paid,refunded') as status,
        'SKU-' || (1000 + random() * 2000)::int as product,
        1 + (random() ^ 4 * 9)::int as quantity,
        (random() * 200)::int + 0.99 as price,
        pick('EUR,EUR,USD,GBP') as currency,
        pick('card,card,invoice,wallet') as payment,
        'user' || (random() * 50000)::int || pick('@example.com,@example.org,@example.net') as email,
        (1 + random() * 200)::int || ' ' || pick('High,Station,Church,Mill,Park,Market,Bridge,Harbour') || ' '
            || pick('Street,Road,Lane,Avenue') as street,
        pick('Berlin,Lyon,Leeds,Porto,Austin,Turin,Ghent,Malmo,Denver,Cork') as city
    from generate_series(1, 890000 / SHRINK) n";

/// The large table of `pgbench -i`, most of which is padding.
const ACCOUNTS: &str = "
    create table accounts as select n as aid, n / 100000 + 1 as bid, 0 as abalance, ''::char(84) as filler
    from generate_series(1, 1045000 / SHRINK) n";

/// More random bytes than any compressor here looks back over.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| random_bytes(1, MB as usize));

/// A row's name, and the function that prints it.
const ROWS: [(&str, fn()); 9] = [
    ("eight", on_eight_sessions),
    ("orders", || pg_dump("orders", ORDERS, "disable")),
    ("pgbench", || pg_dump("pgbench's accounts", ACCOUNTS, "disable")),
    ("TLS", || pg_dump("orders, over TLS", ORDERS, "require")),
    ("plain", beside_a_plain_tunnel),
    ("query", query_beside_download),
    ("host", first_request_to_a_host),
    ("stall", stalls),
    ("memory", memory),
];

type Mishap = fn(&Control);

/// A tunnel of ours, and the connector that it goes through.
struct Pair {
    tunnel: Tunnel,
    connector: Connector,
}

/// Prints the rows that `words` name, or else all.
pub fn print_table(words: &[String]) {
    println!("| Measure | Beside | With a connector | Ratio |\n|---|--:|--:|--:|");
    for (name, print) in ROWS {
        if words.is_empty() || words.iter().any(|word| word == name) {
            print();
        }
    }
}

fn on_eight_sessions() {
    let server = noise_server();
    let size = 128 * MB / *SHRINK as u64;
    for (direction, up, down) in [("down", 0, size), ("up", size, 1)] {
        let ours = transfer(&Pair::launch(server.addr(), 8).tunnel, up, down);
        let theirs = transfer(&launch_aws(server.addr()), up, down);
        print_row(
            &format!("{} MB of random bytes {direction}, `--sessions 8`", size / MB),
            "s",
            theirs,
            ours,
        );
    }
}

fn pg_dump(table: &str, fill: &str, ssl_mode: &str) {
    let (database, _) = Postgres::like_rds("db.internal", |_, _| false);
    let fill = fill.replace("SHRINK", &SHRINK.to_string());
    database
        .client(&Rig::start(), "psql", database.addr().port())
        .arg("--set=ON_ERROR_STOP=1")
        .feed(fill)
        .succeeds();
    let dump = |tunnel: &Tunnel| {
        drop(tunnel.connect());
        let mut dump = database.client(&tunnel.rig, "pg_dump", tunnel.port);
        assert!(dump.env("PGSSLMODE", ssl_mode).arg("--file=dump").status().unwrap().success());
        let size = tunnel.rig.home().join("dump").metadata().unwrap().len();
        (tunnel.launched.elapsed().as_secs_f64(), size)
    };
    let (theirs, size) = dump(&launch_aws(database.addr()));
    for sessions in [1, 8] {
        let (ours, own_size) = dump(&Pair::launch(database.addr(), sessions).tunnel);
        assert_eq!(own_size, size);
        let name = format!("`pg_dump` of {} MB of {table}, `--sessions {sessions}`", size / MB);
        print_row(&name, "s", theirs, ours);
    }
}

fn beside_a_plain_tunnel() {
    let server = noise_server();
    let size = 32 * MB / *SHRINK as u64;
    for (direction, up, down) in [("down", 0, size), ("up", size, 1)] {
        let plain = transfer(&build(binary()).launch(server.addr(), ROUND_TRIP_MS, "--sessions 1"), up, down);
        let ours = transfer(&Pair::launch(server.addr(), 1).tunnel, up, down);
        let name =
            format!("{} MB of random bytes {direction}, on one session, beside a plain tunnel", size / MB);
        print_row(&name, "s", plain, ours);
    }
}

fn query_beside_download() {
    let server = noise_server();
    let query = |tunnel: &Tunnel| {
        let mut open = tunnel.connect();
        let mut download = request(tunnel.connect(), 0, u64::MAX);
        skip(&download, 4 * MB);
        thread::spawn(move || io::copy(&mut download, &mut io::sink()));
        let ask = |turn| {
            // The pauses differ, so that the queries fall on every part of the download's rhythm.
            thread::sleep(Duration::from_millis(turn));
            let start = Instant::now();
            open.write_all([0, 100].map(u64::to_be_bytes).as_flattened()).unwrap();
            skip(&open, 100);
            in_round_trips(start.elapsed().as_secs_f64())
        };
        median((0..41).map(ask).collect())
    };
    let theirs = query(&launch_aws(server.addr()));
    for sessions in [1, 8] {
        let ours = query(&Pair::launch(server.addr(), sessions).tunnel);
        print_row(&format!("A query beside a download, `--sessions {sessions}`"), ROUND_TRIPS, theirs, ours);
    }
}

fn first_request_to_a_host() {
    let hosts = [(); 10].map(|()| sized_server());
    let pair = Pair::start("-D");
    let fetch =
        |host: &Server| exchange(|| socks(pair.tunnel.port, "127.0.0.1", host.port()).unwrap(), 100, 100);
    fetch(&hosts[0]);
    let ours = in_round_trips(median(hosts[1..].iter().map(fetch).collect()));
    let theirs = proxies::requests(Contender::Aws, |turn| turn);
    print_row("The first request to a new host, beside `ssh -D`", ROUND_TRIPS, theirs, ours);
}

fn stalls() {
    let mishaps: [(&str, Mishap); 2] = [("cut", Control::cut), ("silent", Control::silence)];
    for (what, mishap) in mishaps {
        for (which, is_all) in [("one link", false), ("all eight", true)] {
            let longest = (0..3).map(|_| longest_stall(mishap, is_all)).fold(0.0, f64::max);
            println!("| The longest stall with {which} {what} | | {} | |", with_unit(longest, "s"));
        }
    }
}

/// The longest gap in a download on eight sessions, from a mishap until all has been mended.
fn longest_stall(mishap: Mishap, is_all: bool) -> f64 {
    let server = noise_server();
    let pair = Pair::launch(server.addr(), 8);
    let mut download = request(pair.tunnel.connect(), 0, u64::MAX);
    skip(&download, 20 * MB);
    let sim = &pair.tunnel.rig.sim;
    mishap(&if is_all { sim.all_sessions() } else { sim.session(&sim.sessions()[3].id) });
    let start = Instant::now();
    let mut longest = Duration::ZERO;
    let mut buffer = vec![0; 1 << 16];
    while start.elapsed() < Duration::from_secs(25) {
        let asked_at = Instant::now();
        assert_ne!(download.read(&mut buffer).unwrap(), 0);
        longest = longest.max(asked_at.elapsed());
    }
    longest.as_secs_f64()
}

fn memory() {
    let server = noise_server();
    for size in [32 * MB, 320 * MB].map(|size| size / *SHRINK as u64) {
        let pair = Pair::launch(server.addr(), 8);
        transfer(&pair.tunnel, size, size);
        for (end, id) in [("tunnel", pair.tunnel.process_id()), ("connector", pair.connector.process.id())] {
            let peak = with_unit(peak_resident_kib(id) as f64 / 1024.0, "MiB");
            println!("| The {end}'s peak memory, {} MB each way | | {peak} | |", size / MB);
        }
    }
}

impl Pair {
    fn launch(destination: SocketAddr, sessions: usize) -> Self {
        Self::start(&format!(
            "--sessions {sessions} --remote-host 127.0.0.1 --port {} --local-port",
            destination.port()
        ))
    }

    /// Starts a `forward` whose `flags` end with one that takes the local port.
    fn start(flags: &str) -> Self {
        let ours = build(binary());
        let connector = Connector::start("127.0.0.1");
        let rig = ours.rig(ROUND_TRIP_MS);
        let port = free_port();
        let command =
            ours.command(&rig, &format!("forward --target {TARGET} {} {flags} {port}", connector.flags()));
        let tunnel = ours.start(command, port, rig);
        drop(tunnel.connect());
        Self { tunnel, connector }
    }
}

/// conda-forge's plugin gives an old version number but sends no keep-alives, for which the agent would drop it.
fn launch_aws(destination: SocketAddr) -> Tunnel {
    let tunnel = Contender::Aws.launch(destination, ROUND_TRIP_MS, "");
    tunnel.rig.sim.set(|settings| settings.keepalive_timeout = Duration::from_secs(3600));
    tunnel
}

/// Reads two numbers, takes as many bytes as the first says, sends as many random ones as the second, and starts again.
fn noise_server() -> Server {
    servers::serve(|mut stream| {
        stream.set_nodelay(true)?;
        loop {
            let mut sizes = [[0; 8]; 2];
            stream.read_exact(sizes.as_flattened_mut())?;
            let [up, down] = sizes.map(u64::from_be_bytes);
            io::copy(&mut (&stream).take(up), &mut io::sink())?;
            send_noise(&stream, down)?;
        }
    })
}

fn send_noise(mut stream: &TcpStream, mut len: u64) -> io::Result<()> {
    while len > 0 {
        let block = len.min(MB);
        stream.write_all(&NOISE[..block as usize])?;
        len -= block;
    }
    Ok(())
}

fn request(mut stream: TcpStream, up: u64, down: u64) -> TcpStream {
    stream.write_all([up, down].map(u64::to_be_bytes).as_flattened()).unwrap();
    send_noise(&stream, up).unwrap();
    stream
}

fn skip(stream: &TcpStream, len: u64) {
    assert_eq!(io::copy(&mut stream.take(len), &mut io::sink()).unwrap(), len);
}

/// Returns the seconds from the tunnel's launch to the end of one exchange with a [`noise_server`].
fn transfer(tunnel: &Tunnel, up: u64, down: u64) -> f64 {
    skip(&request(tunnel.connect(), up, down), down);
    tunnel.launched.elapsed().as_secs_f64()
}

fn in_round_trips(seconds: f64) -> f64 {
    seconds * 1000.0 / ROUND_TRIP_MS as f64
}

fn print_row(name: &str, unit: &str, theirs: f64, ours: f64) {
    println!(
        "| {name} | {} | {} | {} |",
        with_unit(theirs, unit),
        with_unit(ours, unit),
        significant(theirs / ours)
    );
}
