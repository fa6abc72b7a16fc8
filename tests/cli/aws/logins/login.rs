//! `login` and `logout`.

use std::fs;
use std::time::Duration;

use harness::logins::User;
use harness::logins::sso::{HOUR, cached_tokens, log_in, user};
use harness::{Rig, Run, browse, connect};
use serde_json::{Value, json};
use ssm_sim::{Action, Fault, Options, REGIONAL_START_URL, START_URL};

#[test]
fn a_session_logs_in_by_a_redirect_and_an_older_profile_by_a_device_code() {
    for (arguments, profile, name, grant) in [
        ("--profile modern", "modern", "/Modern/", "authorization_code"),
        ("--sso-session corp", "modern", "/Modern/", "authorization_code"),
        ("", "modern", "/Modern/", "authorization_code"),
        ("--profile via-modern", "via-modern", "/via-modern/", "authorization_code"),
        ("--profile modern --use-device-code", "modern", "/Modern/", "device_code"),
        ("--profile legacy", "legacy", "/Legacy/", "device_code"),
    ] {
        let user = user();
        let stderr = user.logs_in(arguments).stderr;
        assert!(user.last(Action::CreateToken).parameters["grantType"].as_str().unwrap().ends_with(grant));
        assert_eq!(stderr.contains("shows the code"), grant == "device_code");
        user.gets_in_as(name, &mut user.visit(&format!("--profile {profile}")));
    }
}

#[test]
fn only_the_answer_with_the_right_state_counts_and_the_page_says_how_it_went() {
    let user = user();
    let mut login = user.start_login("--profile modern");
    let page = login.login_page();
    let port =
        page.split_once("redirect_uri=http%3A%2F%2F127.0.0.1%3A").unwrap().1.split('%').next().unwrap();
    let _silent = connect(port.parse().unwrap());
    #[cfg(target_os = "linux")]
    assert!(std::net::TcpStream::connect(format!("127.0.0.2:{port}")).is_err());
    for (path, status) in [
        ("oauth/callback?code=stolen&state=%3Cscript%3E", "400"),
        ("oauth/callback?error=access_denied", "400"),
        ("favicon.ico", "404"),
    ] {
        let response = browse(&format!("http://127.0.0.1:{port}/{path}"));
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")) && !response.contains("script"),
            "{response}"
        );
    }
    assert_eq!(user.count(Action::CreateToken), 0);
    assert!(browse(&page).contains("You are logged in"));
    login.wait().exits(0, &["not for this login"]);

    user.rig.sim.fault(Action::CreateToken, Fault::Fail(400, "InvalidGrantException"));
    let mut login = user.start_login("--profile modern");
    assert!(browse(&login.login_page()).contains("The login failed"));
    login.wait().exits(1, &["can't log in to", "InvalidGrantException"]);
}

#[test]
fn a_refusal_a_time_out_or_an_interruption_leaves_the_old_login() {
    let user = user();
    log_in(&user, HOUR);
    let before = cached_tokens(&user);
    for flow in ["--profile modern", "--profile modern --use-device-code"] {
        let mut login = user.start_login(flow);
        browse(&format!("{}&deny", login.login_page()));
        login.wait().exits(3, &["can't log in to", "was refused"]);
        user.start_login(&format!("{flow} --timeout 1")).wait().exits(3, &["not approved in time"]);
        #[cfg(unix)]
        {
            let mut login = user.start_login(flow);
            login.login_page();
            login.signal(harness::Signal::SIGINT);
            login.wait().exits(1, &["stopped by a signal"]);
        }
    }
    user.rig.sim.set(|settings| settings.device_code_lifetime = Duration::ZERO);
    user.start_login("--profile legacy").wait().exits(3, &["not approved in time"]);
    assert_eq!(cached_tokens(&user), before);
}

#[test]
fn polling_goes_on_after_being_told_to_slow_down() {
    let user = user();
    user.rig.sim.fault(Action::CreateToken, Fault::Fail(400, "SlowDownException"));
    let mut login = user.start_login("--profile legacy");
    user.rig.sim.wait_for("a poll", |view| view.count(Action::CreateToken) > 0);
    user.rig.sim.clear_fault(Action::CreateToken);
    browse(&login.login_page());
    login.wait().succeeds();
}

#[test]
fn the_start_of_a_login_is_repeated_after_being_told_to_slow_down() {
    let user = user();
    for action in [Action::RegisterClient, Action::StartDeviceAuthorization] {
        user.rig.sim.fault(action, Fault::Throttle(3));
    }
    user.logs_in("--profile legacy");
    assert_eq!(user.count(Action::RegisterClient), 4);
    assert_eq!(user.count(Action::StartDeviceAuthorization), 4);
}

#[test]
fn an_error_of_the_token_service_has_its_description() {
    let user = User::with_config(
        "[sso-session other]\nsso_start_url = https://other.awsapps.com/start\nsso_region = eu-west-1\n",
    );
    user.start_login("").wait().exits(2, &["Invalid client type or issuer URL (InvalidRequestException)"]);
    user.start_login("--use-device-code").wait().exits(2, &["Invalid start URL (InvalidRequestException)"]);
}

#[test]
fn a_sessions_name_and_scopes_are_taken_as_the_cli_writes_them() {
    for (header, name) in [("'Blue Team'", "Blue Team"), (r#""it's #1""#, "it's #1"), ("équipe", "équipe")]
    {
        let user = User::with_config(&format!(
            "[sso-session {header}]\nsso_start_url = {START_URL}\nsso_region = eu-west-1\n\
             sso_registration_scopes = sso:account:access , other:scope,\n\
             [default]\nsso_session = {name}\nsso_account_id = 123456789012\nsso_role_name = Blue\n"
        ));
        user.logs_in("");
        assert_eq!(
            user.last(Action::RegisterClient).parameters["scopes"],
            json!(["sso:account:access", "other:scope"])
        );
        user.gets_in_as("/Blue/", &mut user.visit(""));
    }
}

#[test]
fn a_start_url_on_a_companys_own_domain_is_followed_to_the_real_one() {
    let rig = Rig::with(Options { tls: true, ..Options::default() });
    let login = |path: &str| {
        let url = rig.sim.endpoint() + path;
        rig.write(
            ".aws/config",
            format!("[sso-session own]\nsso_start_url = {url}\nsso_region = eu-west-1\n"),
        );
        rig.tunnel("login --no-browser").start()
    };
    login("/portal").login_page();
    assert_eq!(rig.sim.view().last(Action::RegisterClient).parameters["issuerUrl"], START_URL);
    login("/device").wait().exits(2, &["is not AWS's"]);
}

#[test]
fn a_start_url_that_leads_to_another_region_moves_the_login_there() {
    // The test's browser has no TLS, so only the start URL is on the simulator that has.
    let company = Rig::with(Options { tls: true, ..Options::default() });
    let url = company.sim.endpoint() + "/regional-portal";
    let config = |header: &str, region: &str| {
        format!(
            "# mine\r\n[profile other]\r\nsso_region = eu-west-1\r\n\
             [{header}]\r\nsso_start_url = {url}\r\nSSO_Region:  {region} \r\nregion = eu-west-1\r\n"
        )
    };
    for (header, call, field) in [
        ("sso-session own", Action::RegisterClient, "issuerUrl"),
        ("default", Action::StartDeviceAuthorization, "startUrl"),
    ] {
        let user = User::with_config(&config(header, "eu-west-1"));
        let bundle = company.sim.ca_file().unwrap().display();
        let stderr = user.logs_in(&format!("--ca-bundle '{bundle}'")).stderr;
        assert_eq!(user.last(call).parameters[field], REGIONAL_START_URL);
        let token: Value = serde_json::from_str(cached_tokens(&user).values().next().unwrap()).unwrap();
        assert_eq!([&token["startUrl"], &token["region"]], [&url, "us-west-2"]);
        assert!(stderr.contains("Changed sso_region to us-west-2"), "{stderr}");
        let written = fs::read_to_string(user.rig.home().join(".aws/config")).unwrap();
        assert_eq!(written, config(header, "us-west-2"));
    }
}

#[test]
fn with_nothing_to_log_in_to_it_says_what_there_is() {
    let user = user();
    user.start_login("--profile base").wait().exits(2, &["doesn't use IAM Identity Center", "one of: corp"]);
    user.start_login("--sso-session crop")
        .wait()
        .exits(2, &[r#"no sso-session called "crop""#, "one of: corp"]);
    User::with_config("").start_login("").wait().exits(2, &["ssm-tunnel login --start-url"]);
}

#[test]
fn logging_out_ends_one_login_or_all_with_their_cached_roles() {
    let user = user();
    log_in(&user, HOUR);
    let other = user.rig.write(".aws/sso/cache/registration.json", r#"{"clientId": "kept"}"#);
    user.gets_in_as("/Modern/", &mut user.visit("--profile modern"));
    let before = cached_tokens(&user);

    user.command("logout --profile modern").run().exits(0, &["Logged out."]);
    user.is_stopped(&mut user.visit("--profile modern"), 3, &["not logged in"]);
    user.gets_in_as("/Legacy/", &mut user.visit("--profile legacy"));
    // AWS has forgotten it too.
    before.iter().for_each(|(path, content)| fs::write(path, content).unwrap());
    user.is_stopped(&mut user.visit("--profile modern"), 3, &["the login has expired"]);

    user.command("logout").run().exits(0, &["Logged out."]);
    user.is_stopped(&mut user.visit("--profile legacy"), 3, &["not logged in"]);
    assert_eq!(cached_tokens(&user).into_keys().collect::<Vec<_>>(), [other]);
    user.command("logout").run().exits(0, &["no login to end"]);
}

#[test]
fn a_logout_that_aws_never_heard_of_fails_but_still_forgets_the_login() {
    let user = user();
    user.logs_in("--profile modern");
    let token: Value = serde_json::from_str(cached_tokens(&user).values().next().unwrap()).unwrap();
    assert_eq!((&token["startUrl"], &token["region"]), (&json!(START_URL), &json!("eu-west-1")));
    user.rig.sim.fault(Action::Logout, Fault::Fail(500, "InternalServerException"));
    user.command("logout").run().exits(7, &["AWS may still accept it"]);
    assert!(cached_tokens(&user).is_empty());
}
