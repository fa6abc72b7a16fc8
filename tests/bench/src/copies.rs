//! `cp` beside scp through AWS's CLI and plugin, from the start of the command to its exit.
//!
//! scp takes minutes, so each copy is made once, and the rows that need it share the result.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::daemons::Sshd;
use harness::programs::program;
use harness::{Rig, Run, random_bytes};
use ssm_sim::TARGET;

use self::Content::{Random, RandomTimesTen, SmallFiles, Sql};
use self::Direction::{Down, Up};
use crate::contender::Contender;
use crate::measures::{Measure, ROUND_TRIP_MS, lower};
use crate::usage::peak_resident_kib;

/// What every size is divided by, for a quick trial.
pub static SHRINK: LazyLock<usize> =
    LazyLock::new(|| std::env::var("SHRINK").map_or(1, |it| it.parse().unwrap()));

pub const MEASURES: &[Measure] = &[
    lower("Copy 128 MB of random bytes down", "s", 1, |it| plain(it, Random, Down).seconds),
    lower("Copy 128 MB of random bytes up", "s", 1, |it| plain(it, Random, Up).seconds),
    lower("Copy 128 MB of SQL down", "s", 1, |it| plain(it, Sql, Down).seconds),
    lower("Copy 128 MB of SQL up", "s", 1, |it| plain(it, Sql, Up).seconds),
    lower("Copy that SQL down, beside `scp -C`", "s", 1, |it| compressed(it, Down).seconds),
    lower("Copy that SQL up, beside `scp -C`", "s", 1, |it| compressed(it, Up).seconds),
    lower("Copy 2,000 small files down", "s", 1, |it| plain(it, SmallFiles, Down).seconds),
    lower("Copy 2,000 small files up", "s", 1, |it| plain(it, SmallFiles, Up).seconds),
    lower("Copy random bytes down, losing two links", "s", 1, |it| with_faults(it, Down).seconds),
    lower("Copy random bytes up, losing two links", "s", 1, |it| with_faults(it, Up).seconds),
    lower("Copy random bytes down, memory", "MiB", 1, |it| plain(it, Random, Down).peak_mib),
    lower("Copy random bytes up, memory", "MiB", 1, |it| plain(it, Random, Up).peak_mib),
    lower("Copy 1,280 MB down, memory", "MiB", 1, |it| plain(it, RandomTimesTen, Down).peak_mib),
    lower("Copy 1,280 MB up, memory", "MiB", 1, |it| plain(it, RandomTimesTen, Up).peak_mib),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Manner {
    Plain,
    /// scp with `-C`.
    Compressing,
    /// `cp`, with one link cut and another gone silent.
    WithFaults,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Content {
    Random,
    RandomTimesTen,
    Sql,
    SmallFiles,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy)]
struct Outcome {
    seconds: f64,
    peak_mib: f64,
}

/// Plain scp's rate and memory don't depend on what is in a file, so its one run on random bytes stands for any.
fn plain(contender: Contender, content: Content, direction: Direction) -> Outcome {
    let content = if contender == Contender::Aws && content != SmallFiles { Random } else { content };
    once(contender, Manner::Plain, content, direction)
}

fn compressed(contender: Contender, direction: Direction) -> Outcome {
    let manner = if contender == Contender::Aws { Manner::Compressing } else { Manner::Plain };
    once(contender, manner, Sql, direction)
}

/// scp has only one link, and keeps it.
fn with_faults(contender: Contender, direction: Direction) -> Outcome {
    let manner = if contender == Contender::Aws { Manner::Plain } else { Manner::WithFaults };
    once(contender, manner, Random, direction)
}

fn once(contender: Contender, manner: Manner, content: Content, direction: Direction) -> Outcome {
    type Outcomes = HashMap<(Contender, Manner, Content, Direction), Outcome>;
    static OUTCOMES: LazyLock<Mutex<Outcomes>> = LazyLock::new(Mutex::default);
    let mut outcomes = OUTCOMES.lock().unwrap();
    let outcome = outcomes.entry((contender, manner, content, direction));
    *outcome.or_insert_with(|| copy(contender, manner, content, direction))
}

fn copy(contender: Contender, manner: Manner, content: Content, direction: Direction) -> Outcome {
    let (rig, sshd) = (contender.rig(ROUND_TRIP_MS), Sshd::start());
    rig.sim.map_target_port(22, sshd.addr());
    rig.sim.set(|settings| settings.pty_delay = Duration::from_secs(1));
    let [original, copy] = ["original", "copy"].map(|name| rig.home().join(name));
    let size = content.write(&original);

    let mut command = match contender {
        Contender::Aws => scp(&rig, &sshd, manner == Manner::Compressing),
        Contender::Ours(_) => contender.command(&rig, "cp -r -q"),
    };
    let [source, destination] = [(&original, Down), (&copy, Up)].map(|(path, remote_when)| {
        if direction == remote_when {
            format!("{TARGET}:{}", path.display())
        } else {
            path.display().to_string()
        }
    });
    let start = Instant::now();
    let mut child =
        command.args([source, destination]).stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let (mut peak_kib, mut faults_are_due) = (0, manner == Manner::WithFaults);
    while child.try_wait().unwrap().is_none() {
        peak_kib = peak_kib.max(peak_resident_kib(child.id()));
        faults_are_due = faults_are_due && !break_two_links_after(&rig, size / 2);
        sleep(Duration::from_millis(50));
    }
    let seconds = start.elapsed().as_secs_f64();
    assert!(child.wait().unwrap().success() && !faults_are_due);
    rig.command("diff").arg("-rq").args([original, copy]).run().succeeds();
    Outcome { seconds, peak_mib: peak_kib as f64 / 1024.0 }
}

fn scp(rig: &Rig, sshd: &Sshd, compresses: bool) -> Command {
    let proxy =
        "aws ssm start-session --target %h --document-name AWS-StartSSHSession --parameters portNumber=%p";
    let mut command = Contender::any_command(rig, &program("scp"), if compresses { "-rpC" } else { "-rp" });
    command.arg("-F").arg(sshd.client_config(proxy));
    command
}

/// Cuts one link and silences another, if the sessions have carried `bytes`. Returns whether they have.
fn break_two_links_after(rig: &Rig, bytes: u64) -> bool {
    let sessions = rig.sim.sessions();
    let is_due = sessions.iter().map(|it| it.from_agent.bytes + it.from_client.bytes).sum::<u64>() >= bytes;
    if is_due {
        rig.sim.session(&sessions[0].id).cut();
        rig.sim.session(&sessions[1].id).silence();
    }
    is_due
}

impl Content {
    /// Writes it at `path`, and returns its size.
    fn write(self, path: &Path) -> u64 {
        let megabytes = if self == RandomTimesTen { 1280 } else { 128 } / *SHRINK;
        let mut rng = fastrand::Rng::with_seed(1);
        if self == SmallFiles {
            let write = |number: usize| {
                let (folder, len) = (path.join((number / 50).to_string()), rng.usize(500..8000));
                fs::create_dir_all(&folder).unwrap();
                fs::write(folder.join(format!("{number}.sql")), sql(&mut rng, &mut 0, len)).unwrap();
                len as u64
            };
            return (0..2000 / *SHRINK).map(write).sum();
        }
        let (mut file, mut id) = (BufWriter::new(File::create(path).unwrap()), 0);
        for seed in 0..megabytes as u64 {
            let block =
                if self == Sql { sql(&mut rng, &mut id, 1_000_000) } else { random_bytes(seed, 1_000_000) };
            file.write_all(&block).unwrap();
        }
        file.into_inner().unwrap().sync_all().unwrap();
        megabytes as u64 * 1_000_000
    }
}

/// `len` bytes of a table's rows, as `pg_dump --inserts` writes them.
fn sql(rng: &mut fastrand::Rng, id: &mut u64, len: usize) -> Vec<u8> {
    let mut text = Vec::new();
    while text.len() < len {
        *id += 1;
        let (customer, cents) = (rng.u32(..50_000), rng.u32(100..50_000));
        let state = rng.choice(["pending", "paid", "shipped", "delivered", "refunded"]).unwrap();
        let (day, hour, minute, second) = (1 + *id / 86_400, *id / 3600 % 24, *id / 60 % 60, *id % 60);
        writeln!(
            text,
            "INSERT INTO public.orders VALUES ({id}, {customer}, 'customer{customer}@example.com', '{state}', \
             {}.{:02}, 'EUR', '2024-03-{day:02} {hour:02}:{minute:02}:{second:02}+00', NULL);",
            cents / 100,
            cents % 100
        )
        .unwrap();
    }
    text.truncate(len);
    text
}
