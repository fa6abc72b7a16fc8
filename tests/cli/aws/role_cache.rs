//! Assumed roles, kept on disk between runs.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use harness::{Finished, Rig, Run};
use ssm_sim::{ACCESS_KEY, Action, Fault, Identity, Key, SECRET_KEY, TARGET};

const ROLE: &str = "arn:aws:iam::123456789012:role/admin";

/// A way to name the role, and its entry as it is stored. Later releases must go on reading these.
struct Kind {
    flags: &'static str,
    path: &'static str,
    entry: &'static str,
}

const IN_PROFILE: Kind = Kind {
    flags: "--profile admin",
    path: ".aws/cli/cache/85df843ebbf3964c64e26d66d796d302b1a7a5ff.json",
    entry: r#"{"Credentials": {"AccessKeyId": "ASIASTORED", "SecretAccessKey": "secret", "SessionToken": "token",
        "Expiration": "2999-01-01T00:00:00+00:00", "AccountId": "123456789012"}, "ResponseMetadata": {}}"#,
};
const IN_FLAG: Kind = Kind {
    flags: "--role-arn arn:aws:iam::123456789012:role/admin",
    path: ".cache/ssm-tunnel/roles/f7abf8bd87d3374bdd31fede3f3a203cbd4c9129b6b0caffbcde32ee1a528418.json",
    entry: r#"{"Credentials":{"AccessKeyId":"ASIASTORED","SecretAccessKey":"secret","SessionToken":"token",
        "Expiration":"2999-01-01T00:00:00Z"}}"#,
};

fn each_kind(test: impl Fn(&Rig, &Kind)) {
    for kind in [IN_PROFILE, IN_FLAG] {
        test(&start(), &kind);
    }
}

fn start() -> Rig {
    let rig = Rig::start();
    let keys = format!("aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}");
    rig.write(
        ".aws/config",
        format!("[default]\n{keys}\n[profile admin]\nrole_arn = {ROLE}\nsource_profile = default"),
    );
    rig.sim
        .add_key(Key::user("stored", "ASIASTORED", "secret").temporary("token", Duration::from_secs(3600)));
    rig
}

fn mint(rig: &Rig, kind: &Kind) -> Command {
    rig.tunnel(&format!("eks get-token --cluster-name prod {}", kind.flags))
}

#[track_caller]
fn signer(rig: &Rig, finished: Finished) -> Identity {
    rig.sim.verify_eks_token(finished.succeeds().json()["status"]["token"].as_str().unwrap(), "prod").unwrap()
}

#[track_caller]
fn assert_is_role(rig: &Rig, finished: Finished) {
    assert_eq!(signer(rig, finished).role_arn.as_deref(), Some(ROLE));
}

fn assumed(rig: &Rig) -> usize {
    rig.sim.view().count(Action::AssumeRole)
}

#[test]
fn ten_parallel_runs_make_one_call_and_leave_one_private_file() {
    each_kind(|rig, kind| {
        rig.sim.fault(Action::AssumeRole, Fault::Hold);
        let runs: Vec<_> = (0..10).map(|_| mint(rig, kind).arg("-vv").start()).collect();
        runs.iter().for_each(|run| run.wait_for_stderr("getting credentials"));
        rig.sim.clear_fault(Action::AssumeRole);
        runs.into_iter().for_each(|mut run| assert_is_role(rig, run.wait()));
        assert_eq!(assumed(rig), 1);

        let path = rig.home().join(kind.path);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o777, 0o600);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    });
}

#[test]
fn stored_entries_are_read() {
    each_kind(|rig, kind| {
        rig.write(kind.path, kind.entry);
        assert_eq!((signer(rig, mint(rig, kind).run()).name(), assumed(rig)), ("stored", 0));
    });
}

#[test]
fn a_flags_role_is_kept_from_the_clis_cache_and_from_other_callers() {
    let rig = start();
    rig.sim.add_key(Key::user("other", "AKIDOTHER", "other-secret"));
    let assumed_by = |id, secret| {
        let finished =
            mint(&rig, &IN_FLAG).env("AWS_ACCESS_KEY_ID", id).env("AWS_SECRET_ACCESS_KEY", secret).run();
        signer(&rig, finished).assumed_by.unwrap()
    };
    for _ in 0..2 {
        assert!(assumed_by(ACCESS_KEY, SECRET_KEY).ends_with("/tester"));
        assert!(assumed_by("AKIDOTHER", "other-secret").ends_with("/other"));
    }
    assert_eq!(assumed(&rig), 2);
    assert!(!rig.home().join(".aws/cli").exists());
}

#[test]
fn corrupt_and_expiring_entries_are_replaced() {
    let soon = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_secs(600)).to_string();
    each_kind(|rig, kind| {
        let spoilt = [
            String::new(),
            "[]".into(),
            kind.entry[..60].into(),
            kind.entry.replace("2999", "2001"),
            kind.entry.replace("2999-01-01T00:00:00", soon.trim_end_matches('Z')),
            kind.entry.replace("2999", "never"),
            kind.entry.replace("Expiration", "Other"),
            kind.entry.replace("SessionToken", "Other"),
            kind.entry.replace("ASIASTORED", r"ASIA\nSTORED"),
        ];
        for (entry, calls) in spoilt.iter().zip(1..) {
            rig.write(kind.path, entry);
            assert_is_role(rig, mint(rig, kind).run());
            assert_is_role(rig, mint(rig, kind).run());
            assert_eq!(assumed(rig), calls, "{entry}");
        }
    });
}

#[test]
fn an_entry_that_aws_turns_down_is_replaced() {
    each_kind(|rig, kind| {
        let connect =
            || rig.tunnel(&format!("exec --target {TARGET} --port 5432 {} -- true", kind.flags)).run();
        connect().succeeds();
        let calls = rig.sim.calls();
        rig.sim
            .expire_key(&calls.iter().find(|call| call.action == Action::StartSession).unwrap().access_key);
        connect().succeeds();
        connect().succeeds();
        assert_eq!(assumed(rig), 2);
    });
}

#[test]
fn an_entry_that_aws_turns_down_is_removed_even_if_it_cannot_be_replaced() {
    each_kind(|rig, kind| {
        let arguments = format!("exec --target {TARGET} --port 5432 {} -- true", kind.flags);
        rig.tunnel(&arguments).run().succeeds();
        let folder = rig.home().join(kind.path).with_file_name("");
        let path = fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        fs::write(&path, kind.entry).unwrap();
        let neighbour = path.with_file_name("other.json");
        fs::write(&neighbour, kind.entry.replace("ASIASTORED", "ASIAOTHER")).unwrap();
        rig.sim.expire_key("ASIASTORED");
        rig.sim.fault(Action::AssumeRole, Fault::Deny);
        rig.tunnel(&arguments).run().exits(255, &["can't assume the role"]);
        assert!(!path.exists() && neighbour.exists());
    });
}

#[test]
fn a_home_that_is_missing_or_cannot_be_written_only_costs_a_call() {
    each_kind(|rig, kind| {
        // Not even root can make a folder under a file.
        for home in [rig.home().join("missing"), rig.write("file", "").join("home")] {
            let config = rig.home().join(".aws/config");
            assert_is_role(rig, mint(rig, kind).with_home(&home).env("AWS_CONFIG_FILE", config).run());
        }
        assert_eq!(assumed(rig), 2);
    });
}

#[test]
fn a_relative_cache_folder_is_not_used() {
    let rig = start();
    assert_is_role(&rig, mint(&rig, &IN_FLAG).env("XDG_CACHE_HOME", "here").run());
    let usual = IN_FLAG.path.replace(".cache", if cfg!(windows) { "AppData/Local" } else { ".cache" });
    assert!(rig.home().join(usual).exists() && !rig.home().join("here").exists());
}

#[test]
fn a_chain_that_assumes_one_role_twice_does_not_wait_for_its_own_lock() {
    let rig = start();
    rig.write(".aws/credentials", format!("[again]\nrole_arn = {ROLE}\nsource_profile = admin"));
    assert_is_role(&rig, mint(&rig, &Kind { flags: "--profile again", ..IN_PROFILE }).run());
    assert_eq!(assumed(&rig), 2);
}
