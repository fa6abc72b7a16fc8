//! Destinations that report all that each connection brought them.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{self, Receiver};

use ssm_sim::servers::{self, Server};

use crate::{PATIENCE, Rig};

pub const HOST: &str = "db.internal";

/// A server at [`HOST`] that reads each connection to its end.
pub struct Sink {
    server: Server,
    received: Receiver<Vec<u8>>,
}

impl Sink {
    pub fn quiet(rig: &Rig) -> Self {
        Self::start(rig, false)
    }

    /// Starts one that prints a line after each read.
    pub fn talkative(rig: &Rig) -> Self {
        Self::start(rig, true)
    }

    pub fn addr(&self) -> SocketAddr {
        self.server.addr()
    }

    /// What the next connection to end had brought.
    #[track_caller]
    pub fn next(&self) -> Vec<u8> {
        self.received.recv_timeout(PATIENCE).expect("a connection to the destination to end")
    }

    #[track_caller]
    pub fn assert_receives(&self, expected: &[u8]) {
        let received = self.next();
        assert!(received == expected, "{} bytes arrived of {}", received.len(), expected.len());
    }

    fn start(rig: &Rig, talks: bool) -> Self {
        let (sender, received) = mpsc::channel();
        let server = servers::serve(move |stream| {
            sender.send(read_all(&stream, talks)).map_err(std::io::Error::other)
        });
        rig.sim.map_host(HOST, server.addr());
        Self { server, received }
    }
}

fn read_all(mut stream: &TcpStream, talks: bool) -> Vec<u8> {
    let mut data = Vec::new();
    let mut buffer = [0; 16 * 1024];
    while let Ok(len @ 1..) = stream.read(&mut buffer) {
        data.extend(&buffer[..len]);
        if talks {
            let _ = stream.write_all(format!("{} bytes so far\n", data.len()).as_bytes());
        }
    }
    data
}
