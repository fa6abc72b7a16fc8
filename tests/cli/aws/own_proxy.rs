//! Proxy variables that name one of our own ports, which can't be the way to AWS.

use std::net::TcpListener;
use std::process::Stdio;

use harness::provider::client::Client;
use harness::provider::phase::config;
use harness::provider::wire::{ConfigRequest, Response};
use harness::{Forward, Rig, Run, assert_echoes, eventually, free_port, socks};
use ssm_sim::servers::{self, Server};
use ssm_sim::{ACCESS_KEY, Database, Options, SECRET_KEY, TARGET};

fn site(options: Options) -> (Rig, Server) {
    let rig = Rig::with(options);
    let echo = servers::echo();
    rig.sim.map_host("db.internal", echo.addr());
    rig.sim.add_database(Database::new("orders", "postgres", "db.internal", 5432));
    (rig, echo)
}

fn assert_proxies(port: u16) {
    assert_echoes(&socks(port, "db.internal", 80).unwrap(), b"hello");
}

#[test]
fn a_proxy_skips_itself_however_it_is_spelt() {
    for (tls, name, start, bind) in [
        (false, "HTTP_PROXY", "http://127.0.0.1", ""),
        (false, "http_proxy", "LOCALHOST", ""),
        (false, "Http_Proxy", "http://0.0.0.0", "127.0.0.1:"),
        (true, "HTTPS_PROXY", "http://me:secret@[::1]", ""),
        (true, "https_proxy", "socks5h://localhost", "127.0.0.1:"),
        (true, "ALL_PROXY", "socks5://127.0.0.1", ""),
    ] {
        let (rig, _echo) = site(Options { tls, ..Options::default() });
        let port = free_port();
        let mut command = rig.tunnel(&format!("forward --target {TARGET} -D {bind}{port}"));
        let _proxy = Forward::start(command.env(name, format!("{start}:{port}")));
        assert_proxies(port);
        assert_eq!(rig.sim.sessions().len(), 1);
    }
}

#[test]
fn a_proxy_that_is_not_ours_is_never_skipped() {
    let (rig, _echo) = site(Options::default());
    let other = servers::serve(|_| Ok(()));
    let port = free_port();
    let mut command = rig.tunnel(&format!("forward --target {TARGET} -D {port}"));
    command.env("HTTP_PROXY", format!("http://{}", other.addr()));
    // Where case matters, this one comes first.
    if cfg!(unix) {
        command.env("http_proxy", format!("http://127.0.0.1:{port}"));
    }
    command.run().exits(7, &[]);
    assert!(other.connections() > 0);

    // This one has our port, but another address.
    let neighbour = TcpListener::bind(("::1", port)).unwrap();
    let mut command = rig.tunnel(&format!("forward --target {TARGET} -D 127.0.0.1:{port}"));
    let _process = command.env("HTTP_PROXY", format!("http://[::1]:{port}")).start();
    neighbour.set_nonblocking(true).unwrap();
    let _connection = eventually("a call through the proxy", || neighbour.accept().ok());
    assert!(rig.sim.calls().is_empty());
}

#[test]
fn the_calls_before_the_port_is_bound_skip_it_too() {
    let (rig, _echo) = site(Options::default());
    let role = "--role-arn arn:aws:iam::123456789012:role/reader";
    for (verb, rest) in [("forward", "--detach"), ("exec", "-- true")] {
        for listener in ["--local-port 0 -D", "--local-port"] {
            let port = free_port();
            let mut command =
                rig.tunnel(&format!("{verb} --target {TARGET} {role} --rds orders {listener} {port} {rest}"));
            command.env("HTTP_PROXY", format!("http://localhost:{port}")).run().succeeds();
        }
    }
}

#[test]
fn saved_tunnels_skip_one_anothers_ports_in_a_worker_and_in_the_command_that_shares_it() {
    let (rig, _echo) = site(Options::default());
    let port = free_port();
    rig.write(
        "team.toml",
        format!(
            "[defaults]\ntarget = '{TARGET}'\n[tunnels.db]\nrds = 'orders'\nlocal-port = 0\n[tunnels.vpc]\nD = {port}\n"
        ),
    );
    let command = |arguments: &str| {
        let mut command = rig.tunnel(arguments);
        command.env("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
        command
    };
    command("exec --config team.toml --tunnel db --tunnel vpc -- true").run().succeeds();
    let mut foreground = Forward::start(&mut command("up --config team.toml db vpc"));
    foreground.process.stdout_line();
    assert_proxies(port);
    foreground.process.stop().succeeds();

    command("up --config team.toml db vpc --detach").run().succeeds();
    command("up --config team.toml db vpc --detach").run().exits(0, &["already"]);
    assert_proxies(port);
    let mut hosts = rig.sim.sessions().into_iter().map(|session| session.parameters["host"].clone());
    assert!(hosts.all(|host| host == "db.internal"), "a call to AWS went through the proxy");
}

#[test]
fn doctor_skips_the_port_of_the_saved_tunnel_that_it_checks() {
    let (rig, _echo) = site(Options::default());
    let port = free_port();
    rig.write("ssm-tunnel.toml", format!("[tunnels.vpc]\ntarget = '{TARGET}'\nD = {port}\n"));
    rig.tunnel("doctor --tunnel vpc").env("HTTP_PROXY", format!("http://127.0.0.1:{port}")).run().succeeds();
}

#[test]
fn a_credential_process_is_not_sent_through_the_proxy_that_waits_for_its_keys() {
    let (rig, _echo) = site(Options::default());
    let keys =
        format!(r#"{{"Version": 1, "AccessKeyId": "{ACCESS_KEY}", "SecretAccessKey": "{SECRET_KEY}"}}"#);
    rig.write("keys.json", keys);
    // The keys are JSON only if both variables print nothing.
    let process = "stand-in print-variable HTTPS_PROXY print-variable all_proxy print-file keys.json";
    rig.write(".aws/config", format!("[profile tool]\ncredential_process = {process}\n"));
    let port = free_port();
    let mut command = rig.tunnel(&format!("forward --profile tool --target {TARGET} -D {port}"));
    command.env("HTTPS_PROXY", format!("http://localhost:{port}"));
    let _proxy = Forward::start(command.env("all_proxy", format!("socks4a://127.0.0.1:{port}")));
    assert_proxies(port);
}

#[test]
fn the_provider_skips_its_own_proxy() {
    const PROXY: &str = "ssmtunnel_proxy";
    let (rig, _echo) = site(Options::default());
    let port = free_port();
    let mut command = rig.tunnel("");
    command.env("TMPDIR", rig.home()).env("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
    let client = Client::of(command.stderr(Stdio::piped()));
    let schema = client.schema();
    let accounts = [("allowed_account_ids", vec![rmpv::Value::from("123456789012")].into())];
    let request = ConfigRequest { name: "1.10.0".into(), config: config(&schema.provider.block, &accounts) };
    let _: Response = client.call("tfplugin6.Provider/ConfigureProvider", request);
    let set = [("target", TARGET.into()), ("local_port", port.into())];
    let request =
        ConfigRequest { name: PROXY.into(), config: config(&schema.ephemeral_resources[PROXY].block, &set) };
    let opened: Response = client.call("tfplugin6.Provider/OpenEphemeralResource", request);
    assert!(opened.diagnostics.is_empty(), "{opened:?}");
    assert_proxies(port);
}
