//! Plain HTTP, with a direct connection as its judge: the same talk must give both ends the same bytes either way.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};

use fastrand::Rng;
use harness::{PATIENCE, Rig, connect, eventually, random_bytes};

use super::proxy;

/// The hosts that a talk may visit. The last matches no route.
const HOSTS: [&str; 3] = ["one.internal", "two.internal", "127.0.0.1"];

const PATHS: [&str; 5] =
    ["/", "/api?q=load{host=\"a\"}", "/a|b^c`d<e>", "/caf\u{e9}/%zz/../x", "//a/?b=http://c/"];
const FIELDS: [&str; 8] = [
    "X-Space : 1",
    "x-lower:no space",
    "X-Folded: a\r\n\tb",
    "X-Empty:",
    "no colon",
    "Connection: keep-alive, X-Hop\r\nX-Hop: 1",
    "TE: trailers\r\nKeep-Alive: timeout=5",
    "Cookie: a=\u{e9}\r\nCookie: b=\x7f",
];

/// One turn in a talk between a client and its servers.
enum Turn {
    /// The start of a request. Only this differs through a proxy, by the scheme and host before its `rest`.
    Request {
        host: usize,
        method: &'static str,
        rest: Vec<u8>,
    },
    ClientSends(Vec<u8>),
    ServerSends(Vec<u8>),
    ClientHalfCloses,
    ServerCloses,
}

/// The servers, and the way to them.
struct Network {
    listeners: [TcpListener; 3],
    proxy_port: u16,
}

/// A client's connection, and the one on which a server is hearing it.
struct Line {
    host: usize,
    client: TcpStream,
    server: TcpStream,
}

impl Network {
    fn port(&self, host: usize) -> u16 {
        self.listeners[host].local_addr().unwrap().port()
    }

    /// Plays a talk, and returns what arrived at each turn.
    fn play(&self, talk: &[Turn], is_proxied: bool) -> Vec<Vec<u8>> {
        let mut line: Option<Line> = None;
        let mut arrivals = Vec::new();
        for turn in talk {
            let arrived = match (turn, &line) {
                (Turn::Request { host, method, rest }, _) => {
                    let origin = format!("http://{}:{}", HOSTS[*host], self.port(*host));
                    let origin = if is_proxied { origin.as_str() } else { "" };
                    let request = [format!("{method} {origin}").as_bytes(), rest].concat();
                    line = Some(self.send_request(line, *host, &request, is_proxied));
                    receive(&line.as_ref().unwrap().server, request.len() - origin.len())
                }
                (Turn::ClientSends(bytes), Some(line)) => pass(&line.client, &line.server, bytes),
                (Turn::ServerSends(bytes), Some(line)) => pass(&line.server, &line.client, bytes),
                (Turn::ClientHalfCloses, Some(line)) => {
                    line.client.shutdown(Shutdown::Write).unwrap();
                    Vec::new()
                }
                (Turn::ServerCloses, Some(line)) => {
                    let _ = line.server.shutdown(Shutdown::Write);
                    receive_all(&line.client)
                }
                (_, None) => unreachable!("a talk starts with a request"),
            };
            arrivals.push(arrived);
        }
        arrivals
    }

    /// Sends a request on the connection that a client would use, and finds the one on which it arrives.
    fn send_request(&self, before: Option<Line>, host: usize, request: &[u8], is_proxied: bool) -> Line {
        let mut client = match &before {
            Some(line) if is_proxied || line.host == host => line.client.try_clone().unwrap(),
            _ => connect(if is_proxied { self.proxy_port } else { self.port(host) }),
        };
        client.write_all(request).unwrap();
        let server = match before {
            Some(line) if line.host == host => line.server,
            // The last server stays open until this one has its connection.
            _ => eventually("a connection", || self.listeners[host].accept().ok()).0,
        };
        server.set_nonblocking(false).unwrap();
        server.set_nodelay(true).unwrap();
        server.set_read_timeout(Some(PATIENCE)).unwrap();
        Line { host, client, server }
    }
}

fn pass(mut from: &TcpStream, to: &TcpStream, bytes: &[u8]) -> Vec<u8> {
    from.write_all(bytes).unwrap();
    receive(to, bytes.len())
}

fn receive(mut stream: &TcpStream, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

fn receive_all(mut stream: &TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Draws a few exchanges on one connection, and a last one that ends it.
fn draw_talk(random: &mut Rng) -> Vec<Turn> {
    let mut talk = Vec::new();
    for _ in 0..random.usize(..5) {
        let (framing, body) = draw_body(random);
        let (response_framing, response_body) = draw_body(random);
        let response = [draw_head(random, "HTTP/1.1 200 Fine", &response_framing), response_body].concat();
        let turns = match random.u8(..5) {
            0 => vec![
                draw_request(random, "HEAD", ""),
                Turn::ServerSends(draw_head(random, "HTTP/1.1 200 OK", &response_framing)),
            ],
            1 => vec![
                draw_request(random, "PUT", &format!("Expect: 100-continue\r\n{framing}")),
                Turn::ServerSends(b"HTTP/1.1 100 Continue\r\n\r\n".into()),
                Turn::ClientSends(body),
                Turn::ServerSends(response),
            ],
            2 => vec![
                draw_request(random, "POST", &framing),
                Turn::ClientSends(body),
                Turn::ServerSends(response),
            ],
            3 => vec![draw_request(random, "GET", "Upgrade: h2c\r\n"), Turn::ServerSends(response)],
            _ => vec![draw_request(random, "GET", ""), Turn::ServerSends(response)],
        };
        talk.extend(turns);
    }
    talk.extend(draw_last_exchange(random));
    talk.push(Turn::ServerCloses);
    talk
}

fn draw_last_exchange(random: &mut Rng) -> Vec<Turn> {
    let (framing, body) = draw_body(random);
    match random.u8(..5) {
        0 => vec![
            draw_request(random, "GET", "Connection: Upgrade\r\nUpgrade: websocket\r\n"),
            Turn::ServerSends(draw_head(random, "HTTP/1.1 101 Switching", "Upgrade: websocket\r\n")),
            Turn::ClientSends(draw_data(random)),
            Turn::ServerSends(draw_data(random)),
            Turn::ClientSends(b"GET http://two.internal/ HTTP/1.1\r\n\r\n".into()),
        ],
        // The client learns of the refusal while it still has its body.
        1 => vec![
            draw_request(random, "PUT", &format!("Expect: 100-continue\r\n{framing}")),
            Turn::ServerSends(draw_head(random, "HTTP/1.1 417 No", "Connection: close\r\n")),
        ],
        2 => vec![
            draw_request(random, "GET", ""),
            Turn::ClientHalfCloses,
            Turn::ServerSends([draw_head(random, "HTTP/1.1 200 OK", &framing), body].concat()),
        ],
        3 => vec![draw_request(random, "GET", ""), Turn::ServerSends(b"SSH-2.0\r\n\r\n".into())],
        _ => vec![
            draw_request(random, "GET", ""),
            Turn::ServerSends([draw_head(random, "HTTP/1.0 200 OK", ""), body].concat()),
        ],
    }
}

fn draw_request(random: &mut Rng, method: &'static str, fields: &str) -> Turn {
    let line = format!("{} HTTP/1.1", random.choice(PATHS).unwrap());
    let rest = draw_head(random, &line, &format!("host: any.name\r\n{fields}"));
    Turn::Request { host: random.usize(..HOSTS.len()), method, rest }
}

fn draw_head(random: &mut Rng, line: &str, fields: &str) -> Vec<u8> {
    let mut head = format!("{line}\r\n");
    let count = random.choice([0, 1, 3, 110]).unwrap();
    for _ in 0..count {
        head += random.choice(FIELDS).unwrap();
        head += "\r\n";
    }
    head += fields;
    head += "\r\n";
    let has_bare_line_feeds = random.u8(..8) == 0;
    if has_bare_line_feeds { head.replace("\r\n", "\n").into() } else { head.into() }
}

/// Draws a body, and the field that announces it.
fn draw_body(random: &mut Rng) -> (String, Vec<u8>) {
    if random.bool() {
        let data = draw_data(random);
        return (format!("content-length: {}\r\n", data.len()), data);
    }
    let mut body = Vec::new();
    for _ in 0..random.usize(..3) {
        let data = draw_data(random);
        let extension = random.choice(["", ";a=b"]).unwrap();
        body.extend([format!("{:X}{extension}\r\n", data.len()).as_bytes(), &data, b"\r\n"].concat());
    }
    body.extend(random.choice(["0\r\n\r\n", "0\r\nX-Sum: 1\r\n\r\n"]).unwrap().bytes());
    ("Transfer-Encoding: chunked\r\n".into(), body)
}

fn draw_data(random: &mut Rng) -> Vec<u8> {
    match random.u8(..3) {
        0 => b"\r\n\r\nGET http://one.internal/ HTTP/1.1\r\n\r\nHTTP/1.1 204 No\r\n\r\n".into(),
        1 => random_bytes(random.u64(..), random.usize(1..10_000)),
        _ => b"0".into(),
    }
}

#[test]
fn seeded_talks_arrive_as_on_a_direct_connection() {
    let rig = Rig::start();
    let listeners = HOSTS.map(|host| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        rig.sim.map_host(host, listener.local_addr().unwrap());
        listener
    });
    let mut proxy = proxy(&rig, "--route *.internal");
    let network = Network { listeners, proxy_port: proxy.port() };
    for seed in 0..80 {
        println!("seed {seed}");
        let talk = draw_talk(&mut Rng::with_seed(seed));
        assert!(network.play(&talk, true) == network.play(&talk, false));
    }
    let stderr = proxy.process.stop().succeeds().stderr;
    assert!(!stderr.contains("warning"), "{stderr}");
}
