//! A port that logs its clients in. tests/interop/rds has the real servers and clients.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use harness::logins::{role_arn, sso};
use harness::rds::{
    CANCEL_KEY, HOST, SSL_REQUEST, StandIn, account, cancel_request, finish_login, iam, log_in,
    password_message, startup,
};
use harness::{Forward, Rig, Run, assert_echoes, assert_reset, connect, eventually, random_bytes};
use ssm_sim::{Action, Fault, TARGET};

pub const LOGIN: &str = "--rds orders --rds-user app --rds-login";

/// An account whose database `orders` is a stand-in.
pub struct Site {
    pub rig: Arc<Rig>,
    pub database: StandIn,
}

impl Site {
    pub fn start() -> Self {
        let rig = account("postgres", 5432);
        let database = StandIn::start(HOST, iam(&rig, 5432));
        rig.sim.map_host(HOST, database.server.addr());
        rig.sim.publish_rds_bundle(&database.certificate);
        Self { rig, database }
    }

    #[track_caller]
    pub fn password(&self, flags: &str) -> String {
        self.rig.tunnel(&format!("rds password {flags}")).run().succeeds().text().trim().to_owned()
    }

    #[track_caller]
    pub fn apps_password(&self) -> String {
        self.password(&format!("--hostname {HOST} --port 5432 --username app"))
    }

    fn dials(&self) -> usize {
        self.database.server.connections()
    }
}

#[test]
fn a_client_with_the_password_is_logged_in_and_nobody_sees_the_token() {
    let site = Site::start();
    let mut forward = site.rig.forward(&format!("-vv {LOGIN}"));
    assert_eq!(forward.report["rds_user"], "app");
    let password = site.apps_password();
    assert_echoes(&log_in(forward.port(), "app", &password).unwrap(), &random_bytes(1, 300_000));
    assert_eq!(site.database.heard()[0], startup("app")[4..]);

    let said = forward.process.stop().succeeds().stderr;
    assert!(said.contains(&format!("rds password --hostname {HOST} --port 5432 --username=app")), "{said}");
    assert!(!said.contains("X-Amz-") && !said.contains(&password), "{said}");
}

#[test]
fn a_client_without_the_password_causes_no_dial_and_no_ill_health() {
    let site = Site::start();
    let forward = site.rig.forward(&format!("{LOGIN} --name db"));
    let password = site.apps_password();
    for (user, guess, complaint) in [
        ("app", "", "wrong password"),
        ("app", &password[1..], "wrong password"),
        ("app", &format!("{password}0"), "wrong password"),
        // A stranger doesn't learn the user.
        ("admin", "guess", "wrong password"),
        ("admin", &password, "logs in only as app"),
        ("app\0user\0admin", &password, "logs in only as app"),
    ] {
        let error = log_in(forward.port(), user, guess).unwrap_err();
        assert!(error.contains("28000") && error.contains(complaint), "{error}");
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut inputs =
        vec![cancel_request(CANCEL_KEY), SSL_REQUEST.repeat(4), b"GET / HTTP/1.1\r\n\r\n".into()];
    for _ in 0..200 {
        let mut input = [startup("app"), password_message("guess")].concat();
        let at = random.usize(..input.len());
        input[at] = random.u8(..);
        input.truncate(random.usize(at..input.len() + 9));
        inputs.push(input);
    }
    for input in inputs {
        let mut client = forward.connect();
        client.write_all(&input).unwrap();
        let _ = client.shutdown(Shutdown::Write);
        let _ = client.read_to_end(&mut Vec::new());
    }
    assert_eq!(site.dials(), 0);
    site.rig.tunnel("status --check").run().succeeds();
    assert_echoes(&log_in(forward.port(), "app", &password).unwrap(), b"hello");
}

#[test]
fn a_message_past_the_limit_is_refused_at_its_header() {
    let site = Site::start();
    let forward = site.rig.forward(LOGIN);
    let length = ((80 << 10) + 5_u32).to_be_bytes();
    for input in [length.into(), [&startup("app")[..], b"p", &length].concat()] {
        let mut client = forward.connect();
        client.write_all(&input).unwrap();
        assert!(finish_login(&mut client).unwrap_err().contains("length is not valid"));
    }
}

#[test]
fn a_silent_client_and_a_silent_database_each_run_out_of_time() {
    let site = Site::start();
    site.rig.sim.firewall_host(HOST);
    let forward = site.rig.forward(LOGIN);
    let mut silent = forward.connect();
    silent.write_all(&startup("app")).unwrap();
    let error = log_in(forward.port(), "app", &site.apps_password()).unwrap_err();
    assert!(error.contains("did not answer in 30 s") && error.contains("security group"), "{error}");
    assert!(finish_login(&mut silent).unwrap_err().contains("no password came in 30 s"));
}

#[test]
fn only_the_key_of_one_of_its_connections_cancels_even_after_that_has_ended() {
    let site = Site::start();
    let forward = site.rig.forward(&format!("{LOGIN} --name db"));
    let cancel = |key: &[u8]| {
        let mut client = forward.connect();
        client.write_all(&cancel_request(key)).unwrap();
        assert_eq!(client.read_to_end(&mut Vec::new()).unwrap(), 0);
    };
    let connection = log_in(forward.port(), "app", &site.apps_password()).unwrap();
    cancel(b"pid.else");
    assert_eq!(site.dials(), 1);
    cancel(CANCEL_KEY);
    assert_eq!(site.database.heard().pop().unwrap(), cancel_request(CANCEL_KEY)[4..]);

    harness::abort(connection);
    eventually("it to close", || (site.rig.status()[0]["open_connections"] == 0).then_some(()));
    cancel(CANCEL_KEY);
    assert_eq!(site.dials(), 3);
}

#[test]
fn a_connection_after_the_first_token_has_expired_gets_a_new_one_while_there_are_keys() {
    let site = Site::start();
    // A token lasts only as long as the keys that signed it.
    site.rig.sim.set(|settings| settings.role_lifetime = Some(Duration::from_secs(4)));
    let forward = site.rig.forward(&format!("{LOGIN} --role-arn {}", role_arn("reader")));
    let password = site.apps_password();
    let outlast_a_token = || {
        let token = String::from_utf8(site.database.heard().pop().unwrap()).unwrap();
        let is_valid = iam(&site.rig, 5432);
        eventually("the token to expire", || (!is_valid("app", token.trim_end_matches('\0'))).then_some(()));
    };
    let first = eventually("a first login", || log_in(forward.port(), "app", &password).ok());
    outlast_a_token();
    eventually("a second login", || log_in(forward.port(), "app", &password).ok());

    site.rig.sim.fault(Action::AssumeRole, Fault::Fail(403, "ExpiredToken"));
    let error = eventually("the keys to run out", || {
        log_in(forward.port(), "app", &password).err().filter(|error| error.contains("have expired"))
    });
    assert!(error.contains("FATAL") && error.contains("ssm-tunnel: "), "{error}");
    assert_echoes(&first, b"still here");
}

#[test]
fn a_client_is_told_the_command_that_renews_an_expired_login() {
    let user = sso::user();
    sso::log_in(&user, Duration::ZERO);
    user.rig.sim.set(|settings| settings.role_lifetime = Some(Duration::from_secs(10)));
    let database = StandIn::start(HOST, |_, _| true);
    user.rig.sim.map_host(HOST, database.server.addr());
    user.rig.write(".config/ssm-tunnel/rds-ca-bundle.pem", &database.certificate);
    let flags = format!("--remote-host {HOST} --port 5432 --local-port 0 --rds-user app --rds-login");
    let forward =
        Forward::start(&mut user.command(&format!("forward --profile modern --target {TARGET} {flags}")));
    let mut printing = user.command(&format!("rds password --hostname {HOST} --port 5432 --username app"));
    let password = printing.run().succeeds().text();

    user.rig.sim.end_logins();
    let error = eventually("the keys to run out", || log_in(forward.port(), "app", password.trim()).err());
    assert!(error.contains("run `ssm-tunnel login --profile modern`"), "{error}");
}

#[test]
fn a_failure_on_the_way_is_a_database_error_and_one_that_quotes_the_token_is_reworded() {
    let site = Site::start();
    let mut forward = site.rig.forward(&format!("{LOGIN} --port 5433"));
    let password = site.password(&format!("--hostname {HOST} --port 5433 --username app"));
    let error = log_in(forward.port(), "app", &password).unwrap_err();
    assert!(error.contains("it refused the token") && error.contains("rds-db:connect"), "{error}");

    site.rig.sim.fault(Action::StartSession, Fault::Deny);
    site.rig.sim.all_sessions().end("the instance is rebooting");
    forward.process.wait_for_stderr("rebooting");
    let error = log_in(forward.port(), "app", &password).unwrap_err();
    assert!(error.contains("ssm:StartSession"), "{error}");
    assert!(!forward.process.stop().succeeds().stderr.contains("X-Amz-"));
}

#[test]
fn a_session_that_ends_resets_a_client_that_is_logged_in() {
    let site = Site::start();
    let forward = site.rig.forward(LOGIN);
    let client = log_in(forward.port(), "app", &site.apps_password()).unwrap();
    site.rig.sim.all_sessions().cut();
    assert_echoes(&client, b"after the link is resumed");
    site.rig.sim.all_sessions().end("the instance is rebooting");
    assert_reset(&client);
}

#[test]
fn input_that_is_sent_ahead_of_a_login_is_delivered_or_reported() {
    let site = Site::start();
    let send_ahead = |forward: &Forward, password: &str| {
        let mut client = forward.connect();
        client
            .write_all(&[startup("app"), password_message(password), b"an insert".into()].concat())
            .unwrap();
        let outcome = finish_login(&mut client);
        (client, outcome)
    };
    let forward = site.rig.forward(LOGIN);
    let (client, outcome) = send_ahead(&forward, &site.apps_password());
    outcome.unwrap();
    harness::ends::assert_receives(&client, b"an insert");

    let mut refused = site.rig.forward(&format!("{LOGIN} --port 5433"));
    let password = site.password(&format!("--hostname {HOST} --port 5433 --username app"));
    send_ahead(&refused, &password).1.unwrap_err();
    refused.process.stop().exits(7, &["ahead of a login"]);
}

#[test]
fn input_ahead_of_a_failed_login_is_a_loss_wherever_the_login_ends_and_a_goodbye_is_none() {
    let site = Site::start();
    site.password(&format!("--hostname {HOST} --port 5433 --username app"));
    let folder = site.rig.home().join(".local/state/ssm-tunnel/passwords");
    let file = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    for password in ["a", "abc", "abcd"] {
        std::fs::write(&file, password).unwrap();
        for (ahead, code) in [(&b"Q\0\0\0\x0ean insert\0"[..], 7), (b"X\0\0\0\x04", 0)] {
            let mut refused = site.rig.forward(&format!("{LOGIN} --port 5433"));
            let mut client = refused.connect();
            client.write_all(&[&startup("app"), &password_message(password), ahead].concat()).unwrap();
            assert!(finish_login(&mut client).unwrap_err().contains("refused the token"));
            drop(client);
            refused.process.stop().exits(code, &[]);
        }
    }
}

#[test]
fn a_saved_tunnels_password_lasts_across_restarts_until_it_is_replaced() {
    let site = Site::start();
    let table =
        format!("[tunnels.db]\ntarget = '{TARGET}'\nrds = 'orders'\nlocal-port = 0\nrds-login = true\n");
    site.rig.write("ssm-tunnel.toml", &table);
    site.rig.tunnel("up db").run().exits(2, &["rds-login can't be set"]);
    site.rig.tunnel("up db --config ssm-tunnel.toml").run().exits(2, &["no user to log in as"]);
    site.rig.write("ssm-tunnel.toml", table + "rds-user = 'app'");
    site.rig.tunnel("trust").run().succeeds();

    let firsts: Vec<_> = (0..6).map(|_| site.rig.tunnel("rds password --tunnel db").start()).collect();
    let passwords: Vec<_> = firsts.into_iter().map(|mut it| it.wait().succeeds().text()).collect();
    let password = site.apps_password();
    assert!(passwords.iter().all(|it| it.trim() == password) && password.len() == 32, "{passwords:?}");
    assert_ne!(site.password("--rds orders --username admin"), password);

    let restart = || harness::named::port_of(&mut site.rig.tunnel("up db --restart --detach --json"));
    log_in(restart(), "app", &password).unwrap();
    let port = restart();
    let open = log_in(port, "app", &password).unwrap();
    site.rig
        .tunnel("rds password --tunnel db --username App --replace")
        .run()
        .exits(2, &["no password to replace"]);
    let replaced = site.password("--tunnel db --replace");
    assert!(log_in(port, "app", &password).unwrap_err().contains("ssm-tunnel rds password"));
    log_in(port, "app", &replaced).unwrap();
    assert_echoes(&open, b"hello");

    let shown = [site.rig.tunnel("status --json"), site.rig.tunnel("logs db")].map(|mut it| it.run().text());
    assert!(shown.iter().all(|text| !text.contains(&replaced) && !text.contains(&password)));
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_stored_password() {
    use std::os::unix::fs::PermissionsExt;

    let site = Site::start();
    site.apps_password();
    let folder = site.rig.home().join(".local/state/ssm-tunnel/passwords");
    let file = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(
        [folder, file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
}

#[test]
fn without_rds_login_the_port_is_plain_and_a_login_needs_a_user_a_host_and_an_engine() {
    let site = Site::start();
    let plain = site.rig.forward("--rds orders --rds-user app");
    plain.process.wait_for_stderr("--rds-user has no effect without --rds-login");
    let mut client = connect(plain.port());
    client.write_all(SSL_REQUEST).unwrap();
    harness::ends::assert_receives(&client, b"S");
    assert_eq!(site.dials(), 1);

    for (flags, complaint) in [
        ("--rds orders".to_owned(), "goes with --rds-user"),
        ("--port 5432 --rds-user app".into(), "--remote-host"),
        ("-D 0 --rds-user app".into(), "--remote-host"),
        (format!("--remote-host {HOST} --port 6000 --rds-user app"), "--rds-engine"),
        ("--rds orders --rds-user 'a\nb'".into(), "not a user's name"),
    ] {
        site.rig
            .tunnel(&format!("forward --target {TARGET} --rds-login {flags}"))
            .run()
            .exits(2, &[complaint]);
    }
    site.rig.forward(&format!(
        "--remote-host {HOST} --port 6000 --rds-user app --rds-login --rds-engine postgres"
    ));
}
