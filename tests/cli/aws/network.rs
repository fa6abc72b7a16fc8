//! Proxies, certificates and endpoints.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness::{Rig, Run};
use ssm_sim::servers::{self, Server};
use ssm_sim::{Action, Options, TARGET};

/// A proxy that leads only to the simulator, and refuses every other destination.
struct Recorder {
    server: Server,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Debug, Clone, PartialEq)]
struct Request {
    /// The method and its target, as in `CONNECT host:443`.
    line: String,
    login: Option<String>,
}

impl Recorder {
    fn start(rig: &Rig) -> Self {
        let (sim, requests) = (rig.sim.addr(), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        let server = servers::serve(move |client| {
            let (mut reader, mut head) = (BufReader::new(&client), String::new());
            while reader.read_line(&mut head)? > 2 {}
            let line = head.split(" HTTP/").next().unwrap().to_owned();
            let login = head.lines().find_map(|line| line.strip_prefix("proxy-authorization: Basic "));
            let login = login.map(|it| String::from_utf8(BASE64_STANDARD.decode(it).unwrap()).unwrap());
            let is_wrong = login.as_ref().is_some_and(|it| it.ends_with(":wrong"));
            seen.lock().unwrap().push(Request { line: line.clone(), login });

            if is_wrong {
                return (&client).write_all(b"HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n");
            }
            if !line.trim_end_matches('/').ends_with(&format!(":{}", sim.port())) {
                return (&client).write_all(b"HTTP/1.1 403 No\r\ncontent-length: 0\r\n\r\n");
            }
            let upstream = TcpStream::connect(sim)?;
            if line.starts_with("CONNECT") {
                (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            } else {
                (&upstream).write_all(head.as_bytes())?;
            }
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &upstream, &mut &client).and(client.shutdown(Shutdown::Write)));
                io::copy(&mut reader, &mut &upstream).and(upstream.shutdown(Shutdown::Write))
            })
        });
        Self { server, requests }
    }

    fn url(&self) -> String {
        format!("http://{}", self.server.addr())
    }

    /// The distinct requests since the last time.
    fn take(&self) -> Vec<Request> {
        let mut requests = mem::take(&mut *self.requests.lock().unwrap());
        requests.dedup();
        requests
    }

    fn take_lines(&self) -> Vec<String> {
        self.take().into_iter().map(|request| request.line).collect()
    }
}

/// A simulator with a destination behind it.
struct Site {
    rig: Rig,
    proxy: Recorder,
    _destination: Server,
}

impl Site {
    fn plain() -> Self {
        Self::with(Options::default())
    }

    fn secure(host: &str) -> Self {
        Self::with(Options { tls: true, host: host.into(), ..Options::default() })
    }

    fn with(options: Options) -> Self {
        let (rig, destination) = (Rig::with(options), servers::echo());
        rig.sim.map_host("db.internal", destination.addr());
        Self { proxy: Recorder::start(&rig), rig, _destination: destination }
    }

    /// Opens a tunnel, and closes it again.
    fn visit(&self, flags: &str) -> Command {
        self.rig
            .tunnel(&format!("exec {flags} --target {TARGET} --remote-host db.internal --port 5432 -- true"))
    }

    fn port(&self) -> u16 {
        self.rig.sim.addr().port()
    }
}

#[test]
fn every_connection_takes_the_proxy_and_lower_case_comes_first() {
    let (site, closed) = (Site::secure("localhost"), servers::closed_port());
    let (proxy, closed) = (site.proxy.url(), format!("http://{}", closed.addr()));
    site.visit("").envs([("HTTPS_PROXY", &proxy), ("HTTP_PROXY", &closed)]).run().succeeds();
    #[cfg(unix)] // To Windows, these are one variable.
    site.visit("").envs([("https_proxy", &proxy), ("HTTPS_PROXY", &closed)]).run().succeeds();
    assert_eq!(site.proxy.server.connections(), site.rig.sim.connections());
    assert_eq!(site.proxy.take_lines(), [format!("CONNECT localhost:{}", site.port())]);
    site.visit("").env("HTTPS_PROXY", &closed).run().exits(255, &[&closed[7..], "that is the proxy"]);
}

#[test]
#[cfg(unix)]
fn an_empty_variable_in_lower_case_turns_off_the_one_in_capitals() {
    let site = Site::secure("localhost");
    let proxy = &*site.proxy.url();
    for (variables, is_used) in [
        (&[("HTTPS_PROXY", proxy), ("https_proxy", "")][..], false),
        (&[("HTTPS_PROXY", ""), ("https_proxy", proxy)], true),
        (&[("HTTPS_PROXY", ""), ("Https_Proxy", proxy)], true),
        (&[("HTTPS_PROXY", proxy), ("NO_PROXY", "*"), ("no_proxy", "")], true),
    ] {
        site.visit("").envs(variables.iter().copied()).run().succeeds();
        assert_eq!(!site.proxy.take().is_empty(), is_used, "{variables:?}");
    }
}

#[test]
fn a_proxy_reached_over_tls_is_verified_before_it_gets_the_password() {
    let (site, stranger) = (Site::secure("localhost"), Site::secure("localhost"));
    let visit = |certified_by: &Site| {
        let proxy = certified_by.rig.sim.tls_in_front_of(site.proxy.server.addr()).unwrap();
        site.visit("").env("HTTPS_PROXY", format!("https://jo:right@{}", proxy.addr())).run()
    };
    visit(&stranger).exits(255, &["TLS handshake with 127.0.0.1", "that is the proxy", "--ca-bundle"]);
    assert_eq!(site.proxy.server.connections(), 0);

    visit(&site).succeeds();
    assert_eq!(site.proxy.server.connections(), site.rig.sim.connections());
    let line = format!("CONNECT localhost:{}", site.port());
    assert_eq!(site.proxy.take(), [Request { line, login: Some("jo:right".into()) }]);
}

#[test]
fn an_https_url_for_a_plain_proxy_gets_the_fix() {
    let site = Site::secure("localhost");
    let proxy = servers::serve(|mut client| client.write_all(b"HTTP/1.1 400 What\r\n\r\n"));
    let mut command = site.visit("");
    command.env("HTTPS_PROXY", format!("https://{}", proxy.addr()));
    command.run().exits(255, &["TLS handshake with 127.0.0.1", "that is the proxy", "http:// URL"]);
}

#[test]
fn a_password_arrives_whole_whether_or_not_it_is_encoded() {
    let site = Site::secure("localhost");
    for (start, login) in [
        ("http://corp%5Cjo:p%40ss%3A%2F%25", r"corp\jo:p@ss:/%"),
        ("http://jo@corp:p@ss/w#rd?", "jo@corp:p@ss/w#rd?"),
        ("jo:no-scheme", "jo:no-scheme"),
        ("HTTP://jo", "jo:"),
    ] {
        site.visit("").env("HTTPS_PROXY", format!("{start}@{}/", site.proxy.server.addr())).run().succeeds();
        let logins: Vec<_> = site.proxy.take().into_iter().map(|request| request.login).collect();
        assert_eq!(logins, [Some(login.into())]);
    }
}

#[test]
fn http_proxy_relays_plain_calls_and_a_wrong_password_is_tried_once() {
    let site = Site::plain();
    let url = |password| format!("http://jo:{password}@{}", site.proxy.server.addr());
    site.visit("").env("HTTP_PROXY", url("wrong")).run().exits(255, &["valid user name and password"]);
    assert_eq!(site.proxy.server.connections(), 1);
    site.proxy.take();

    site.visit("").env("http_proxy", url("right")).run().succeeds();
    let line = format!("POST {}/", site.rig.sim.endpoint());
    assert_eq!(site.proxy.take(), [Request { line, login: Some("jo:right".into()) }]);
}

#[test]
fn no_proxy_exempts_what_it_names_and_no_more() {
    let (by_name, by_address) = (Site::secure("localhost"), Site::secure("127.0.0.1"));
    for (site, name, list, is_exempt) in [
        (&by_name, "NO_PROXY", "other.test, LOCALHOST", true),
        (&by_name, "no_proxy", &format!(".localhost:{}", by_name.port()), true),
        (&by_name, "NO_PROXY", "host,localhost:1", false),
        (&by_address, "NO_PROXY", "*", true),
        (&by_address, "NO_PROXY", "127.0.0.0/8", true),
        (&by_address, "NO_PROXY", "10.0.0.0/8,127.0.0.2", false),
    ] {
        site.visit("").env("HTTPS_PROXY", site.proxy.url()).env(name, list).run().succeeds();
        assert_eq!(site.proxy.take().is_empty(), is_exempt, "{name}={list}");
    }
}

#[test]
fn an_unusable_proxy_is_an_error_and_never_a_bypass() {
    let site = Site::secure("localhost");
    let address = site.proxy.server.addr();
    for url in [
        format!("socks4://jo:hunter2@{address}"),
        format!("ftp://jo:hunter2@{address}"),
        format!("http://jo:hunter2@{address} x"),
        format!("http://jo:hunter2@{address}000"),
        "http://jo:hunter2".into(),
        "http://".into(),
    ] {
        let output =
            site.visit("-vv").env("https_proxy", url).run().exits(255, &["https_proxy is not the URL"]);
        assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    }
    assert_eq!((site.rig.sim.calls().len(), site.proxy.server.connections()), (0, 0));
    site.visit("").envs([("https_proxy", "http://"), ("no_proxy", "localhost")]).run().succeeds();
}

#[test]
fn roots_come_from_the_flag_the_variable_the_profile_pythons_variable_or_else_the_system() {
    let (site, stranger) = (Site::secure("localhost"), Site::secure("localhost"));
    let [ours, theirs] = [&site, &stranger].map(|it| it.rig.sim.ca_file().unwrap().to_str().unwrap());
    let run = |[flag, variable, profile, pythons, system]: [Option<&str>; 5]| {
        let setting = profile.map(|path| format!("ca_bundle = {path}")).unwrap_or_default();
        site.rig.write(".aws/config", format!("[default]\n{setting}\n"));
        let mut command = site.visit(&flag.map(|path| format!("--ca-bundle '{path}'")).unwrap_or_default());
        command.env_remove("AWS_CA_BUNDLE").envs(variable.map(|path| ("AWS_CA_BUNDLE", path)));
        command.envs(pythons.map(|path| ("REQUESTS_CA_BUNDLE", path)));
        command.env("SSL_CERT_FILE", system.unwrap()).run()
    };
    for first in 0..5 {
        let places = |winner, others| {
            [0, 1, 2, 3, 4]
                .map(|place| (place >= first).then_some(if place == first { winner } else { others }))
        };
        run(places(ours, theirs)).succeeds();
        run(places(theirs, ours)).exits(255, &["TLS handshake with localhost", "certificate", "--ca-bundle"]);
    }
}

#[test]
fn a_bundle_may_have_byte_order_marks() {
    let site = Site::secure("localhost");
    let stranger = Site::secure("localhost");
    let read = |site: &Site| {
        format!("\u{feff}{}", std::fs::read_to_string(site.rig.sim.ca_file().unwrap()).unwrap())
    };
    let utf_16 = read(&site).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [read(&site).into_bytes(), (read(&stranger) + &read(&site)).into_bytes(), utf_16] {
        let path = site.rig.write("marked.pem", content);
        site.visit("--ca-bundle marked.pem").run().succeeds();
        site.visit("").env_remove("AWS_CA_BUNDLE").env("SSL_CERT_FILE", path).run().succeeds();
    }
}

#[test]
fn an_unusable_bundle_is_named() {
    let site = Site::secure("localhost");
    site.rig.write("prose.pem", "not a certificate");
    for file in ["prose.pem", "missing.pem"] {
        site.visit(&format!("--ca-bundle {file}")).run().exits(255, &["CA bundle", file]);
    }
}

#[test]
fn fips_and_dual_stack_choose_the_host() {
    const FIPS: (&str, &str) = ("AWS_USE_FIPS_ENDPOINT", "true");
    const DUAL: (&str, &str) = ("AWS_USE_DUALSTACK_ENDPOINT", "true");
    let check = |variables: &[(&str, &str)], profile: &str, flags: &str, host: &str| {
        let site = Site::plain();
        site.rig.write(".aws/config", format!("[default]\n{profile}\n"));
        let mut command = site.visit(flags);
        command.env_remove("AWS_ENDPOINT_URL").env("HTTPS_PROXY", site.proxy.url());
        command.envs(variables.iter().copied()).run().exits(255, &[host, "403", "NO_PROXY"]);
        assert_eq!(site.proxy.take_lines(), [format!("CONNECT {host}:443")]);
    };
    let role = "--role-arn arn:aws:iam::123456789012:role/admin";
    let ignored = [
        FIPS,
        ("AWS_ENDPOINT_URL_SSM", "https://ssm.sim.test"),
        ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true"),
    ];
    thread::scope(|scope| {
        scope.spawn(|| check(&[], "", "", "ssm.us-east-1.amazonaws.com"));
        scope.spawn(|| check(&[FIPS], "", "", "ssm-fips.us-east-1.amazonaws.com"));
        scope.spawn(|| check(&[DUAL], "", "", "ssm.us-east-1.api.aws"));
        scope.spawn(|| check(&[DUAL], "use_fips_endpoint = true", "", "ssm-fips.us-east-1.api.aws"));
        scope.spawn(|| check(&[FIPS], "", role, "sts-fips.us-east-1.amazonaws.com"));
        scope.spawn(|| check(&ignored, "", "", "ssm-fips.us-east-1.amazonaws.com"));
    });

    // An endpoint wins over both, as in the AWS CLI.
    let site = Site::plain();
    let mut command = site.visit(role);
    command.env("HTTPS_PROXY", site.proxy.url()).envs([FIPS, DUAL]).run().succeeds();
    let own = ["AWS_ENDPOINT_URL_SSM", "AWS_ENDPOINT_URL_STS"].map(|name| (name, site.rig.sim.endpoint()));
    command.with_home(&site.rig.home().join("with-no-cached-role"));
    command.env_remove("AWS_ENDPOINT_URL").envs(own).run().succeeds();
    assert_eq!(site.rig.sim.view().count(Action::AssumeRole), 2);
}

#[test]
fn each_service_has_an_endpoint_of_its_own() {
    let site = Site::secure("localhost");
    let url = |host| format!("https://{host}:{}", site.port());
    let assert_hosts = |command: &mut Command, hosts: [&str; 2]| {
        command.env("HTTPS_PROXY", site.proxy.url()).run().succeeds();
        assert_eq!(site.proxy.take_lines()[..2], hosts.map(|host| format!("CONNECT {host}:{}", site.port())));
    };
    let (ssm, messages) = ("ssm.sim.test", "ssmmessages.sim.test");
    let variables = [("AWS_ENDPOINT_URL_SSM", url(ssm)), ("AWS_ENDPOINT_URL_SSMMESSAGES", url(messages))];
    assert_hosts(site.visit("").envs(variables.clone()), [ssm, messages]);

    let config = format!(
        "[default]\nservices = vpc\n[services vpc]\nssm =\n  endpoint_url = {}\nssmmessages =\n  endpoint_url = {}/\n",
        url(messages),
        url(ssm)
    );
    site.rig.write(".aws/config", config);
    assert_hosts(site.visit("").env_remove("AWS_ENDPOINT_URL"), [messages, ssm]);
    assert_hosts(&mut site.visit(""), ["localhost", ssm]);
    assert_hosts(site.visit("").envs(variables.clone()), [ssm, messages]);

    let mut ignoring = site.visit(&format!("--endpoint-url {}", url(ssm)));
    assert_hosts(
        ignoring.envs(variables).env("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true"),
        [ssm, "localhost"],
    );
}

#[test]
fn a_gateway_that_cannot_be_reached_is_named_and_its_sessions_are_ended() {
    let site = Site::plain();
    let closed = servers::closed_port();
    let output =
        site.visit("").env("AWS_ENDPOINT_URL_SSMMESSAGES", format!("http://{}", closed.addr())).run();
    output.exits(255, &[&format!("connecting to {} failed", closed.addr())]);
    let view = site.rig.sim.view();
    assert_ne!(view.sessions.len(), 0);
    assert_eq!(view.count(Action::TerminateSession), view.sessions.len());
}
