//! A token goes only to a server whose certificate was checked. tests/interop/rds.rs has the real clients.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use harness::{Process, Rig, Run, assert_echoes, assert_reset, connect, free_port};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ssm_sim::TARGET;

use super::{HOST, exec, site};

const MYSQL: &str = "--rds shop --rds-user app";
const BUNDLE: &str = ".config/ssm-tunnel/rds-ca-bundle.pem";

/// A command that is still running, so that its tunnel and its files are there.
struct Held {
    process: Process,
    variables: HashMap<&'static str, String>,
}

impl Held {
    fn start(rig: &Rig, flags: &str, inherited: &[(&str, &str)]) -> Self {
        Self::with_steps(rig, flags, inherited, "")
    }

    fn with_steps(rig: &Rig, flags: &str, inherited: &[(&str, &str)], more: &str) -> Self {
        let names = [
            "PGPORT",
            "PGSSLROOTCERT",
            "PGSERVICEFILE",
            "MYSQL_HOME",
            "MARIADB_HOME",
            "MYSQL_PWD",
            UNVERIFIED,
        ];
        let steps = names.map(|name| format!("print-variable {name}")).join(" ");
        let mut command =
            rig.tunnel(&format!("exec --target {TARGET} {flags} -- stand-in {steps} {more} await-file end"));
        let mut process = command.envs(inherited.iter().copied()).start();
        let variables = names.map(|name| (name, process.stdout_line().trim().to_owned())).into();
        Self { process, variables }
    }

    fn mysql_options(&self, home: &str) -> String {
        fs::read_to_string(Path::new(&self.variables[home]).join("my.cnf")).unwrap()
    }

    fn finish(mut self, rig: &Rig) -> String {
        let flag = rig.write("end", "");
        let said = self.process.wait().succeeds().stderr;
        fs::remove_file(flag).unwrap();
        said
    }
}

const UNVERIFIED: &str = "MARIADB_TLS_DISABLE_PEER_VERIFICATION";

fn option<'a>(options: &'a str, key: &str) -> &'a str {
    let value = options.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    value.unwrap_or_else(|| panic!("there is no {key}")).trim_matches('"')
}

#[test]
fn mysqls_clients_get_the_token_only_beside_an_authority_to_check_even_if_that_is_missing() {
    let (rig, _echo) = site();
    let held = Held::start(&rig, MYSQL, &[("MYSQL_PWD", "stale"), (UNVERIFIED, "1")]);
    assert_eq!(held.variables["MYSQL_PWD"], "");
    assert_eq!(held.variables[UNVERIFIED], "");
    for home in ["MYSQL_HOME", "MARIADB_HOME"] {
        let options = held.mysql_options(home);
        rig.sim.verify_rds_token(option(&options, "password"), &format!("{HOST}:3307"), "app").unwrap();
        assert!(option(&options, "ssl-ca").ends_with("rds-ca-bundle.pem"));
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let file = Path::new(&held.variables[home]).join("my.cnf");
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
        }
    }
    assert_eq!(option(&held.mysql_options("MYSQL_HOME"), "loose-ssl-mode"), "VERIFY_CA");
    assert!(held.finish(&rig).contains("bundle is missing"));
}

/// The first packet of a MySQL client, with these capabilities.
fn first_packet(capabilities: u16, rest: &[u8]) -> Vec<u8> {
    [&[32 + rest.len() as u8, 0, 0, 1][..], &capabilities.to_le_bytes(), &[0; 30], rest].concat()
}

const WITH_TLS: u16 = 0x0a00;
const WITHOUT_TLS: u16 = 0x0200;
const POSTGRES_TLS_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
const POSTGRES_STARTUP: &[u8] = b"\0\0\0\x12\0\x03\0\0user\0app\0\0";

#[test]
fn a_login_without_tls_never_crosses_the_tunnel() {
    let (rig, _echo) = site();
    let held = Held::start(&rig, MYSQL, &[]);
    let port = held.variables["PGPORT"].parse().unwrap();
    // The length of this one reads like the start of TLS.
    let lookalike = [&[0x16, 3, 0, 1, 0, 1][..], &[0; 788]].concat();
    for (request, login) in [
        (&[][..], &first_packet(WITHOUT_TLS, b"app\0token")[..]),
        (&[], &first_packet(WITH_TLS, b"app\0token")),
        (&[], &lookalike),
        (&[], POSTGRES_STARTUP),
        (&first_packet(WITH_TLS, b""), &first_packet(WITH_TLS, b"app\0token")),
        (POSTGRES_TLS_REQUEST, POSTGRES_STARTUP),
    ] {
        for sent_first in [0, 1, 7] {
            let mut client = connect(port);
            let allowed = [request, &login[..sent_first]].concat();
            client.write_all(&allowed).unwrap();
            client.read_exact(&mut vec![0; allowed.len()]).unwrap();
            client.write_all(&login[sent_first..]).unwrap();
            assert_eq!(assert_reset(&client), b"");
        }
    }
    assert!(held.finish(&rig).contains("without TLS"));
}

#[test]
fn tls_a_cancellation_and_the_other_forwards_cross_the_tunnel() {
    const CLIENT_HELLO: &[u8] = b"\x16\x03\x01\x02\0\x01\0\x01";
    let (rig, _echo) = site();
    let other = free_port();
    let held = Held::start(&rig, &format!("{MYSQL} -L {other}:{HOST}:80"), &[]);
    let port = held.variables["PGPORT"].parse().unwrap();
    for request in [&first_packet(WITH_TLS, b"")[..], POSTGRES_TLS_REQUEST, &[]] {
        let client = connect(port);
        assert_echoes(&client, &[request, CLIENT_HELLO].concat());
        assert_echoes(&client, b"anything at all");
    }
    assert_echoes(&connect(port), b"\0\0\0\x10\x04\xd2\x16\x2epid.key.");
    assert_echoes(&connect(other), b"anything at all");
    assert!(!held.finish(&rig).contains("without TLS"));
}

#[test]
fn an_option_file_that_would_undo_the_check_stops_the_command_before_any_session() {
    let (rig, _echo) = site();
    let included = rig.write("conf.d/weak.cnf", "[client]\nskip-ssl\n");
    let include = format!("[mysqld]\n!include {}", included.display());
    let include_folder = format!("!includedir {}", included.parent().unwrap().display());
    for (text, key) in [
        ("[client]\nssl-mode=DISABLED", "ssl-mode"),
        ("[mysql]\n  loose_ssl_mode = 'required' # old", "loose_ssl_mode"),
        ("[Client]\nskip-ssl", "skip-ssl"),
        ("[mysqldump]\nssl=0", "ssl"),
        ("[client-mariadb]\ndisable-ssl-verify-server-cert", "disable-ssl-verify-server-cert"),
        ("[mariadb-client]\nssl-verify=off", "ssl-verify"),
        ("[client-server]\nssl-ca=\"\"", "ssl-ca"),
        ("[client]\nssl-capath=/anyone", "ssl-capath"),
        ("[client]\nhost=localhost", "host"),
        ("[client_old]\nport=1", "port"),
        ("[client]\npor=1", "por"),
        ("[client]\nloose-maximum-port=1", "loose-maximum-port"),
        ("[client]\nhos=db", "hos"),
        (&include, "skip-ssl"),
        (&include_folder, "skip-ssl"),
    ] {
        rig.write(".my.cnf", text);
        let refused = exec(&rig, MYSQL).env("MYSQL_GROUP_SUFFIX", "_old").run();
        assert_eq!(refused.exits(255, &[&format!(".cnf sets {key},"), "--defaults-file"]).text(), "");
    }
    assert!(rig.sim.sessions().is_empty());

    let own = rig.home().join(".my.cnf");
    let harmless = "[client]\nssl\nssl-mode=verify_ca\nssl-ca=mine.pem\n#skip-ssl\n\
                    [mysqld]\nskip-ssl\nport=1\n[client_old]\nssl=0\n";
    rig.write(".my.cnf", format!("{harmless}!include {}\n", own.display()));
    exec(&rig, MYSQL).run().exits(0, &["sets ssl-ca, which outranks"]);
}

#[test]
fn beside_an_unsafe_option_file_only_a_client_that_leaves_it_out_finds_the_token() {
    let (rig, _echo) = site();
    rig.write(".my.cnf", "[client]\nport=1");
    exec(&rig, MYSQL).arg("A=mysql --defaults-file=$MYSQL_HOME/my.cnf").run().exits(255, &["alone.cnf"]);

    // Only the command shows that this is MySQL.
    let flags = format!("--remote-host {HOST} --port 3307 --rds-user app");
    let held = Held::with_steps(&rig, &flags, &[], "say --defaults-file=$MYSQL_HOME/alone.cnf");
    let folder = Path::new(&held.variables["MYSQL_HOME"]);
    assert!(fs::read_to_string(folder.join("alone.cnf")).unwrap().contains("password="));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    held.finish(&rig);
}

#[test]
fn a_service_of_libpq_keeps_its_settings_but_not_its_sslmode() {
    let (rig, _echo) = site();
    rig.write("services", "[app]\ndbname=shop\nsslmode=disable\n");
    rig.write("system/pg_service.conf", "  [reports]\nsslmode=prefer");
    let inherited = [("PGSERVICEFILE", "services"), ("PGSYSCONFDIR", "system"), ("PGSERVICE", "reports")];
    // On MySQL's port, the engine is only a guess.
    for database in ["--rds orders", &format!("--remote-host {HOST} --port 3306")] {
        let held = Held::start(&rig, &format!("{database} --rds-user app"), &inherited);
        // Of two values, libpq takes the first.
        assert_eq!(
            fs::read_to_string(rig.home().join(&held.variables["PGSERVICEFILE"])).unwrap(),
            "[app]\nsslmode=verify-full\ndbname=shop\nsslmode=disable\n  [reports]\nsslmode=verify-full\nsslmode=prefer\n"
        );
        held.finish(&rig);
    }

    let unknown = exec(&rig, "--rds orders --rds-user app").env("PGSERVICE", "elsewhere").run();
    assert_eq!(unknown.exits(255, &["elsewhere", "PGSYSCONFDIR"]).text(), "");
}

#[test]
fn an_rds_proxy_is_checked_against_amazons_roots_and_needs_no_bundle() {
    let (rig, echo) = site();
    let count = |path: &str| {
        let certificates: Vec<_> = CertificateDer::pem_file_iter(path).unwrap().map(Result::unwrap).collect();
        assert!(certificates.iter().any(|it| it.windows(16).any(|name| name == b"Amazon Root CA 1")));
        certificates.len()
    };
    let mut built_in = 0;
    for host in
        ["shop.proxy-abc.us-east-1.rds.amazonaws.com", "ro.endpoint.PROXY-abc.us-east-1.rds.amazonaws.com"]
    {
        rig.sim.map_host(host, echo.addr());
        let held = Held::start(&rig, &format!("--remote-host {host} --port 5432 --rds-user app"), &[]);
        built_in = count(&held.variables["PGSSLROOTCERT"]);
        assert!(built_in < 10, "only Amazon's are wanted");
        assert!(!held.finish(&rig).contains("warning"));
    }

    rig.write(
        BUNDLE,
        rcgen::generate_simple_self_signed([HOST.into()]).map(|it| pem(it.cert.der())).unwrap(),
    );
    let flags = "--remote-host shop.proxy-abc.us-east-1.rds.amazonaws.com --port 3306 --rds-user app";
    let held = Held::start(&rig, flags, &[]);
    assert_eq!(
        count(&option(&held.mysql_options("MYSQL_HOME"), "ssl-ca").replace(r"\\", r"\")),
        built_in + 1
    );
    held.finish(&rig);
}

fn pem(certificate: &[u8]) -> String {
    use base64::Engine;
    let text = base64::prelude::BASE64_STANDARD.encode(certificate);
    format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----")
}
