//! `plugin install`

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use harness::{Rig, Run, binary};

const LINK: &str = "bin/session-manager-plugin";

fn install(rig: &Rig, arguments: &str, path: &[&str]) -> Command {
    let mut command = rig.tunnel(&format!("plugin install {arguments}"));
    command.env("PATH", std::env::join_paths(path.iter().map(|folder| rig.home().join(folder))).unwrap());
    command
}

#[track_caller]
fn assert_links(link: &Path, original: &Path) {
    assert_eq!(fs::read_link(link).unwrap(), original.canonicalize().unwrap());
}

#[test]
fn makes_the_folder_and_a_link_that_is_the_plugin_and_can_do_so_again() {
    let rig = Rig::start();
    for _ in 0..2 {
        let finished = install(&rig, "--dir bin", &["bin"]).run().exits(0, &[LINK]);
        assert!(finished.stdout.is_empty() && !finished.stderr.contains("warning"), "{finished:?}");
        assert_links(&rig.home().join(LINK), &binary());
    }
    assert_eq!(rig.command(rig.home().join(LINK)).arg("--version").run().succeeds().text(), "1.2.764.0\n");
}

#[test]
fn links_beside_the_binary_by_default() {
    let rig = Rig::start();
    // Another process writes the copy, or a child forked meanwhile could hold it open and keep it from running.
    rig.command("cp").arg(binary()).arg("ssm-tunnel").run().succeeds();
    let copy = rig.home().join("ssm-tunnel");
    rig.command(&copy).args(["plugin", "install"]).run().succeeds();
    assert_links(&rig.home().join("session-manager-plugin"), &copy);
}

#[test]
fn replaces_a_file_or_a_link_to_one_only_with_force() {
    let rig = Rig::start();
    let (link, original) = (rig.write(LINK, "AWS's"), rig.write("original", "AWS's"));
    for _ in ["a file", "a link"] {
        install(&rig, "--dir bin", &["bin"]).run().exits(1, &["is there already", "--force"]);
        assert_eq!(fs::read_to_string(&link).unwrap(), "AWS's");
        install(&rig, "--dir bin --force", &["bin"]).run().succeeds();
        assert_links(&link, &binary());
        fs::remove_file(&link).unwrap();
        symlink(&original, &link).unwrap();
    }
    assert_eq!(fs::read_to_string(&original).unwrap(), "AWS's");

    // An upgrade that moves the binary leaves a link to nothing.
    fs::remove_file(&original).unwrap();
    install(&rig, "--dir bin", &["bin"]).run().succeeds();
    assert_links(&link, &binary());
}

#[test]
fn warns_when_the_cli_would_not_use_it() {
    let rig = Rig::start();
    let other = rig.write("aws/session-manager-plugin", "AWS's");
    let warning = |path| install(&rig, "--dir bin", path).run().succeeds().stderr;
    assert!(!warning(&["aws", "bin"]).contains("warning"), "the CLI skips a file that it can't run");
    fs::set_permissions(other, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(warning(&["aws", "bin"]).contains("aws/session-manager-plugin, which comes first on your PATH"));
    assert!(warning(&["elsewhere"]).contains("until its folder is on your PATH"));
    assert!(!warning(&["bin", "aws"]).contains("warning"));
}

#[test]
fn says_where_it_could_not_link() {
    let rig = Rig::start();
    rig.write("bin", "not a folder");
    install(&rig, "--dir bin", &[]).run().exits(1, &["can't make bin/session-manager-plugin"]);
}
