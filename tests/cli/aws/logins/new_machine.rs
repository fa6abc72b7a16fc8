//! `login --start-url`, which adds profiles.

use std::fs;

use harness::logins::User;
use harness::{Run, browse};
use ssm_sim::{Action, Fault, START_URL, SsoAccount};

fn user(config: &str) -> User {
    let user = User::with_config(config);
    user.rig.sim.set(|settings| {
        settings.sso_accounts = vec![
            SsoAccount { id: "111111111111", name: "Prod", roles: &["ReadOnly", "Admin", "Billing"] },
            SsoAccount { id: "222222222222", name: "prod!", roles: &["Admin"] },
            SsoAccount { id: "123456789012", name: "x]\n[default]\ncredential_process = y", roles: &["Dev"] },
        ];
    });
    user
}

fn set_up(flags: &str) -> String {
    format!("--start-url {START_URL} --sso-region eu-west-1 {flags}")
}

fn config(user: &User) -> String {
    fs::read_to_string(user.rig.home().join(".aws/config")).unwrap()
}

fn headers(config: &str) -> Vec<&str> {
    config.lines().filter(|line| line.starts_with('[')).collect()
}

#[test]
fn every_role_gets_a_profile_that_works_and_a_second_run_adds_nothing() {
    let user = user("");
    fs::remove_dir_all(user.rig.home().join(".aws")).unwrap();
    user.logs_in(&set_up("--all --region us-east-1"));
    let written = config(&user);
    let odd = "x-default-credential-process-y-dev";
    let profiles = ["prod-admin", "prod-billing", "prod-readonly", "prod-admin-2", odd]
        .map(|it| format!("[profile {it}]"));
    assert_eq!(
        headers(&written).split_first().unwrap(),
        (&"[sso-session example]", &profiles.each_ref().map(String::as_str)[..])
    );
    user.gets_in_as(
        "123456789012:assumed-role/Dev/",
        user.visit(&format!("--profile {odd}")).env_remove("AWS_REGION"),
    );

    let again =
        user.logs_in(&format!("--start-url {START_URL}/#/ --sso-region eu-west-1 --all").replace('#', "'#'"));
    assert_eq!(again.stderr.matches("is there already").count(), 5);
    assert_eq!(config(&user), written);
}

fn user_with_accounts(count: usize) -> User {
    let user = user("");
    let account = |number| SsoAccount {
        id: format!("{number:012}").leak(),
        name: format!("team{number}").leak(),
        roles: &["Admin", "ReadOnly"],
    };
    user.rig.sim.set(|settings| {
        settings.sso_accounts = (0..count).map(account).collect();
        settings.sso_page_size = 100;
    });
    user
}

#[test]
fn more_than_a_page_of_accounts_is_listed_within_the_portals_quota() {
    let user = user_with_accounts(101);
    user.logs_in(&set_up("--all"));
    assert_eq!(headers(&config(&user)).len(), 1 + 202);
    assert!(user.rig.sim.view().throttled(Action::ListAccountRoles) < 8);
    user.gets_in_as("000000000100:assumed-role/ReadOnly/", &mut user.visit("--profile team100-readonly"));
}

#[test]
fn a_listing_outlasts_throttling_and_faults() {
    let user = user("");
    user.rig.sim.fault(Action::ListAccounts, Fault::Flaky(3));
    user.rig.sim.fault(Action::ListAccountRoles, Fault::Throttle(10));
    user.logs_in(&set_up("--all"));
    assert_eq!(headers(&config(&user)).len(), 1 + 5);
}

#[test]
fn a_set_up_that_failed_after_the_login_goes_on_without_another() {
    let user = user("");
    user.rig.sim.fault(Action::ListAccountRoles, Fault::Fail(400, "InvalidRequestException"));
    let mut login = user.start_login(&set_up("--all"));
    browse(&login.login_page());
    login.wait().exits(1, &["can't list your roles"]);
    user.rig.sim.clear_fault(Action::ListAccountRoles);
    user.start_login(&set_up("--all --timeout 5")).wait().exits(0, &["Going on with your last login"]);
    assert_eq!(headers(&config(&user)).len(), 1 + 5);
}

#[test]
#[cfg(unix)]
fn on_a_terminal_the_listing_has_a_progress_bar() {
    let user = user_with_accounts(40);
    let terminal = harness::Terminal::open();
    let mut command = user.rig.tunnel(&format!("login --no-browser {}", set_up("--all")));
    let mut login = terminal.start(command.env("TERM", "xterm"));
    terminal.expect("this page:\r\n\r\n");
    browse(terminal.expect("\r\n").trim());
    terminal.expect("━");
    terminal.expect(" of 40 accounts");
    assert_eq!(login.wait().code, Some(0));
}

#[test]
fn what_was_in_the_file_stays_byte_for_byte() {
    for before in [
        "# mine\n[profile prod-admin]\n  region = ap-south-1\n[sso-session example]\nsso_start_url = https://other.awsapps.com/start\nsso_region = eu-west-1",
        "\u{feff}[sso-session example]\r\n[profile prod-admin]\r\ns3 =\r\n  use_accelerate_endpoint = true\r\n",
    ] {
        let user = user(before);
        user.logs_in(&set_up("--all"));
        let after = config(&user);
        let added = after.strip_prefix(before).unwrap();
        assert_eq!(headers(added)[..2], ["[sso-session example-2]", "[profile prod-admin-2]"]);
        assert_eq!(
            added.matches("\r\n").count(),
            if before.contains('\r') { added.matches('\n').count() } else { 0 }
        );
        user.gets_in_as("111111111111:assumed-role/Admin/", &mut user.visit("--profile prod-admin-2"));
    }
}

#[test]
fn a_session_can_be_given_any_name_that_is_free() {
    let user = user(
        "[sso-session taken]\nsso_start_url = https://other.awsapps.com/start\nsso_region = eu-west-1\n",
    );
    user.logs_in(&set_up("--all --sso-session 'Blue Team'"));
    assert!(config(&user).contains("[sso-session 'Blue Team']"));
    user.gets_in_as("/ReadOnly/", &mut user.visit("--profile prod-readonly"));
    user.start_login(&set_up("--all --sso-session taken")).wait().exits(2, &["has another start URL"]);
}

#[test]
fn what_cannot_work_is_refused_with_the_file_unchanged() {
    let user = user("# mine\n");
    for (arguments, said) in [
        (set_up(""), "pass --all"),
        (set_up("--all --profile base"), "can't take --profile"),
        (set_up("--all --sso-session 'a\nb'"), "one line"),
        (set_up("--all --region 'a b'"), "not an AWS region"),
        (
            "--start-url http://example.awsapps.com/start --sso-region eu-west-1 --all".into(),
            "not an https URL",
        ),
        (
            "--start-url https://other.awsapps.com/start --sso-region eu-west-1 --all".into(),
            "check the start URL",
        ),
    ] {
        user.command(&format!("login --no-browser {arguments}")).run().exits(2, &[said]);
    }
    assert_eq!((config(&user).as_str(), user.count(Action::CreateToken)), ("# mine\n", 0));

    let utf_16 = b"\xff\xfe#\0\n\0";
    let path = user.rig.write(".aws/config", utf_16);
    let mut login = user.start_login(&set_up("--all"));
    browse(&login.login_page());
    login.wait().exits(1, &["UTF-16"]);
    assert_eq!(fs::read(path).unwrap(), utf_16);
}

#[test]
#[cfg(unix)]
fn on_a_terminal_only_the_roles_that_are_picked_are_added() {
    for (keys, code, added) in
        [("\x1b[B \x1b[B \r", 0, &["[profile prod-billing]", "[profile prod-readonly]"][..]), ("\r", 1, &[])]
    {
        let (user, terminal) = (user(""), harness::Terminal::open());
        let mut login = terminal.start(&mut user.command(&format!("login --no-browser {}", set_up(""))));
        terminal.expect("this page:\r\n\r\n");
        browse(terminal.expect("\r\n").trim());
        terminal.expect("Dev");
        terminal.type_in(keys);
        assert_eq!(login.wait().code, Some(code));
        assert_eq!(headers(&config(&user)).get(1..).unwrap_or_default(), added);
    }
}
