//! `plugin install`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::{Rig, Run, binary, copy_program, native, program_name};

/// Where the plugin is in `folder`, from the home.
fn plugin_in(folder: &str) -> String {
    native(&format!("{folder}/{}", program_name("session-manager-plugin")))
}

fn link(rig: &Rig) -> PathBuf {
    rig.home().join(plugin_in("bin"))
}

fn install(rig: &Rig, arguments: &str, path: &[&str]) -> Command {
    let mut command = rig.tunnel(&format!("plugin install {arguments}"));
    command.env("PATH", std::env::join_paths(path.iter().map(|folder| rig.home().join(folder))).unwrap());
    command
}

/// On Windows, where a link needs a privilege, it is a copy.
#[track_caller]
fn assert_links(link: &Path, original: &Path) {
    if cfg!(windows) {
        assert!(fs::read(link).unwrap() == fs::read(original).unwrap());
    } else {
        assert_eq!(fs::read_link(link).unwrap(), original.canonicalize().unwrap());
    }
}

#[test]
fn makes_the_folder_and_a_link_that_is_the_plugin_and_can_do_so_again() {
    let rig = Rig::start();
    for _ in 0..2 {
        let finished = install(&rig, "--dir bin", &["bin"]).run().exits(0, &[&plugin_in("bin")]);
        assert!(finished.stdout.is_empty() && !finished.stderr.contains("warning"), "{finished:?}");
        assert_links(&link(&rig), &binary());
    }
    assert_eq!(rig.command(link(&rig)).arg("--version").run().succeeds().text(), "1.2.764.0\n");
}

#[test]
fn links_beside_the_binary_by_default() {
    let rig = Rig::start();
    let copy = rig.home().join(program_name("ssm-tunnel"));
    copy_program(&binary(), &copy);
    rig.command(&copy).args(["plugin", "install"]).run().succeeds();
    assert_links(&rig.home().join(plugin_in(".")), &copy);
}

#[track_caller]
fn assert_needs_force(rig: &Rig) {
    install(rig, "--dir bin", &["bin"]).run().exits(1, &["is there already", "--force"]);
    assert_eq!(fs::read_to_string(link(rig)).unwrap(), "AWS's");
    install(rig, "--dir bin --force", &["bin"]).run().succeeds();
    assert_links(&link(rig), &binary());
}

#[test]
fn replaces_a_file_only_with_force() {
    let rig = Rig::start();
    rig.write(&plugin_in("bin"), "AWS's");
    assert_needs_force(&rig);
}

#[test]
#[cfg(unix)]
fn replaces_a_link_only_with_force_or_if_it_leads_nowhere() {
    let rig = Rig::start();
    let (link, original) = (rig.write(&plugin_in("bin"), ""), rig.write("original", "AWS's"));
    let link_to_original =
        || fs::remove_file(&link).and_then(|()| std::os::unix::fs::symlink(&original, &link)).unwrap();
    link_to_original();
    assert_needs_force(&rig);
    assert_eq!(fs::read_to_string(&original).unwrap(), "AWS's");

    // An upgrade that moves the binary leaves a link to nothing.
    link_to_original();
    fs::remove_file(&original).unwrap();
    install(&rig, "--dir bin", &["bin"]).run().succeeds();
    assert_links(&link, &binary());
}

#[test]
fn warns_when_the_cli_would_not_use_it() {
    let rig = Rig::start();
    let warning = |path| install(&rig, "--dir bin", path).run().succeeds().stderr;
    let other = rig.write(&plugin_in("aws"), "AWS's");
    #[cfg(unix)]
    assert!(!warning(&["aws", "bin"]).contains("warning"), "the CLI skips a file that it can't run");
    fs::remove_file(&other).unwrap();
    copy_program(&harness::stand_in(), &other);
    assert!(
        warning(&["aws", "bin"]).contains(&format!("{}, which comes first on your PATH", plugin_in("aws")))
    );
    assert!(warning(&["elsewhere"]).contains("until its folder is on your PATH"));
    assert!(!warning(&["bin", "aws"]).contains("warning"));
}

#[test]
fn says_where_it_could_not_link() {
    let rig = Rig::start();
    rig.write("bin", "not a folder");
    install(&rig, "--dir bin", &[]).run().exits(1, &[&format!("can't make {}", plugin_in("bin"))]);
}
