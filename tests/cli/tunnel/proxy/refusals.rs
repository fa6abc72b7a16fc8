//! What a client is told when it gets no connection.

use std::io::{Read, Write};
use std::net::Shutdown;

use harness::named::start;
use harness::{Rig, Run, assert_echoes, assert_reset, socks, socks_request};
use ssm_sim::{Action, Fault, TARGET};

use super::{ask, hosts, http_connect, proxy};

#[test]
fn a_destination_that_refuses_is_reset_after_the_answer() {
    let rig = Rig::start();
    let proxy = proxy(&rig, "");
    assert_reset(&socks(proxy.port(), "closed.internal", 5432).unwrap());
    proxy.process.wait_for_stderr("can't reach closed.internal:5432 via");
}

#[test]
fn a_name_that_does_not_resolve_is_reported_and_remembered() {
    let rig = Rig::start();
    rig.sim.unresolvable_host("new.internal");
    let proxy = proxy(&rig, "");
    match socks(proxy.port(), "new.internal", 80) {
        Ok(stream) => drop(assert_reset(&stream)),
        // On a busy machine the session can be over before it is seen to open.
        Err(code) => assert_eq!(code, 4),
    }
    assert_eq!(socks(proxy.port(), "new.internal", 80).err(), Some(4));
    assert_eq!(http_connect(&proxy, "new.internal:80").0, 502);
    assert_eq!(hosts(&rig), ["new.internal"]);
    proxy.process.wait_for_stderr("no such host");
}

#[test]
fn a_session_that_is_denied_or_has_no_credentials_has_a_code_of_its_own() {
    let (rig, _echo) = start();
    let proxy = proxy(&rig, "");
    rig.sim.fault(Action::StartSession, Fault::Deny);
    assert_eq!(socks(proxy.port(), "one.internal", 80).err(), Some(2));
    assert_eq!(http_connect(&proxy, "two.internal:80").0, 403);
    proxy.process.wait_for_stderr("can't reach two.internal:80 via");
    rig.sim.clear_fault(Action::StartSession);

    rig.sim.expire_key(ssm_sim::ACCESS_KEY);
    assert_eq!(socks(proxy.port(), "three.internal", 80).err(), Some(3));
    assert_eq!(http_connect(&proxy, "four.internal:80").0, 503);
}

#[test]
fn a_target_that_is_not_there_fails_the_start_unless_it_may_not_be_looked_up() {
    let (rig, _echo) = start();
    rig.tunnel("forward --target i-0aaaaaaaaaaaaaaaa -D 0").run().exits(4, &["i-0aaaaaaaaaaaaaaaa"]);
    rig.sim.fault(Action::DescribeInstanceInformation, Fault::Deny);
    let proxy = proxy(&rig, "");
    assert_echoes(&socks(proxy.port(), "db.internal", 80).unwrap(), b"no look-up");
}

#[test]
fn bind_udp_and_logins_are_refused() {
    let rig = Rig::start();
    let proxy = proxy(&rig, "");
    for command in [2, 3, 9] {
        assert_eq!(socks_request(proxy.port(), command, &[1, 10, 0, 0, 1, 0, 80]).err(), Some(7));
    }
    assert_eq!(socks_request(proxy.port(), 1, &[9]).err(), Some(8));
    let (mut stream, mut answer) = (proxy.connect(), Vec::new());
    stream.write_all(&[5, 1, 2]).and_then(|()| stream.read_to_end(&mut answer)).unwrap();
    assert_eq!(answer, [5, 0xff]);
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn a_host_name_stays_text() {
    let rig = Rig::start();
    let mut proxy = proxy(&rig, "");
    for host in ["{{ssm:secret}}", "a\r\nb", "\x1b[2J", "a b", "a,b", "a\"b", "", &"a".repeat(255)] {
        assert_eq!(socks(proxy.port(), host, 80).err(), Some(1), "{host:?}");
    }
    assert_eq!(socks(proxy.port(), "db.internal", 0).err(), Some(1));
    for destination in ["db.internal", "db.internal:99999", "a;b:80", "http://db.internal:80/"] {
        assert_eq!(http_connect(&proxy, destination).0, 400, "{destination}");
    }
    for url in ["https://db.internal/", "http://db.internal:99999/", "ftp://db.internal/"] {
        assert_eq!(ask(&proxy, &format!("GET {url} HTTP/1.1\r\n\r\n")).0, 400, "{url}");
    }
    assert!(rig.sim.sessions().is_empty());
    let stderr = proxy.process.stop().succeeds().stderr;
    assert!(
        !stderr.contains(['\x1b', '\r']) && stderr.contains(r#""a\r\nb" is not a host name"#),
        "{stderr}"
    );
}

#[test]
fn another_protocol_and_a_head_that_goes_on_too_long_are_refused() {
    let rig = Rig::start();
    let proxy = proxy(&rig, "");
    assert_eq!(ask(&proxy, "\x16\x03\x01\x02\x00").0, 400);

    let mut endless = proxy.connect();
    endless.write_all(b"GET http://db.internal/ HTTP/1.1\r\nX: ").unwrap();
    assert!((0..4096).any(|_| endless.write_all(&[b'x'; 16384]).is_err()), "it took a head of 64 MiB");
    assert!(rig.sim.sessions().is_empty());
}

#[test]
fn damaged_greetings_never_harm_the_proxy() {
    let (rig, _echo) = start();
    // Beyond loopback it dials nothing directly, so a damaged host leads nowhere.
    let mut proxy = proxy(&rig, "--bind 0.0.0.0 --route db.internal");
    let greetings: [&[u8]; 5] = [
        b"\x04\x01\x00\x50\0\0\0\x01jo\0db.elsewhere\0",
        b"\x05\x02\x00\x02\x05\x01\x00\x03\x0cdb.elsewhere\x00\x50",
        b"\x05\x01\x00\x05\x01\x00\x04\xfd\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x00\x50",
        b"CONNECT [fd00::1]:80 HTTP/1.1\r\nHost: a\r\n\r\n",
        b"GET http://jo@db.elsewhere:80/a?b HTTP/1.1\r\nConnection: a, b\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut greeting = random.choice(greetings).unwrap().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..greeting.len());
            greeting[at] = random.u8(..);
        }
        greeting.truncate(random.usize(1..greeting.len() * 3));
        let mut stream = proxy.connect();
        let _ = stream
            .write_all(&greeting)
            .and(stream.shutdown(Shutdown::Write))
            .and(stream.read_to_end(&mut Vec::new()));
    }
    assert_echoes(&socks(proxy.port(), "db.internal", 80).unwrap(), b"still here");
    assert!(!proxy.process.stop().succeeds().stderr.contains("panic"));
}

#[test]
fn bad_flags_are_named() {
    let rig = Rig::start();
    for (flags, fragment) in [
        ("-D 70000", "not a port"),
        ("-D nowhere:1080", "not an IP address"),
        ("-D 0 --route 10.0.0/8", "a range such as 10.0.0.0/8"),
        ("-D 0 --max-sessions 0", "from 1 to 256"),
        ("--port 80 --route db", "pass -D"),
    ] {
        rig.tunnel(&format!("forward --target {TARGET} {flags}")).run().exits(2, &[fragment]);
    }
}
