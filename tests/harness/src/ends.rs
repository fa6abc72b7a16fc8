//! Both ends of a tunnelled connection in the test's hands, so that it decides who sends what, and when.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use ssm_sim::{TARGET, servers};

use crate::{PATIENCE, Process, Rig, Run, connect, random_bytes};

pub struct Ends {
    pub client: TcpStream,
    pub server: TcpStream,
}

/// A destination that hands over each connection that it accepts.
pub struct Destination {
    listener: servers::Server,
    accepted: Receiver<TcpStream>,
}

#[derive(Debug, Clone, Copy)]
pub enum Via {
    Forward,
    Stdio,
}

/// A tunnel with one connection, which has carried data both ways.
pub struct Tunnel {
    pub process: Process,
    pub ends: Ends,
    pub rig: Rig,
    _destination: Destination,
}

impl Ends {
    #[track_caller]
    pub fn upload(&self, data: &[u8]) {
        assert_carries(&self.client, &self.server, data);
    }

    #[track_caller]
    pub fn download(&self, data: &[u8]) {
        assert_carries(&self.server, &self.client, data);
    }

    #[track_caller]
    pub fn converse(&self) {
        self.upload(&random_bytes(1, 3000));
        self.download(&random_bytes(2, 3000));
    }
}

impl Destination {
    pub fn start() -> Self {
        let (sender, accepted) = mpsc::channel();
        Self {
            listener: servers::serve(move |stream| sender.send(stream).map_err(io::Error::other)),
            accepted,
        }
    }

    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    /// Connects to a local port that leads here.
    #[track_caller]
    pub fn connect_through(&self, port: u16) -> Ends {
        Ends { client: connect(port), server: self.accept() }
    }

    #[track_caller]
    pub fn accept(&self) -> TcpStream {
        let stream = self.accepted.recv_timeout(PATIENCE).expect("a connection to the destination");
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }
}

impl Tunnel {
    pub fn open(via: Via, arguments: &str) -> Self {
        let (rig, destination) = (Rig::start(), Destination::start());
        let arguments = format!("--port {} {arguments}", destination.port());
        let (process, client) = match via {
            Via::Forward => {
                let forward = rig.forward(&format!("{arguments} --sessions 1"));
                let client = forward.connect();
                (forward.process, client)
            }
            Via::Stdio => {
                let mut process = rig.tunnel(&format!("stdio --target {TARGET} {arguments}")).start();
                let client = as_socket(&mut process);
                (process, client)
            }
        };
        let ends = Ends { client, server: destination.accept() };
        ends.converse();
        Self { process, ends, rig, _destination: destination }
    }
}

#[track_caller]
pub fn assert_receives(mut stream: &TcpStream, expected: &[u8]) {
    let mut received = vec![0; expected.len()];
    stream.read_exact(&mut received).unwrap();
    assert!(received == expected, "what arrived differs from what was sent");
}

#[track_caller]
fn assert_carries(from: &TcpStream, to: &TcpStream, data: &[u8]) {
    let (mut from, copy) = (from.try_clone().unwrap(), data.to_vec());
    thread::spawn(move || from.write_all(&copy));
    assert_receives(to, data);
}

/// Stands a socket in for stdin and stdout, because a pipe has no read timeout.
fn as_socket(process: &mut Process) -> TcpStream {
    let bridge = Destination::start();
    let Ends { client, server } = bridge.connect_through(bridge.port());
    server.set_read_timeout(None).unwrap();
    let (stdin, stdout, input) = (process.take_stdin(), process.take_stdout(), server.try_clone().unwrap());
    thread::spawn(move || copy(input, stdin));
    thread::spawn(move || copy(stdout, &server).and_then(|()| server.shutdown(Shutdown::Write)));
    client
}

/// `io::copy` would splice, which keeps the pipe locked while it waits on the socket.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    while let len @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..len])?;
    }
    Ok(())
}
