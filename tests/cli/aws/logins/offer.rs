//! The offer to log in, which is made only on a terminal and only before a session has started.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use harness::logins::User;
use harness::logins::sso::{HOUR, log_in, user};
use harness::{Forward, Run, Terminal, assert_echoes, browse, connect, eventually};
use serde_json::json;
use ssm_sim::{Action, TARGET, servers};

const QUESTION: &str = "Log in now? [Y/n] ";
const HINT: &str = "run `ssm-tunnel login --profile modern`";

/// Gives a command a browser that only writes down its page.
fn with_browser(user: &User, mut command: Command) -> Command {
    let browser = user.rig.home().join("browser");
    if !browser.exists() {
        // Written by another process, so that no thread of ours can have it open when it is run.
        let script = r#"printf '#!/bin/sh\necho "$1" >>pages\n' >browser"#;
        user.rig.command("sh").args(["-c", script]).run().succeeds();
        fs::set_permissions(&browser, Permissions::from_mode(0o755)).unwrap();
    }
    command.env("BROWSER", browser);
    command
}

fn pages(user: &User) -> Vec<String> {
    let text = fs::read_to_string(user.rig.home().join("pages")).unwrap_or_default();
    text.lines().filter(|_| text.ends_with('\n')).map(str::to_owned).collect()
}

fn allow(user: &User) {
    browse(&eventually("the browser", || pages(user).pop()));
}

fn lapsed() -> User {
    let user = user();
    log_in(&user, Duration::ZERO);
    user.rig.sim.end_logins();
    user
}

#[test]
fn login_opens_the_browser_unless_told_not_to() {
    let user = user();
    let mut login = with_browser(&user, user.command("login --no-browser")).start();
    browse(&login.login_page());
    login.wait().succeeds();
    let mut login = with_browser(&user, user.command("login")).start();
    allow(&user);
    assert_eq!(pages(&user), [login.login_page()]);
    login.wait().succeeds();
}

#[test]
fn the_browser_may_be_a_command_line_or_the_first_of_a_list_that_works() {
    for (browser, before) in [
        ("./browser --profile=work %s", "--profile=work|"),
        ("./browser 'my profile' --url=%s &", "my profile|--url="),
        ("./absent:false:./browser %s", ""),
    ] {
        let user = user();
        let script = r#"printf '#!/bin/sh\nIFS="|"; echo "$*" >>pages\n' >browser; chmod +x browser"#;
        user.rig.command("sh").args(["-c", script]).run().succeeds();
        let mut login = user.command("login").env("BROWSER", browser).start();
        let page = login.login_page();
        assert_eq!(eventually("the browser", || pages(&user).pop()), format!("{before}{page}"));
        browse(&page);
        login.wait().succeeds();
    }
}

#[test]
fn a_command_on_a_terminal_logs_in_and_carries_on() {
    for (profile, keys) in [("modern", "\n"), ("via-legacy", "Yes\n")] {
        let (user, terminal) = (lapsed(), Terminal::open());
        let mut visit =
            terminal.start_piped(&mut with_browser(&user, user.visit(&format!("--profile {profile}"))));
        terminal.expect(QUESTION);
        terminal.type_in(keys);
        allow(&user);
        assert_eq!(user.check(visit.wait(), 0, &["Logged in to"]).text(), "hello");
    }
}

#[test]
fn tunnels_that_share_a_login_ask_for_it_once_before_they_detach() {
    let (user, terminal, echo) = (lapsed(), Terminal::open(), servers::echo());
    let config = fs::read_to_string(user.rig.home().join(".aws/config")).unwrap();
    let second =
        "[profile second]\nsso_session = corp\nsso_account_id = 123456789012\nsso_role_name = Second\n";
    user.rig.write(".aws/config", config + second);
    let table = |name| {
        format!(
            "[tunnels.{name}]\ntarget = '{TARGET}'\nport = {}\nlocal-port = 0\nprofile = '{name}'\n",
            echo.port()
        )
    };
    user.rig.write("ssm-tunnel.toml", table("modern") + &table("second"));
    let mut up = terminal.start_piped(&mut with_browser(&user, user.command("up modern second --detach")));
    terminal.expect(QUESTION);
    terminal.type_in("y\n");
    allow(&user);
    up.wait().succeeds();
    assert_eq!((pages(&user).len(), user.rig.status().len()), (1, 2));
    for tunnel in user.rig.status() {
        assert_echoes(&connect(tunnel["forwards"][0]["local_port"].as_u64().unwrap() as u16), b"hello");
    }
}

#[test]
fn no_browser_opens_without_a_terminal_or_a_yes_or_under_terraform() {
    let user = lapsed();
    let visit = || with_browser(&user, user.visit("--profile modern"));
    user.check(Terminal::start_without(&mut visit()).wait(), 3, &[HINT]);
    for keys in ["n\n", "\x04"] {
        let terminal = Terminal::open();
        let mut visit = terminal.start_piped(&mut visit());
        terminal.expect(QUESTION);
        terminal.type_in(keys);
        user.check(visit.wait(), 3, &[HINT]);
    }
    let terminal = Terminal::open();
    let mut external = terminal.start_piped(&mut with_browser(&user, user.command("terraform external")));
    serde_json::to_writer(external.take_stdin(), &json!({ "cluster_name": "prod", "profile": "modern" }))
        .unwrap();
    user.check(external.wait(), 3, &[HINT]);
    assert_eq!((pages(&user).len(), user.count(Action::RegisterClient)), (0, 0));
}

#[test]
fn a_running_tunnel_never_asks_and_picks_up_a_login_that_is_made_beside_it() {
    for placement in ["", "--detach"] {
        let (user, terminal, echo) = (user(), Terminal::open(), servers::echo());
        log_in(&user, HOUR);
        let flags =
            format!("--target {TARGET} --local-port 0 --port {} --profile modern --json", echo.port());
        let mut process = terminal
            .start_piped(&mut with_browser(&user, user.command(&format!("forward {flags} {placement}"))));
        let forward = Forward { report: serde_json::from_str(&process.stdout_line()).unwrap(), process };
        let connection = forward.connect();
        assert_echoes(&connection, b"before");

        user.rig.sim.end_logins();
        user.rig.sim.expire_key(&user.last(Action::StartSession).access_key);
        user.rig.sim.all_sessions().cut();
        user.rig.sim.wait_for("several refusals", |view| view.count(Action::GetRoleCredentials) >= 3);
        user.logs_in("--profile modern");
        assert_echoes(&connection, b"after");
        assert!(pages(&user).is_empty() && !terminal.unread().contains(QUESTION));
    }
}
