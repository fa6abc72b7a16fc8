//! `shell` against ssh.

mod case;
mod outcome;
mod ssh;

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use harness::{Process, eventually};

use self::case::{Case, script};
use self::outcome::Outcome;
use self::ssh::Ssh;
use super::data::{Data, summary};
use super::mishap::{Mishap, Strike};
use super::seeds::{self, Draw, OnFailure};
use super::site::{Site, scratch};
use super::snapshot::Snapshot;
use super::tools::{Flavor, Tools};

/// Saves its input, and gives that its name only if it seemed whole.
const SAVE: &str = "cat >unfinished && mv unfinished saved";

#[test]
fn a_command_does_what_it_does_under_ssh() {
    let tools = Tools::install();
    let ssh = Ssh::start();
    seeds::for_each(50, |rng| {
        let case = Case::draw(rng);
        let _description = OnFailure(format!("{case:#?}"));
        let scratch = scratch();
        let home = scratch.path().join("home");
        let ssh_home = scratch.path().join("ssh-home");
        case.build_home(&home);
        case.build_home(&ssh_home);

        let expected = ssh.run(&case, &tools, &ssh_home);
        let site = Site::new(&case.setup, &tools, scratch.path(), &home);
        let found = Outcome::of(site.tunnel().args(case.arguments()), case.input.bytes());

        assert_eq!(summary(&found.stderr), summary(&expected_stderr(&case, &expected)), "stderr");
        assert_eq!(summary(&found.stdout), summary(&expected.stdout), "stdout");
        assert_eq!(found.code, expected_status(&case, expected.code), "the status");
        Snapshot::of(&home).assert_is(&Snapshot::of(&ssh_home), &BTreeSet::new(), "in the home");
    });
}

/// What `shell` should write to stderr. It deliberately differs from ssh's by the agent's note on encryption.
fn expected_stderr(case: &Case, ssh: &Outcome) -> Vec<u8> {
    let note = if case.setup.is_encrypted { "This session is encrypted using AWS KMS.\n" } else { "" };
    [note.as_bytes(), &ssh.stderr].concat()
}

/// The status that `shell` should give, where ssh gave `status`. A death by a signal is deliberately 128 plus its
/// number, where ssh gives 255.
fn expected_status(case: &Case, status: Option<i32>) -> Option<i32> {
    let script = case.argv.get(2).filter(|_| case.argv[0] == "sh");
    match script.and_then(|script| script.lines().last()) {
        Some("kill -KILL $$") if status == Some(255) => Some(128 + 9),
        Some(ending) if ending.contains("kill") && status == Some(255) => Some(128 + 15),
        _ => status,
    }
}

#[test]
fn a_mishap_never_repeats_a_command_or_makes_cut_input_look_whole() {
    let tools = Tools::install();
    seeds::for_each(24, |rng| {
        let mut case = Case::draw(rng);
        let length = rng.usize(1..250_000);
        case.input = Data::of_length(rng, length);
        case.leaves_stdin = false;
        let mut wrappers = vec!["", "", "timeout 100", "setsid", "env"];
        if case.setup.target.is_root() {
            wrappers.extend(["/usr/bin/sudo -u nobody"; 3]);
        }
        let wrapper = match rng.pick(&wrappers) {
            // BusyBox's leaves a process behind for the whole time, and its `setsid` can't wait.
            "timeout 100" | "setsid" if case.setup.flavor == Flavor::BusyBox => "",
            "setsid" => "setsid --wait",
            wrapper => wrapper,
        };
        case.argv = wrapper.split_whitespace().map(String::from).collect();
        case.argv.extend(script(&format!("{SAVE} && cat saved")));
        let strike = Strike::draw(rng, 2 * length);
        let mut description = OnFailure(format!("{case:#?}\n{strike:?}\n"));

        let scratch = scratch();
        let home = scratch.path().join("home");
        case.build_home(&home);
        // Under sudo it is another user who writes there.
        fs::set_permissions(&home, Permissions::from_mode(0o777)).unwrap();
        let site = Site::new(&case.setup, &tools, scratch.path(), &home);
        let sim = &site.rig.sim;
        let output = scratch.path().join("output");
        let input = case.input.bytes();

        strike.prepare(sim);
        let mut shell = site.tunnel();
        shell.args(case.arguments()).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Process::spawn(shell.stdout(File::create(&output).unwrap()));
        outcome::feed(&mut process, input.clone());
        eventually("the moment of the mishap", || {
            (strike.is_due(sim) || !process.is_running()).then_some(())
        });
        if process.is_running() {
            strike.land(sim, &mut process);
        }
        let finished = process.wait();
        description.0 += &format!("shell exited with {:?} and said: {}", finished.code, finished.stderr);
        site.settle();

        let runs = fs::read_to_string(home.join("runs")).unwrap_or_default().lines().count();
        let saved = fs::read(home.join("saved")).ok();
        let output = fs::read(output).unwrap();
        assert!(runs <= 1, "the command ran {runs} times");
        if let Some(saved) = &saved {
            assert_eq!(summary(saved), summary(&input), "the input that looked whole");
        }
        assert!(input.starts_with(&output), "the output is not the start of the right one");
        if finished.code == Some(0) {
            assert!(
                saved.is_some() && output == input,
                "it succeeded with {} of the output",
                summary(&output)
            );
        } else {
            assert!(strike.mishap != Mishap::CutLinks, "shell should have gone on");
        }
    });
}
