//! The files that `eks update-kubeconfig` takes: loose YAML, links, other owners, and lists that overlap.

use std::fs;
use std::process::Command;

use harness::{Rig, Run};
use ssm_sim::Cluster;

const ARN: &str = "arn:aws:eks:us-east-1:123456789012:cluster/prod";

fn start() -> Rig {
    let rig = Rig::start();
    rig.sim.add_cluster(Cluster::new("prod", "api.example"));
    rig
}

fn update(rig: &Rig, arguments: &str) -> Command {
    rig.tunnel(&format!("eks update-kubeconfig --name prod {arguments}"))
}

/// What an update makes of a file, given what it must say.
#[track_caller]
fn updated(rig: &Rig, before: impl AsRef<[u8]>, said: &[&str]) -> String {
    let path = rig.write(".kube/config", before);
    update(rig, "").run().exits(0, said);
    let after = fs::read_to_string(path).unwrap();
    assert!(after.contains("server: https://api.example\n"), "{after}");
    after
}

#[test]
fn yaml_that_is_looser_than_the_standard_keeps_its_lines() {
    let rig = start();
    for before in [
        "users:\n- name: a\n  user:\n    exec:\n      args: [\n        one, two\n      ]\n",
        "users:\n- name: a\n  user:\n    token: \"one\ntwo\"\n",
        "users: []\nusers:\n- name: the-last-counts\n",
    ] {
        assert!(updated(&rig, before, &[]).starts_with(&format!("{before}- name: {ARN}\n")), "{before}");
    }
}

#[test]
fn what_follows_the_first_document_is_kept_and_named() {
    let after = updated(&start(), "kind: Config\n---\nusers: [not, read\n", &["first YAML document"]);
    assert!(after.ends_with(&format!("current-context: {ARN}\n---\nusers: [not, read\n")), "{after}");
}

#[test]
fn text_at_the_very_end_gains_no_line_break() {
    assert!(updated(&start(), "last: |\n  text", &[]).starts_with("last: text\n"));
}

#[test]
fn utf_16_is_read_and_a_stray_byte_is_never_replaced() {
    let rig = start();
    let utf16: Vec<_> = "\u{feff}# café\nkind: Config\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(updated(&rig, utf16, &[]).starts_with("# café\n"));
    let path = rig.write(".kube/config", b"a: caf\xe9");
    update(&rig, "").run().exits(2, &["not valid UTF-8", "left as it is"]);
    assert_eq!(fs::read(path).unwrap(), b"a: caf\xe9");
}

#[test]
fn a_hard_link_shows_the_update_whether_the_file_grows_or_shrinks() {
    let rig = start();
    let (path, link) = (rig.write(".kube/config", "kind: Config\n"), rig.home().join("link"));
    fs::hard_link(&path, &link).unwrap();
    for arguments in [format!("--proxy-url http://{}", "a".repeat(200)), String::new()] {
        let expected = update(&rig, &arguments).arg("--dry-run").run().succeeds().text();
        update(&rig, &arguments).run().succeeds();
        assert_eq!([&path, &link].map(|it| fs::read_to_string(it).unwrap()), [&*expected; 2]);
    }
}

/// Only root can write to a file that it has given away, and only others are stopped by a folder's mode.
#[test]
#[cfg(unix)]
fn a_file_that_is_another_users_or_in_a_closed_folder_keeps_its_owner() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let rig = start();
    let path = rig.write(".kube/config", "kind: Config\n");
    let set_mode =
        |path: &std::path::Path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    if path.metadata().unwrap().uid() == 0 {
        chown(&path, Some(12345), Some(54321)).unwrap();
        set_mode(&path, 0o640);
    } else {
        set_mode(&path, 0o600);
    }
    let access = || path.metadata().map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
    let before = access();
    set_mode(path.parent().unwrap(), 0o500);
    let finished = update(&rig, "").run();
    set_mode(path.parent().unwrap(), 0o700);
    finished.succeeds();
    assert_eq!(access(), before);
    assert!(fs::read_to_string(&path).unwrap().contains(ARN));
}

#[test]
fn runs_whose_lists_start_with_different_files_lose_nothing() {
    let rig = start();
    // The padding keeps each run between its read and its write for long enough to meet another.
    let padding = "- text\n".repeat(2000);
    let shared = rig.write("shared/config", format!("padding:\n{padding}clusters:\n- name: {ARN}\n"));
    let own = |n: usize| rig.home().join(format!("own-{}/config", n % 6));
    let run = |n| {
        let list = std::env::join_paths([own(n), shared.clone(), own(n + 1), shared.clone()]).unwrap();
        update(&rig, &format!("--alias context-{n}")).env("KUBECONFIG", list).start()
    };
    for mut process in (0..6).map(run).collect::<Vec<_>>() {
        assert!(!process.wait().succeeds().stderr.contains("locked"));
    }
    assert_eq!(fs::read_to_string(&shared).unwrap().matches("name: context-").count(), 6);
}

#[test]
fn empty_names_and_repeated_flags_mean_what_they_do_to_the_aws_cli() {
    let rig = start();
    let preview = |arguments| update(&rig, arguments).arg("--dry-run").run().succeeds().text();
    let loose =
        "--alias a --alias '' --user-alias '' --assume-role-arn '' --profile '' --name prod --output table";
    assert_eq!(preview(loose), preview(""));
}
