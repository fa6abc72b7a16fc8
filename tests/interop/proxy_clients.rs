//! Real clients of `-D`: curl, Python, Chromium, kubectl and ssh.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;

use harness::daemons::{Kubernetes, Sshd};
use harness::programs::{program, search_path};
use harness::proxy::{proxy, read_head};
use harness::{Rig, Run};
use nix::unistd::Uid;
use ssm_sim::servers::{self, Server};
use ssm_sim::{Options, TARGET};

const PAGE: &str = "Signed in at login.corp.internal";

/// A wiki that sends its visitors to a second private name, both over HTTP and over HTTPS.
struct Intranet {
    _servers: [Server; 2],
    rig: Rig,
}

impl Intranet {
    fn start() -> Self {
        let rig = Rig::with(Options { tls: true, ..Options::default() });
        let plain = servers::serve(|mut stream| {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match head.iter().any(|line| line == "Host: login.corp.internal") {
                true => ("200 OK", PAGE),
                false => ("302 Found\r\nLocation: //login.corp.internal/", ""),
            };
            write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
        });
        let secure = rig.sim.tls_in_front_of(plain.addr()).unwrap();
        for host in ["wiki.corp.internal", "login.corp.internal"] {
            rig.sim.map_port(host, 80, plain.addr());
            rig.sim.map_port(host, 443, secure.addr());
        }
        Self { _servers: [plain, secure], rig }
    }
}

#[test]
fn curl_follows_a_redirect_by_socks_by_connect_and_by_plain_requests() {
    let Intranet { rig, _servers } = &Intranet::start();
    let proxy = proxy(rig, "");
    for (proxy_scheme, scheme) in
        [("socks5h", "https"), ("socks4a", "https"), ("http", "https"), ("http", "http")]
    {
        let mut curl = rig.command(program("curl"));
        curl.args(["-fsSL", "--proxy", &format!("{proxy_scheme}://127.0.0.1:{}", proxy.port())]);
        curl.arg("--cacert").arg(rig.sim.ca_file().unwrap()).arg(format!("{scheme}://wiki.corp.internal/"));
        assert_eq!(curl.run().succeeds().text(), PAGE);
    }
    assert_eq!(rig.sim.sessions().len(), 4);
}

#[test]
fn curl_logs_in_with_ntlm_which_needs_its_connection_kept() {
    const CHALLENGE: &str = "TlRMTVNTUAACAAAAAAAAACgAAAABggAAU3J2Tm9uY2UAAAAAAAAAAA==";
    let rig = Rig::start();
    let site = servers::serve(|mut stream| {
        read_head(&stream)?;
        write!(
            stream,
            "HTTP/1.1 401 Who\r\nWWW-Authenticate: NTLM {CHALLENGE}\r\nContent-Length: 0\r\n\r\n"
        )?;
        let is_answer = read_head(&stream)?.contains("Authorization: NTLM TlRMTVNTUAAD");
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{is_answer}")
    });
    rig.sim.map_host("wiki.corp.internal", site.addr());
    let curl = "curl -fsS --ntlm --user jo:pw http://wiki.corp.internal/";
    let mut exec = rig.tunnel(&format!("exec --target {TARGET} -D 0 -- {curl}"));
    assert_eq!(exec.env("PATH", search_path()).run().succeeds().text(), "true");
}

#[test]
fn curl_and_python_find_the_proxy_of_exec_by_themselves() {
    let Intranet { rig, _servers } = &Intranet::start();
    let python = "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode(), end=\"\")'";
    for client in ["curl -fsSL", python] {
        for scheme in ["http", "https"] {
            let mut exec = rig
                .tunnel(&format!("exec --target {TARGET} -D 0 -- {client} {scheme}://wiki.corp.internal/"));
            exec.env("PATH", search_path()).env("CURL_CA_BUNDLE", rig.sim.ca_file().unwrap());
            assert_eq!(exec.run().succeeds().text(), PAGE);
        }
    }
}

#[test]
fn chromium_takes_the_routes_from_the_script_and_checks_both_certificates() {
    let Intranet { rig, _servers: [plain, _] } = &Intranet::start();
    rig.sim.map_host("10.1.2.3", plain.addr());
    let proxy = proxy(rig, "--route w*i.corp.internal --route *.c*.internal --route 10.0.0.0/8");
    let store = rig.home().join(".pki/nssdb");
    fs::create_dir_all(&store).unwrap();
    let mut certutil = rig.command(program("certutil"));
    certutil.arg("-d").arg(format!("sql:{}", store.display())).args(["-A", "-t", "C,,", "-n", "sim", "-i"]);
    certutil.arg(rig.sim.ca_file().unwrap()).run().succeeds();

    for url in ["https://wiki.corp.internal/", "http://10.1.2.3/"] {
        let mut chromium = rig.command(program("chromium"));
        chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]);
        chromium.args([
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
            "--user-data-dir=profile",
        ]);
        // Whatever it doesn't send to the proxy goes nowhere.
        chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        chromium.args(Uid::effective().is_root().then_some("--no-sandbox"));
        chromium.arg(format!("--proxy-pac-url={}", proxy.report["proxy"]["pac_url"].as_str().unwrap()));
        let page = chromium.args(["--dump-dom", url]).run().succeeds().text();
        assert!(page.contains(PAGE), "{page}");
    }
    assert!(!proxy.process.stderr().contains("directly"), "{}", proxy.process.stderr());
}

#[test]
fn kubectl_reaches_a_private_cluster_by_proxy_url_and_under_exec() {
    let rig = Arc::new(Rig::start());
    let cluster = Kubernetes::start(&rig);
    cluster.add_to_eks();
    rig.tunnel("eks update-kubeconfig --name prod --alias prod").run().succeeds();
    let get = "get namespace default -o name";
    let mut exec = rig.tunnel(&format!("exec --target {TARGET} -D 0 -- kubectl {get}"));
    assert_eq!(exec.env("PATH", search_path()).run().succeeds().text(), "namespace/default\n");

    let proxy = proxy(&rig, "");
    let kubectl =
        |arguments: &str| rig.command(program("kubectl")).args(arguments.split(' ')).run().succeeds().text();
    let name = kubectl("config view -o jsonpath={.clusters[0].name}");
    for scheme in ["http", "socks5"] {
        kubectl(&format!("config set-cluster {name} --proxy-url={scheme}://127.0.0.1:{}", proxy.port()));
        assert_eq!(kubectl(get), "namespace/default\n");
    }
}

#[test]
fn ssh_logs_in_by_socks_and_by_connect() {
    let (rig, sshd) = (Rig::start(), Sshd::start());
    rig.sim.map_port("build.corp.internal", 22, sshd.addr());
    let proxy = proxy(&rig, "");
    for protocol in ["5", "connect"] {
        let netcat =
            format!("{} -X {protocol} -x 127.0.0.1:{} %h %p", program("nc.openbsd").display(), proxy.port());
        let mut ssh = rig.command(program("ssh"));
        ssh.arg("-F").arg(sshd.client_config(&netcat)).args(["build.corp.internal", "wc -c"]);
        assert_eq!(ssh.feed(vec![0; 500_000]).succeeds().text(), "500000\n");
    }
}
