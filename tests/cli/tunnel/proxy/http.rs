//! Requests for whole URLs.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::sync::mpsc;

use harness::sinks::{HOST, Sink};
use harness::{Rig, Run, assert_reset, random_bytes};
use ssm_sim::TARGET;
use ssm_sim::servers::{self, Server};

use super::{ask, hosts, proxy, read_head};

/// Answers each request with `name` and that request's head. It never closes first, whatever it is told.
fn mirror(name: &'static str) -> Server {
    servers::serve(move |mut stream| {
        loop {
            let body = format!("{name} {}", read_head(&stream)?);
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nKeep-Alive: max=5\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )?;
        }
    })
}

#[test]
fn each_request_on_one_connection_goes_to_its_own_host_without_the_proxys_headers() {
    let (rig, one, two) = (Rig::start(), mirror("one"), mirror("two"));
    rig.sim.map_host("one.internal", one.addr());
    rig.sim.map_host("two.internal", two.addr());
    let proxy = proxy(&rig, "");
    let mut stream = proxy.connect();
    let headers = "Proxy-Authorization: x\r\nProxy-Connection: keep-alive\r\nX-kept: 1\r\n\r\n";
    let urls = ["http://one.internal/a%20b?c", "http://jo:pw@two.internal:81?d", "http://one.internal"];
    stream.write_all(urls.map(|url| format!("GET {url} HTTP/1.1\r\n{headers}")).concat().as_bytes()).unwrap();
    for (start, host) in [
        ("one GET /a%20b?c", "one.internal"),
        ("two GET /?d", "two.internal:81"),
        ("one GET /", "one.internal"),
    ] {
        let [head, seen] = [(); 2].map(|()| read_head(&stream).unwrap());
        assert!(head.starts_with("HTTP/1.1 200 OK\r\nKeep-Alive: max=5\r\n"), "{head}");
        assert_eq!(seen, format!("{start} HTTP/1.1\r\nHost: {host}\r\nX-kept: 1\r\n\r\n"));
    }
    assert_eq!(hosts(&rig), ["one.internal", "two.internal"]);
}

#[test]
fn a_request_that_follows_a_destinations_close_is_not_sent_since_its_client_will_repeat_it() {
    let rig = Rig::start();
    let brief = servers::serve(|mut stream| {
        read_head(&stream)
            .and_then(|_| stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"))
    });
    let other = mirror("other");
    rig.sim.map_host("brief.internal", brief.addr());
    let mut proxy = proxy(&rig, "--route *.internal");
    for host in ["brief.internal".into(), brief.addr().to_string()] {
        let (_, mut stream) = ask(&proxy, &format!("GET http://{host}/ HTTP/1.1\r\n\r\n"));
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
        let _ = stream.write_all(format!("POST http://{}/ HTTP/1.1\r\n\r\n", other.addr()).as_bytes());
    }
    proxy.process.stop().succeeds();
    assert_eq!(other.connections(), 0);
}

#[test]
fn large_bodies_arrive_whole_both_ways_and_directly_too() {
    let (rig, body) = (Rig::start(), random_bytes(1, 300_000));
    // Only its close marks the end of this response.
    let site = servers::serve(|mut stream| {
        let mut body = vec![0; 300_000];
        read_head(&stream).and_then(|_| stream.read_exact(&mut body))?;
        stream.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", &body[..]].concat())
    });
    rig.sim.map_host("site.internal", site.addr());
    let proxy = proxy(&rig, "--route site.internal");
    for host in ["site.internal".into(), site.addr().to_string()] {
        let (mut stream, mut answer) = (proxy.connect(), Vec::new());
        write!(stream, "PUT http://{host}/ HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
        stream
            .write_all(&body)
            .and_then(|()| read_head(&stream))
            .and_then(|_| stream.read_to_end(&mut answer))
            .unwrap();
        assert!(answer == body);
    }
    assert_eq!(hosts(&rig).into_iter().collect::<BTreeSet<_>>(), ["site.internal".into()].into());
}

#[test]
fn a_response_with_no_length_that_is_cut_short_is_reset() {
    let rig = Rig::start();
    let site = servers::serve(|mut stream| {
        read_head(&stream).and_then(|_| stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nthe first half"))?;
        io::copy(&mut stream, &mut io::sink()).map(drop)
    });
    rig.sim.map_host("site.internal", site.addr());
    let proxy = proxy(&rig, "");
    let (status, stream) = ask(&proxy, "GET http://site.internal/ HTTP/1.0\r\n\r\n");
    assert_eq!(status, 200);
    rig.sim.all_sessions().end("");
    assert_reset(&stream);
    proxy.process.wait_for_stderr("the session to site.internal:80 via");
}

#[test]
fn a_destination_that_refuses_is_a_bad_gateway_and_no_loss_to_a_client_that_reads_that() {
    let rig = Rig::start();
    let mut proxy = proxy(&rig, "--route *.internal");
    let upload = format!("Content-Length: 1000000\r\n\r\n{}", "x".repeat(1_000_000));
    let closed = servers::closed_port();
    for (method, rest) in [("GET", "\r\n"), ("POST", &upload)] {
        for host in ["closed.internal:80".into(), closed.addr().to_string()] {
            let (status, page) = ask(&proxy, &format!("{method} http://{host}/ HTTP/1.1\r\n{rest}"));
            assert_eq!(status, 502);
            assert!(io::read_to_string(page).unwrap().contains(&host));
        }
    }
    proxy.process.stop().exits(0, &["can't reach closed.internal:80"]);
}

#[test]
fn a_post_whose_command_exits_at_once_arrives_or_fails_the_exec() {
    let rig = Rig::start();
    let sink = Sink::quiet(&rig);
    let closed = servers::closed_port();
    let body = random_bytes(1, 100_000);
    let head = "HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n";
    let post = |url: &str| [format!("POST {url} {head}").as_bytes(), &body].concat();
    let exec = |authority: &str| {
        let command = "stand-in connect {host}:{port} send-input";
        let arguments = format!("exec --target {TARGET} -D 0 --route *.internal --linger 200ms -- {command}");
        rig.tunnel(&arguments).feed(post(&format!("http://{authority}/")))
    };
    for authority in [HOST.into(), sink.addr().to_string()] {
        exec(&authority).succeeds();
        sink.assert_receives(&post("/"));
    }
    for authority in ["closed.internal:80".into(), closed.addr().to_string()] {
        exec(&authority).exits(255, &[&format!("a POST to {authority} was cut off before it was answered")]);
    }
}

#[test]
fn a_post_that_is_unanswered_at_a_stop_is_a_loss() {
    let (rig, (arrived, arrival)) = (Rig::start(), mpsc::channel());
    let site = servers::serve(move |mut stream| {
        let _ = arrived.send(read_head(&stream)?);
        io::copy(&mut stream, &mut io::sink()).map(drop)
    });
    rig.sim.map_host("site.internal", site.addr());
    let mut proxy = proxy(&rig, "");
    let mut stream = proxy.connect();
    stream.write_all(b"POST http://site.internal/ HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf").unwrap();
    arrival.recv().unwrap();
    proxy.process.stop().exits(7, &["a POST to site.internal:80 was cut off before it was answered"]);
}

/// Sends a POST, leaves once its head has arrived, and stops the proxy once the destination has seen the end. Returns
/// how much of the body arrived, and how the proxy ended.
#[cfg(target_os = "linux")]
fn abandon_a_post(host: &str, framing: &str, body: &[u8]) -> (usize, harness::Finished) {
    let (rig, (arrived, arrival)) = (Rig::start(), mpsc::channel());
    let site = servers::serve(move |mut stream| {
        read_head(&stream)?;
        let _ = arrived.send(0);
        let mut body = Vec::new();
        let _ = stream.read_to_end(&mut body);
        let _ = arrived.send(body.len());
        Ok(())
    });
    rig.sim.map_host("site.internal", site.addr());
    let mut proxy = proxy(&rig, "--route *.internal");
    let mut stream = proxy.connect();
    write!(stream, "POST http://{host}:{}/ HTTP/1.1\r\n{framing}\r\n\r\n", site.port()).unwrap();
    stream.write_all(body).unwrap();
    arrival.recv_timeout(harness::PATIENCE).expect("the head arrives");
    drop(stream);
    (arrival.recv_timeout(harness::PATIENCE).expect("the connection ends"), proxy.process.stop())
}

#[test]
#[cfg(target_os = "linux")]
fn an_abandoned_post_is_delivered_quietly_through_the_target_and_directly() {
    for (host, length) in
        [("site.internal", 300_000), ("127.0.0.1", 0), ("127.0.0.1", 4), ("127.0.0.1", 300_000)]
    {
        let framing = format!("Content-Length: {length}");
        let (arrived, finished) = abandon_a_post(host, &framing, &random_bytes(1, length));
        assert_eq!(arrived, length);
        assert!(!finished.succeeds().stderr.contains("warning"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn half_of_an_abandoned_post_that_is_dialled_directly_arrives_as_it_is() {
    for (framing, body) in [("Content-Length: 9", "half"), ("Transfer-Encoding: chunked", "4\r\nhalf\r\n")] {
        assert_eq!(abandon_a_post("127.0.0.1", framing, body.as_bytes()).0, body.len());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_abandoned_post_that_the_target_never_got_is_a_loss() {
    let (rig, site) = (Rig::start(), mirror("one"));
    rig.sim.map_host("site.internal", site.addr());
    let mut proxy = proxy(&rig, "");
    assert_eq!(ask(&proxy, "GET http://site.internal/ HTTP/1.1\r\n\r\n").0, 200);
    rig.sim.set(|settings| settings.to_agent.drop_data = u32::MAX);
    let sent = rig.sim.sessions()[0].from_client.bytes;
    let request = "POST http://site.internal/ HTTP/1.1\r\nContent-Length: 200\r\n\r\n";
    write!(proxy.connect(), "{request}{:200}", "").unwrap();
    rig.sim.wait_for("the request", |view| view.sessions[0].from_client.bytes > sent + 200);
    rig.sim.all_sessions().end("The target is rebooting");
    proxy.process.wait_for_stderr("rebooting");
    proxy.process.stop().exits(7, &["cut off before it was answered"]);
}
