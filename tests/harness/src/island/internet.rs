//! All that lies beyond an island's router: every address, and a DNS server that remembers what it was asked.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv6Addr, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Network, ROUTER};

/// The port on which every address answers, with the line `internet`.
pub const INTERNET_PORT: u16 = 7000;
/// The address of every name below `example.com`.
pub const PUBLIC_ADDRESS: [u8; 4] = [203, 0, 113, 7];
/// The address of every name below `sim.test`, which is private, as that of an endpoint in a VPC is.
pub const AWS_ADDRESS: [u8; 4] = [10, 0, 0, 9];

type Record<T> = Arc<Mutex<Vec<T>>>;

pub struct Internet {
    pub network: Network,
    queries: Record<String>,
    dialled: Record<IpAddr>,
}

impl Internet {
    /// Starts its servers, which run for as long as this process does.
    pub(super) fn start(network: Network) -> Self {
        network.ip("route add local default dev lo");
        for range in ["2001:db8::/64", "fd00::/8"] {
            network.ip(&format!("route add local {range} dev lo"));
        }
        let internet = Self { network, queries: Record::default(), dialled: Record::default() };
        internet.network.run(|| {
            let queries = internet.queries.clone();
            let udp = UdpSocket::bind((ROUTER, 53)).unwrap();
            thread::spawn(move || serve_udp(&udp, &queries));

            let queries = internet.queries.clone();
            serve_each(TcpListener::bind((ROUTER, 53)).unwrap(), move |client| serve_tcp(client, &queries));

            let dialled = internet.dialled.clone();
            serve_each(
                TcpListener::bind((Ipv6Addr::UNSPECIFIED, INTERNET_PORT)).unwrap(),
                move |mut client| {
                    dialled.lock().unwrap().push(client.local_addr()?.ip().to_canonical());
                    client.write_all(b"internet\n")?;
                    io::copy(&mut &client, &mut &client).map(drop)
                },
            );
        });
        internet
    }

    /// The names that its DNS server has been asked about.
    pub fn queries(&self) -> Vec<String> {
        self.queries.lock().unwrap().clone()
    }

    /// The addresses that have been dialled on [`INTERNET_PORT`].
    pub fn dialled(&self) -> Vec<IpAddr> {
        self.dialled.lock().unwrap().clone()
    }
}

fn serve_each(listener: TcpListener, serve: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) {
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(client));
        }
    });
}

fn serve_udp(socket: &UdpSocket, queries: &Record<String>) -> io::Result<()> {
    let mut query = [0; 1500];
    loop {
        let (len, client) = socket.recv_from(&mut query)?;
        socket.send_to(&respond(&query[..len], queries), client)?;
    }
}

fn serve_tcp(mut client: TcpStream, queries: &Record<String>) -> io::Result<()> {
    loop {
        let mut len = [0; 2];
        client.read_exact(&mut len)?;
        let mut query = vec![0; u16::from_be_bytes(len).into()];
        client.read_exact(&mut query)?;
        let response = respond(&query, queries);
        client.write_all(&[&(response.len() as u16).to_be_bytes(), &response[..]].concat())?;
    }
}

fn respond(query: &[u8], queries: &Record<String>) -> Vec<u8> {
    const NO_SUCH_NAME: u8 = 3;
    let mut labels = Vec::new();
    let mut at = 12;
    while let len @ 1.. = usize::from(query[at]) {
        labels.push(String::from_utf8_lossy(&query[at + 1..][..len]).to_lowercase());
        at += 1 + len;
    }
    let name = labels.join(".");
    let zones = [(".example.com", PUBLIC_ADDRESS), (".sim.test", AWS_ADDRESS)];
    let address = zones.into_iter().find(|(zone, _)| name.ends_with(zone)).map(|(_, address)| address);
    queries.lock().unwrap().push(name);

    let mut response = query[..at + 5].to_vec();
    response[2..12].copy_from_slice(&[0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0]);
    match address {
        Some(address) if query[at + 1..at + 3] == [0, 1] => {
            response[7] = 1;
            response.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]);
            response.extend(address);
        }
        Some(_) => {}
        None => response[3] |= NO_SUCH_NAME,
    }
    response
}
