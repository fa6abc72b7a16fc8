//! Destinations that report all that each connection brought them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use ssm_sim::servers::{self, Server};

use crate::{PATIENCE, Rig};

pub const HOST: &str = "db.internal";

/// How a sink behaves.
#[derive(Debug, Clone, Copy, Default)]
pub struct Habits {
    /// Prints a line after each read.
    pub talks: bool,
    /// The pause after each read of up to 16 KiB.
    pub pause: Duration,
}

pub struct Sink {
    pub server: Server,
    pub received: Receiver<Vec<u8>>,
    gate: Arc<RwLock<()>>,
}

impl Sink {
    /// Starts one as [`HOST`].
    pub fn start(rig: &Rig, habits: Habits) -> Self {
        let ((sender, received), gate) = (mpsc::channel(), Arc::new(RwLock::new(())));
        let its_gate = gate.clone();
        let server = servers::serve(move |stream| {
            drop(its_gate.read());
            sender.send(read_all(&stream, habits)).map_err(std::io::Error::other)
        });
        rig.sim.map_host(HOST, server.addr());
        Self { server, received, gate }
    }

    pub fn quiet(rig: &Rig) -> Self {
        Self::start(rig, Habits::default())
    }

    /// Keeps new connections from reading until the result is dropped.
    pub fn stall(&self) -> impl Sized {
        self.gate.write().unwrap()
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
}

fn read_all(mut stream: &TcpStream, habits: Habits) -> Vec<u8> {
    let (mut data, mut buffer) = (Vec::new(), [0; 16 * 1024]);
    while let Ok(len @ 1..) = stream.read(&mut buffer) {
        data.extend(&buffer[..len]);
        if habits.talks {
            let _ = stream.write_all(format!("{} bytes so far\n", data.len()).as_bytes());
        }
        thread::sleep(habits.pause);
    }
    data
}
