//! The seeds of random schedules. `SCHEDULES=FIRST..END` chooses them.

use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::thread;

/// Few enough for a quick loop. CI plays more.
const USUAL_SEEDS: Range<u64> = 0..500;

/// Plays every seed, on all cores, and names those that panicked.
pub fn play_each(play: impl Fn(u64) + Sync + RefUnwindSafe) {
    let threads = thread::available_parallelism().unwrap().get();
    let play_share = |share| {
        let own_seeds = seeds().skip(share).step_by(threads);
        own_seeds.filter(|&seed| catch_unwind(|| play(seed)).is_err()).collect::<Vec<_>>()
    };
    let failed: Vec<u64> = thread::scope(|scope| {
        let shares: Vec<_> = (0..threads).map(|share| scope.spawn(move || play_share(share))).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} seeds failed: {failed:?}", failed.len());
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SCHEDULES") else { return USUAL_SEEDS };
    let (first, end) = range.split_once("..").expect("SCHEDULES is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}
