//! Both ends of a tunnelled connection in a test's hands, so that it decides who sends what, and when.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tracing::debug;

use super::{Goodbye, LocalPort, Rig, Socket, log, random_bytes, run};
use crate::base::failure::{Failure, Kind};
use crate::tunnel::{SessionSpec, Sessions};

/// A way for a client to reach the tunnel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entrance {
    /// A TCP port with one session.
    Forward,
    /// `stdio` over smux.
    Stdio,
    /// `stdio` over a raw session.
    Ssh,
}

/// A connection's client and its destination.
pub struct Ends {
    pub client: Socket,
    pub server: Socket,
    /// The outcome of `stdio`. A forward's connection has none.
    pub outcome: Option<JoinHandle<Result<(), Failure>>>,
}

/// Runs a test once for each entrance, each time in a new world.
pub fn run_for_each_entrance(test: impl AsyncFn(&mut Rig, Entrance)) {
    for entrance in [Entrance::Forward, Entrance::Stdio, Entrance::Ssh] {
        run(async |rig| test(rig, entrance).await);
    }
}

impl Rig {
    /// Starts a tunnel with one connection, which has carried data both ways.
    pub async fn open(&mut self, entrance: Entrance) -> Ends {
        debug!("TEST: {entrance:?}");
        if entrance == Entrance::Ssh {
            self.session_spec().document = Some(SessionSpec::SSH_DOCUMENT.into());
        }
        let ends = if entrance == Entrance::Forward {
            self.session_spec().sessions = Sessions::Exactly(1);
            let port = self.forward().await;
            self.connect(&port).await
        } else {
            let (client, outcome) = self.stdio();
            Ends { client, server: self.accept().await, outcome: Some(outcome) }
        };
        ends.converse().await;
        ends
    }

    /// Connects to a port, and waits for the agent to dial.
    pub async fn connect(&self, port: &LocalPort) -> Ends {
        self.meet(port.connect()).await
    }

    /// Pairs a forward's client with the next connection that an agent makes.
    pub async fn meet(&self, client: Socket) -> Ends {
        Ends { client, server: self.accept().await, outcome: None }
    }
}

impl Ends {
    pub async fn upload(&self, data: &[u8]) {
        assert_carries(&self.client, &self.server, data).await;
    }

    pub async fn download(&self, data: &[u8]) {
        assert_carries(&self.server, &self.client, data).await;
    }

    pub async fn converse(&self) {
        self.upload(&random_bytes(1, 3000)).await;
        self.download(&random_bytes(2, 3000)).await;
    }

    /// Has the client send a query and end its input, and waits for the query to arrive.
    pub async fn ask(&self) {
        self.client.send(b"query").await.unwrap();
        self.client.half_close();
        assert_receives(&self.server, b"query").await;
    }

    /// Has the destination send `reply` and close.
    pub async fn answer(&self, reply: &[u8]) {
        self.server.send(reply).await.unwrap();
        self.server.half_close();
    }

    /// Starts a download that the client keeps reading, and that saturates a session for ten seconds.
    pub fn start_long_download(&self) {
        let mut server = self.server.handle();
        tokio::spawn(async move { server.write_all(&vec![0; 8 << 20]).await });
        discard(&self.client);
    }

    /// Checks that the client gets `rest` and then a clean end.
    pub async fn assert_ends_with(&mut self, rest: &[u8]) {
        assert_ends_with(&self.client, rest).await;
        if let Some(outcome) = self.outcome.take() {
            outcome.await.unwrap().unwrap();
        }
    }

    /// Checks that a forward resets the client and says `why`, or that `stdio` fails with it. Returns the last output.
    pub async fn assert_lost(&mut self, why: &str) -> Vec<u8> {
        let (received, goodbye) = self.client.receive_all().await;
        match self.outcome.take() {
            Some(outcome) => assert_fails(outcome.await.unwrap(), Kind::Lost, why),
            None => {
                assert_eq!(goodbye, Goodbye::Reset);
                let warnings = log::shown_at(tracing::Level::WARN);
                assert!(warnings.iter().any(|line| line.contains(why)), "no warning has {why:?}");
            }
        }
        received
    }
}

pub async fn assert_receives(socket: &Socket, expected: &[u8]) {
    let received = socket.receive(expected.len()).await.unwrap();
    assert!(received == expected, "what arrived differs from what was sent");
}

/// Checks that a socket gets `rest` and then a clean end.
pub async fn assert_ends_with(socket: &Socket, rest: &[u8]) {
    let (received, goodbye) = socket.receive_all().await;
    assert!(received == rest, "{} bytes arrived, which are not the {} sent", received.len(), rest.len());
    assert_eq!(goodbye, Goodbye::Closed);
}

/// Checks that a socket is reset with no more output.
pub async fn assert_reset(socket: &Socket) {
    assert_eq!(socket.receive_all().await, (Vec::new(), Goodbye::Reset));
}

#[track_caller]
pub fn assert_fails(outcome: Result<(), Failure>, kind: Kind, why: &str) {
    let failure = outcome.expect_err("it succeeded");
    assert!(failure.kind == kind && failure.explained().contains(why), "{failure:?} is not {kind:?}: {why}");
}

/// Sends zeros for as long as they are taken.
pub fn flood(socket: &Socket) -> JoinHandle<()> {
    let mut socket = socket.handle();
    tokio::spawn(async move {
        let block = vec![0; 1 << 16];
        while socket.write_all(&block).await.is_ok() {}
    })
}

/// Reads all that comes, and throws it away.
pub fn discard(socket: &Socket) {
    let mut socket = socket.handle();
    tokio::spawn(async move { tokio::io::copy(&mut socket, &mut tokio::io::sink()).await });
}

/// Reads to the end as a talkative destination does, with a line and a pause after each read.
pub async fn receive_while_talking(socket: &Socket, pause: Duration) -> Vec<u8> {
    let mut received = Vec::new();
    let mut buffer = vec![0; 16 << 10];
    while let Ok(len @ 1..) = socket.handle().read(&mut buffer).await {
        received.extend_from_slice(&buffer[..len]);
        let _ = socket.send(b"progress\n").await;
        sleep(pause).await;
    }
    received
}

/// Megabytes that are cheap to make, and in which a piece that is missing or repeated still shows.
pub fn long_bytes(len: usize) -> Vec<u8> {
    const PERIOD: usize = 100_003;
    let mut bytes = random_bytes(0, PERIOD).repeat(len.div_ceil(PERIOD));
    bytes.truncate(len);
    bytes
}

async fn assert_carries(from: &Socket, to: &Socket, data: &[u8]) {
    let (sent, ()) = tokio::join!(from.send(data), assert_receives(to, data));
    sent.unwrap();
}
