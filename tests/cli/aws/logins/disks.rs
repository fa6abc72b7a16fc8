//! A home folder that is slow, or full.

use std::fs::{self, File};
use std::process::Command;
use std::thread;
use std::time::Duration;

use harness::logins::sso::{cached_tokens, log_in, user};
use harness::logins::{User, role_profile};
use harness::{Run, binary, eventually};
use ssm_sim::{Action, TARGET};

/// The binary, unable to write a byte to any file.
fn with_full_disk(user: &User, arguments: &str) -> Command {
    let mut command = user.rig.command("sh");
    command.args(["-c", &format!(r#"trap '' XFSZ; ulimit -f 0; exec "$0" {arguments}"#)]).arg(binary());
    command
}

#[test]
fn bytes_flow_while_a_file_in_the_home_folder_does_not_answer() {
    for file in [".aws/credentials", ".aws/cli/cache/stalled.json"] {
        let user = User::with_config(&role_profile("first", "base"));
        let tunnel = user.open_tunnel("--profile first --name db");
        let path = user.rig.write(file, "");
        fs::remove_file(&path).unwrap();
        user.rig.command("mkfifo").arg(&path).run().succeeds();
        // Opening a FIFO waits for its reader, which then waits for as long as it is open.
        let opening = thread::spawn(move || File::options().write(true).open(path).unwrap());

        user.rig.sim.expire_key(&user.last(Action::StartSession).access_key);
        let mut check = user.rig.tunnel("status --check").start();
        eventually("the file to be read", || opening.is_finished().then_some(()));
        tunnel.ends.converse();
        check.wait().exits(7, &["db is"]);
    }
}

#[test]
fn a_refresh_token_is_not_spent_while_its_successor_cannot_be_saved() {
    for (profile, refresh, name) in
        [("modern", Action::CreateToken, "/Modern/"), ("console", Action::CreateOAuth2Token, "/console")]
    {
        let user = user();
        log_in(&user, Duration::ZERO);
        let before = cached_tokens(&user);
        let arguments = format!("stdio --target {TARGET} --port {} --profile {profile}", user.greeter.port());
        with_full_disk(&user, &arguments).run().exits(1, &["can't save the login", "make room"]);
        assert_eq!(user.count(refresh), 0);
        assert_eq!(cached_tokens(&user), before);
        user.gets_in_as(name, &mut user.visit(&format!("--profile {profile}")));
    }
}

#[test]
fn on_a_full_disk_an_sso_login_is_used_for_as_long_as_it_lasts() {
    let user = user();
    log_in(&user, Duration::from_secs(600));
    with_full_disk(&user, "eks get-token --cluster-name prod --profile modern").run().succeeds();
    assert_eq!(user.count(Action::CreateToken), 0);
}

#[test]
fn nobody_is_asked_to_approve_a_login_that_cannot_be_saved() {
    let user = user();
    with_full_disk(&user, "login --no-browser --timeout 5").run().exits(1, &["can't save the login"]);
    assert_eq!(user.count(Action::RegisterClient), 0);
}

#[test]
fn a_login_whose_file_is_a_link_is_saved_where_that_leads() {
    let user = user();
    log_in(&user, Duration::ZERO);
    for (number, path) in cached_tokens(&user).keys().enumerate() {
        let elsewhere = user.rig.home().join(format!("login-{number}"));
        fs::rename(path, &elsewhere).unwrap();
        std::os::unix::fs::symlink(elsewhere, path).unwrap();
    }
    let before = cached_tokens(&user);
    user.gets_in_as("/Modern/", &mut user.visit("--profile modern"));
    assert_ne!(cached_tokens(&user), before);
    assert!(before.keys().all(|path| path.is_symlink()));
}
