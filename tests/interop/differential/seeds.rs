//! Runs a check once for each seed, and says which failed.

use std::ops::Range;
use std::sync::Mutex;
use std::{env, thread};

use fastrand::Rng;
use nix::unistd::Uid;

const VARIABLE: &str = "SSM_TUNNEL_SEEDS";

/// How many seeds run at once. Each spends much of its time waiting.
const WORKERS: usize = 3;

/// Runs `check` for the seeds that the environment names, or else for the first `usual` ones.
///
/// Each has a thread that is named after it, so that every panic says which seed it was.
pub fn for_each(usual: u64, check: impl Fn(&mut Rng) + Sync) {
    assert!(Uid::effective().is_root(), "these tests change owners and users, so they must be run as root");
    let seeds = env::var(VARIABLE).map_or(0..usual, |text| parse(&text));
    assert!(!seeds.is_empty(), "{VARIABLE} names no seed");
    let seeds = Mutex::new(seeds);
    let next = || seeds.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if !passes(seed, &check) {
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    let mut failed = failed.into_inner().unwrap();
    failed.sort_unstable();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}. Run one again with {VARIABLE}=SEED");
}

fn passes(seed: u64, check: &(impl Fn(&mut Rng) + Sync)) -> bool {
    thread::scope(|scope| {
        let thread = thread::Builder::new().name(format!("seed {seed}"));
        thread.spawn_scoped(scope, || check(&mut Rng::with_seed(seed))).unwrap().join().is_ok()
    })
}

fn parse(text: &str) -> Range<u64> {
    let number = |text: &str| text.parse().unwrap_or_else(|_| panic!("{VARIABLE} must be N or START..END"));
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(text)..number(text) + 1,
    }
}

/// The draws that cases are made of.
pub trait Draw {
    fn one_in(&mut self, chances: u32) -> bool;

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;
}

impl Draw for Rng {
    fn one_in(&mut self, chances: u32) -> bool {
        self.u32(..chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.usize(..choices.len())].clone()
    }
}

/// A description of a case, which is printed if its check fails.
pub struct OnFailure(pub String);

impl Drop for OnFailure {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- {} ---\n{}", thread::current().name().unwrap_or_default(), self.0);
        }
    }
}
