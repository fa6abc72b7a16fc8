//! The proxy and its router. With no routes every host goes through the target, so nothing is dialled directly.

mod connector;
mod greetings;
mod http;
mod sessions;

use std::ops::RangeInclusive;
use std::time::Duration;

use tokio::time::Instant;

use super::rig::{LocalPort, Rig, Socket};
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::{Bind, ProxySpec, Routes};

/// The host that accepts connections, and never reads from them.
const DEAF: &str = "deaf";

/// Serves a proxy, and waits until it has found its target.
async fn start(rig: &mut Rig, max_sessions: usize) -> LocalPort {
    start_on(rig, ClientKind::Tcp, max_sessions).await
}

async fn start_on(rig: &mut Rig, kind: ClientKind, max_sessions: usize) -> LocalPort {
    rig.spec.proxy =
        Some(ProxySpec { bind: Bind::Loopback, port: 0, routes: Routes::default(), max_sessions });
    let proxy = rig.serve(kind);
    proxy.forward.ready(Duration::ZERO).await.unwrap();
    proxy
}

/// Makes every host but [`DEAF`] an echo server.
fn serve_echoes(rig: &Rig) {
    let world = rig.world.clone();
    tokio::spawn(async move {
        let mut unread = Vec::new();
        loop {
            let dialled = world.wait_for(|world| world.surroundings.dialled.pop_front()).await;
            if dialled.host == DEAF {
                unread.push(dialled.socket);
                continue;
            }
            let socket = dialled.socket;
            tokio::spawn(async move { tokio::io::copy(&mut socket.handle(), &mut socket.handle()).await });
        }
    });
}

/// A SOCKS greeting, and behind it a request for port 80 of a host.
fn socks_request(host: &[u8]) -> Vec<u8> {
    [&[5, 1, 0, 5, 1, 0, 3, host.len() as u8], host, &[0, 80]].concat()
}

/// Reads the answers to a [`socks_request`], and returns the code of the second.
async fn socks_reply(client: &Socket) -> u8 {
    assert_eq!(client.receive(2).await.unwrap(), [5, 0]);
    let reply = client.receive(10).await.unwrap();
    assert_eq!(reply, [5, reply[1], 0, 1, 0, 0, 0, 0, 0, 0]);
    reply[1]
}

/// Connects to a host by SOCKS, or returns the code of the refusal.
async fn socks(proxy: &LocalPort, host: &str) -> Result<Socket, u8> {
    let client = proxy.connect();
    client.send(&socks_request(host.as_bytes())).await.unwrap();
    match socks_reply(&client).await {
        0 => Ok(client),
        code => Err(code),
    }
}

/// Connects to an echo server, and checks that it answers.
async fn visit(proxy: &LocalPort, host: &str) -> Socket {
    let client = socks(proxy, host).await.unwrap();
    assert_echoes(&client).await;
    client
}

async fn assert_echoes(client: &Socket) {
    client.send(b"hello").await.unwrap();
    assert_eq!(client.receive(5).await.unwrap(), b"hello");
}

/// Reads the head of a request or a response, and not a byte more.
async fn read_head(socket: &Socket) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(socket.receive(1).await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

/// Asks for a host by HTTP's CONNECT, and returns the status of the answer.
async fn connect_status(proxy: &LocalPort, host: &str) -> u16 {
    let client = proxy.connect();
    client.send(format!("CONNECT {host}:80 HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
    read_head(&client).await[9..12].parse().unwrap()
}

/// The host of each session so far.
fn hosts(rig: &Rig) -> Vec<String> {
    rig.world.lock().sessions.iter().map(|session| session.agent.port.host.clone()).collect()
}

#[track_caller]
fn assert_took(since: Instant, milliseconds: RangeInclusive<u128>) {
    let taken = since.elapsed().as_millis();
    assert!(milliseconds.contains(&taken), "it took {taken} ms, and not {milliseconds:?}");
}
