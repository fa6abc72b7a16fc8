//! `credential_process`.

use harness::logins::User;
use serde_json::json;
use ssm_sim::{ACCESS_KEY, SECRET_KEY};

fn keys(version: u32, expiration: &str) -> String {
    json!({ "Version": version, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Expiration": expiration })
        .to_string()
}

#[test]
#[cfg(unix)]
fn it_prompts_on_stderr_and_reads_the_terminal_and_never_our_stdin() {
    use std::io::Write;

    use harness::Terminal;
    use ssm_sim::{TARGET, servers};

    let keys = keys(1, "2999-01-01T00:00:00+00:00");
    let user = User::with_config("[default]\ncredential_process = sh 'get keys.sh'\n");
    let script = format!("echo Passphrase: >&2; read answer; echo \"heard [$answer]\" >&2; echo '{keys}'");
    user.rig.write("get keys.sh", script);
    let echo = servers::echo();
    for terminal in [Some(Terminal::open()), None] {
        let mut command =
            user.command(&format!("stdio --target {TARGET} --port {} --linger 2s", echo.port()));
        let mut process = match &terminal {
            Some(terminal) => terminal.start_piped(&mut command),
            None => Terminal::start_without(&mut command),
        };
        let mut stdin = process.take_stdin();
        stdin.write_all(b"payload\n").unwrap();
        process.wait_for_stderr("Passphrase:");
        terminal.iter().for_each(|terminal| terminal.type_in("typed\n"));
        assert_eq!(process.stdout_line(), "payload");
        drop(stdin);
        let heard = if terminal.is_some() { "heard [typed]" } else { "heard []" };
        assert_eq!(user.check(process.wait(), 0, &[heard]).text(), "");
    }
}

#[test]
fn a_failure_is_explained_without_what_it_printed() {
    let good = keys(1, "2999-01-01T00:00:00Z");
    for (printed, then, said) in [
        (good.clone(), r#"warn "the vault is locked" exit 9"#, "the vault is locked"),
        (good, "exit 9", if cfg!(windows) { "exit code: 9" } else { "exit status: 9" }),
        (SECRET_KEY.into(), "", "did not print JSON"),
        (keys(2, "2999-01-01T00:00:00Z"), "", "Version 1"),
        (keys(1, "2001-01-01T00:00:00Z"), "", "have expired"),
        (keys(1, "tomorrow"), "", "Expiration"),
    ] {
        let user =
            User::with_config(&format!("[default]\ncredential_process = stand-in print-file keys {then}\n"));
        user.rig.write("keys", printed);
        user.is_stopped(&mut user.visit(""), 3, &[said, "the credential_process of the profile default"]);
    }
    let user = User::with_config("[default]\ncredential_process = ./absent\n");
    user.is_stopped(&mut user.visit(""), 3, &["./absent can't be run"]);
}

#[test]
fn its_expiry_may_be_written_in_any_usual_way() {
    let user = User::with_config("[default]\ncredential_process = stand-in print-file keys\n");
    for time in harness::logins::FUTURE_TIMES {
        user.rig.write("keys", keys(1, time));
        let mut exec =
            user.command("exec --export-credentials -- stand-in print-variable AWS_CREDENTIAL_EXPIRATION");
        assert_eq!(harness::Run::run(&mut exec).succeeds().text().trim(), "2131-05-01T14:00:00Z", "{time}");
    }
}

#[test]
#[cfg(unix)]
fn all_that_it_started_is_killed_with_it() {
    use harness::{Signal, Terminal};

    let user = User::with_config("[default]\ncredential_process = sh hang.sh\n");
    // One child has lost its parent, and the other its environment.
    user.rig.write("hang.sh", "(sleep 150 &); env -i sleep 150 & echo Hanging >&2; wait");
    for terminal in [Some(Terminal::open()), None] {
        let mut command = user.command("targets");
        let mut process = match &terminal {
            Some(terminal) => terminal.start_piped(&mut command),
            None => Terminal::start_without(&mut command),
        };
        process.wait_for_stderr("Hanging");
        process.signal(Signal::SIGTERM);
        // They have its stderr, whose end this waits for.
        assert_eq!(process.wait().code, None);
    }
}
