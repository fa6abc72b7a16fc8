//! `cp` and `shell` on a target that has other tools than Debian's usual ones.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use harness::copy::{Direction, Site, TOOLS, both_ways, filtered_bytes};
use harness::programs::program;
use harness::{Run, Signal, random_bytes};
use ssm_sim::{Document, TARGET};

pub fn use_busybox(site: &Site) {
    // Debian builds it without flock.
    site.uninstall("flock");
    TOOLS.split(' ').filter(|&tool| tool != "flock").for_each(|tool| site.install(tool, &program("busybox")));
}

/// As on Amazon Linux.
fn use_bash(site: &Site) {
    site.install("sh", &program("bash"));
}

#[test]
fn files_and_folders_are_copied_both_ways() {
    for equip in [use_busybox, use_bash] {
        both_ways(|site| {
            equip(&site);
            site.write_awkward_folder("folder");
            site.cp("-r", "folder", ".").run().succeeds();
            site.assert_copied("folder", "folder");

            site.write("large", [random_bytes(1, 1 << 20), vec![0; 4 << 20], filtered_bytes()].concat());
            site.cp("", "large", "large").run().succeeds();
            site.assert_copied("large", "large");

            site.uninstall("gzip");
            symlink("large", site.destination("link")).unwrap();
            site.cp("", "folder/filtered", "link").run().succeeds();
            site.assert_copied("folder/filtered", "large");

            symlink("nowhere", site.source("folder/broken")).unwrap();
            site.cp("-r", "folder", ".").run().exits(1, &["broken: No such file"]);
            site.cp("", "absent", ".").run().exits(1, &["No such file"]);
            assert_eq!(site.arrived(), ["folder", "large", "link"]);
        });
    }
}

/// BusyBox's `ls` doesn't show that a file has a list, and one that only denies leaves no trace in the mode.
#[test]
fn an_access_list_that_only_denies_is_kept() {
    let site = Site::new(Direction::Up);
    use_busybox(&site);
    let names = ["alone", "folder/inner"];
    for name in names {
        site.write(name, "new");
        site.write_old(name, "rather old", 0o644);
        let mut setfacl = Command::new(program("setfacl"));
        setfacl.args(["-m", "u:61002:-"]).arg(site.destination(name)).run().succeeds();
    }
    site.cp("", "alone", ".").run().succeeds();
    site.cp("-r", "folder", ".").run().succeeds();
    for name in names {
        assert_eq!(site.read(name), "new");
        assert_eq!(site.mode(name), 0o644);
        let list = Command::new(program("getfacl")).arg("-np").arg(site.destination(name)).run().succeeds();
        assert!(list.text().contains("user:61002:---"), "{name} has lost its list");
    }
}

#[test]
fn a_command_gets_its_input_and_returns_its_streams_and_status() {
    for equip in [use_busybox, use_bash] {
        let site = Site::new(Direction::Up);
        equip(&site);
        let input = [random_bytes(1, 200_000), filtered_bytes()].concat();
        let mut command =
            site.rig.tunnel(&format!("shell {TARGET} -i -- sh -c 'cat >a; cat a; echo no >&2; exit 7'"));
        let finished = command.feed(&*input).exits(7, &[]);
        assert_eq!(finished.stderr, "no\n");
        assert!(finished.stdout == input && fs::read(site.destination("a")).unwrap() == input);
    }
}

#[test]
fn every_way_to_run_a_command_has_a_status_and_can_be_interrupted() {
    for equip in [use_busybox, use_bash] {
        let site = Site::new(Direction::Up);
        equip(&site);
        let shell = |arguments: &str| site.rig.tunnel(&format!("shell {TARGET} {arguments}"));
        let line = "x\t".repeat(5000);
        shell("").feed(format!("printf %s '{line}' >line\nexit 3\n")).exits(3, &[]);
        assert!(fs::read_to_string(site.destination("line")).unwrap() == line);
        assert_eq!(shell("-t -- sh -c 'echo a; exit 4'").run().exits(4, &[]).text(), "a\r\n");

        let mut process = shell(r#"'cat | sh -c "read -r _; echo begun; cat; : >committed"'"#).start();
        let mut stdin = process.take_stdin();
        writeln!(stdin, "begin").unwrap();
        process.stdout_line();
        process.signal(Signal::SIGINT);
        assert_eq!(process.wait().exits(130, &[]).stderr, "");
        assert!(!site.destination("committed").exists());

        site.rig.sim.set(|settings| settings.denied_documents = vec![Document::InteractiveCommand]);
        let content = [random_bytes(1, 200_000), filtered_bytes()].concat();
        fs::write(site.destination("content"), &content).unwrap();
        let finished = shell("'cat content; exit 5'").run().exits(5, &[]);
        assert!(finished.stdout == content);
        assert_eq!(finished.stderr, "");
    }
}

#[test]
fn with_no_bash_a_command_of_a_script_takes_none_of_its_lines() {
    for shell in ["busybox", "dash"] {
        let site = Site::new(Direction::Up);
        site.install("sh", &program(shell));
        let script = format!("cat >/dev/null\n{}", "echo step\n".repeat(2000));
        let finished = site.rig.tunnel(&format!("shell {TARGET}")).feed(script).succeeds();
        assert!(finished.text() == "step\n".repeat(2000));
    }
}
