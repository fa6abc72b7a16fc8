//! `cp` against scp.

mod case;
mod differences;
mod grower;
mod scp;
mod survey;
mod tree;
mod trial;
mod watch;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fastrand::Rng;
use harness::{Run, eventually};

use self::case::Case;
use self::differences::PARTIAL;
use self::scp::Scp;
use self::trial::Trial;
use self::watch::Watch;
use super::data::Data;
use super::mishap::{Mishap, Strike};
use super::seeds::{self, Draw};
use super::site::scratch;
use super::snapshot::Snapshot;
use super::tools::Tools;

#[test]
fn a_copy_leaves_what_scp_leaves() {
    let tools = Tools::install();
    let scp = Scp::install();
    seeds::for_each(100, |rng| {
        let hazards = rng.pick(&[5, 12, 100]);
        let mut trial = first_of(|| Trial::new(Case::draw(rng, hazards), &scp));
        let site = trial.site(&tools, &trial.source);
        let finished = trial.cp(&site).run();
        trial.note_run("cp", &finished);
        trial.assert_finished(&site, &finished);
        // With nowhere to copy to, that is the one thing to say.
        if finished.stderr.contains("there is no folder") {
            return;
        }
        for skipped in &trial.expected.skipped {
            // Other names may be escaped.
            let name = skipped.file_name().unwrap().to_string_lossy();
            if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '.') {
                assert!(finished.stderr.contains(&*name), "{skipped:?} is not named");
            }
        }
    });
}

#[test]
fn a_mishap_harms_no_file_and_a_rerun_finishes_the_copy() {
    let tools = Tools::install();
    let scp = Scp::install();
    seeds::for_each(18, |rng| {
        let mut trial = sound_trial(rng, &scp);
        let strike = Strike::draw(rng, bytes_to_copy(&trial));
        let waits_for_first_file = rng.one_in(4);
        trial.note(&format!("{strike:?}, or at the first new file: {waits_for_first_file}"));
        let rerun_would_nest = nests_if_repeated(&trial);
        let site = trial.site(&tools, &trial.source);
        let sim = &site.rig.sim;
        let watch = Watch::new(&trial, &[&trial.source]);

        strike.prepare(sim);
        let mut process = trial.cp(&site).start();
        let mut has_struck = false;
        eventually("cp to exit", || {
            let has_changed = watch.check_running();
            if !process.is_running() {
                return Some(());
            }
            if !has_struck && (has_changed || (!waits_for_first_file && strike.is_due(sim))) {
                strike.land(sim, &mut process);
                has_struck = true;
            }
            None
        });
        let mut finished = process.wait();
        trial.note_run("cp", &finished);

        if finished.code != Some(0) {
            assert!(
                !matches!(strike.mishap, Mishap::CutLinks | Mishap::RefusedLink),
                "cp should have gone on"
            );
            if strike.mishap == Mishap::Kill && rerun_would_nest {
                // The copy may have been completed at the last moment. If any of it is there, all of it must be.
                site.settle();
                if trial.destination.join(&trial.case.destination).exists() {
                    let mut found = Snapshot::of(&trial.destination);
                    found.0.retain(|path, _| !path.to_string_lossy().contains(PARTIAL));
                    return found.assert_is(&trial.expected.tree, &trial.expected.any_time, "after the kill");
                }
            }
            if rng.one_in(3) {
                site.settle();
                watch.check_at_rest();
            }
            trial.expect_rerun();
            let mut rerun = trial.cp(&site).start();
            eventually("the rerun to exit", || {
                watch.check_running();
                (!rerun.is_running()).then_some(())
            });
            finished = rerun.wait();
            trial.note_run("the rerun", &finished);
        }
        trial.assert_finished(&site, &finished);
        site.settle();
        trial.assert_result("once every session was gone");
    });
}

#[test]
fn two_copies_at_once_each_give_a_whole_result_or_fail() {
    let tools = Tools::install();
    let scp = Scp::install();
    seeds::for_each(9, |rng| {
        // Where the later copy would go inside the earlier one, there is no one result to check.
        let mut trial = first_of(|| Some(sound_trial(rng, &scp)).filter(|trial| !nests_if_repeated(trial)));
        let is_same_content = rng.one_in(3);
        let head_start = Strike::draw(rng, bytes_to_copy(&trial));
        let starts_together = rng.bool();
        trial.note(&format!("same content: {is_same_content}, together: {starts_together}, {head_start:?}"));
        let scratch = scratch();
        let other_source = scratch.path().join("source");
        let tree = &trial.case.source_tree;
        let other_tree = if is_same_content { tree.clone() } else { tree.with_other_content() };
        other_tree.build(&other_source, Path::to_owned);
        let sites = [trial.site(&tools, &trial.source), trial.site(&tools, &other_source)];
        let watch = Watch::new(&trial, &[&trial.source, &other_source]);

        let mut first = trial.cp(&sites[0]).start();
        eventually("the moment for the second copy", || {
            watch.check_running();
            (starts_together || head_start.is_due(&sites[0].rig.sim) || !first.is_running()).then_some(())
        });
        let mut running = vec![first, trial.cp(&sites[1]).start()];
        let mut has_succeeded = false;
        eventually("both copies to exit", || {
            watch.check_running();
            if let Some(index) = running.iter_mut().position(|process| !process.is_running()) {
                let finished = running.remove(index).wait();
                trial.note_run("a copy", &finished);
                if finished.code == Some(0) {
                    watch.assert_all_new(false);
                    has_succeeded = true;
                }
            }
            running.is_empty().then_some(())
        });
        for site in &sites {
            site.settle();
        }
        watch.check_at_rest();
        if has_succeeded {
            watch.assert_all_new(true);
        }

        // A plain user may not write over a read-only file that the other copy has left, with scp either.
        if is_same_content || trial.case.writer().is_root() || !makes_read_only_files(&trial) {
            trial.expect_rerun();
            let finished = trial.cp(&sites[0]).run();
            trial.note_run("the rerun", &finished);
            trial.assert_finished(&sites[0], &finished);
        }
    });
}

/// Draws a copy that should succeed, and that is long enough for something to happen during it.
fn sound_trial(rng: &mut Rng, scp: &Scp) -> Trial {
    // The longest take several sessions.
    let longest = if rng.one_in(12) { 5_000_000 } else { 200_000 };
    first_of(|| {
        let mut case = Case::draw(rng, 100);
        let length = rng.usize(longest / 10..longest);
        case.add_file(Data::of_length(rng, length));
        Trial::new(case, scp).filter(|trial| trial.expected.succeeds && bytes_to_copy(trial) > 0)
    })
}

fn first_of<T>(draw: impl FnMut() -> Option<T>) -> T {
    std::iter::repeat_with(draw).take(1000).flatten().next().expect("a usable case")
}

fn bytes_to_copy(trial: &Trial) -> usize {
    let files = trial.expected.items.iter().filter(|item| item.is_file());
    files.filter_map(|item| item.metadata.as_ref()).map(|metadata| metadata.len() as usize).sum()
}

/// Whether the copy makes the folder that it names as its destination, so that another would go inside that.
fn nests_if_repeated(trial: &Trial) -> bool {
    let is_folder = trial.expected.items.first().is_some_and(|item| item.is_folder());
    is_folder && !trial.destination.join(&trial.case.destination).exists()
}

fn makes_read_only_files(trial: &Trial) -> bool {
    let files = trial.expected.items.iter().filter(|item| item.is_file());
    let mut modes = files.filter_map(|item| item.metadata.as_ref()).map(MetadataExt::mode);
    modes.any(|mode| mode & 0o200 == 0)
}
