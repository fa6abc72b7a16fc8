//! Commands and copies. The target is this machine, so its paths are those of Linux.

use std::fs;
use std::path::Path;

use harness::{Run, random_bytes};
use ssm_sim::TARGET;

use super::{Wine, to_windows};

fn on_target(path: &Path) -> String {
    format!("{TARGET}:{}", path.display())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_remote_command_gets_its_arguments_and_gives_its_streams_and_status() {
    let wine = Wine::start();
    let mut shell = wine.tunnel(&format!("shell --target {TARGET} -- sh -c"));
    shell.args([r#"printf '[%s]\n' "$@"; echo oh >&2; exit 7"#, "sh", r#"a "b" c\"#, "é漢🦀", "%PATH%"]);
    let finished = shell.run().exits(7, &[]);
    assert_eq!(finished.text(), "[a \"b\" c\\]\n[é漢🦀]\n[%PATH%]\n");
    assert_eq!(finished.stderr, "oh\n");
    assert!(wine.rig.sim.view().all_ended());
}

#[test]
fn a_remote_command_passes_every_byte_both_ways() {
    let data = random_bytes(1, 100_000);
    let finished = Wine::start().tunnel(&format!("shell {TARGET} -- cat")).feed(data.clone());
    assert!(finished.succeeds().stdout == data);
}

#[test]
fn a_piped_script_that_was_saved_on_windows_gives_its_output_and_status() {
    let wine = Wine::start();
    let finished = wine.tunnel(&format!("shell --target {TARGET}")).feed("echo $((6 * 7))\r\nexit 3\r\n");
    assert_eq!(finished.exits(3, &[]).text(), "42\n");
}

#[test]
fn a_folder_goes_up_and_comes_down_new_and_then_over_itself() {
    let wine = Wine::start();
    let here = wine.rig.home().join("here");
    let there = wine.rig.home().join("there");
    let back = wine.rig.home().join("back");
    fs::create_dir_all(here.join("my é漢")).unwrap();

    for (seed, size, suffix) in [(1, 300_000, ""), (2, 200_000, "/.")] {
        let data = random_bytes(seed, size);
        fs::write(here.join("my é漢/data"), &data).unwrap();
        fs::write(here.join("note"), format!("run {seed}\r\n")).unwrap();

        wine.tunnel("cp -r").args([to_windows(&here) + suffix, on_target(&there)]).run().succeeds();
        wine.tunnel("cp -r").args([on_target(&there) + suffix, to_windows(&back)]).run().succeeds();

        for copy in [&there, &back] {
            assert_eq!(names_in(copy), ["my é漢", "note"]);
            assert!(fs::read(copy.join("my é漢/data")).unwrap() == data);
            assert_eq!(fs::read_to_string(copy.join("note")).unwrap(), format!("run {seed}\r\n"));
        }
    }
    assert!(!names_in(wine.rig.home()).iter().any(|name| name.contains("ssm-partial")));
}

#[test]
fn a_download_replaces_a_file_and_keeps_its_other_name() {
    let wine = Wine::start();
    let [source, file, link] = ["source", "file", "link"].map(|name| wine.rig.home().join(name));
    fs::write(&source, "new").unwrap();
    fs::write(&file, "the old content").unwrap();
    fs::hard_link(&file, &link).unwrap();

    wine.tunnel("cp").args([on_target(&source), to_windows(&file)]).run().succeeds();

    assert_eq!(fs::read_to_string(file).unwrap(), "new");
    assert_eq!(fs::read_to_string(link).unwrap(), "new");
}

#[test]
fn names_that_windows_would_misread_are_skipped() {
    let wine = Wine::start();
    let there = wine.rig.home().join("there");
    let here = wine.rig.home().join("here");
    fs::create_dir(&there).unwrap();
    for name in ["plain", "PLAIN", "plain:stream", "nul.txt", r"..\escaped"] {
        fs::write(there.join(name), name).unwrap();
    }

    let finished = wine.tunnel("cp -r").args([on_target(&there), to_windows(&here)]).run();

    finished.exits(1, &["plain:stream", "nul.txt", "escaped"]);
    let [claim, kept] = names_in(&here).try_into().unwrap();
    assert_eq!(claim, ".ssm-partial-made");
    assert!(kept.eq_ignore_ascii_case("plain"));
    assert_eq!(fs::read_to_string(here.join(&kept)).unwrap(), kept);
    assert!(!wine.rig.home().join("escaped").exists());
}
