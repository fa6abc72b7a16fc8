//! Seeded schedules over the whole path, against one promise for each connection by itself: its bytes arrived, or its
//! loss was reported.
//!
//! `plan` draws a schedule from a seed, `play` runs it, and `check` judges what each end saw. `SCHEDULES=FIRST..END`
//! plays other seeds than the usual ones.

mod check;
mod plan;
mod play;

use std::panic::catch_unwind;
use std::thread;

use super::rig::run_with_seed;
use plan::Schedule;
use play::Played;

const USUAL_SEEDS: &str = "0..2000";

#[test]
fn each_connections_bytes_arrive_or_its_loss_is_reported() {
    let range = std::env::var("SCHEDULES").unwrap_or(USUAL_SEEDS.into());
    let (first, end) = range.split_once("..").expect("SCHEDULES is FIRST..END");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let threads = thread::available_parallelism().unwrap().get();
    let failed: Vec<u64> = thread::scope(|scope| {
        let play_share = |share| {
            let own_seeds = seeds.clone().skip(share).step_by(threads);
            scope.spawn(move || {
                own_seeds.filter(|&seed| catch_unwind(|| play(seed)).is_err()).collect::<Vec<_>>()
            })
        };
        let shares: Vec<_> = (0..threads).map(play_share).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "{} seeds failed: {failed:?}", failed.len());
}

/// In each of these a raw session ends, soon after a resume, while its agent can't be heard.
#[test]
fn rare_schedules_that_once_cut_a_reply_in_silence() {
    for seed in [42_614, 66_711, 86_940] {
        assert!(play(seed).has_said("may never have arrived"), "seed {seed}");
    }
}

#[test]
fn a_seed_reproduces_its_run() {
    for seed in 0..50 {
        let first = play(seed);
        let second = play(seed);
        assert_eq!(first.fingerprint(), second.fingerprint(), "seed {seed}");
    }
}

fn play(seed: u64) -> Played {
    let schedule = Schedule::draw(seed);
    run_with_seed(seed, async |rig| {
        let played = play::play(&schedule, rig).await;
        if let Err(why) = check::check(&schedule, &played) {
            panic!("seed {seed}: {why}\n{schedule:#?}\nthe tunnel ended with {:?}", played.exit);
        }
        played
    })
}
