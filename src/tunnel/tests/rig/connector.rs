//! A real connector on the target, with a network in memory.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, duplex};
use tokio::sync::mpsc;

use super::socket::Socket;
use super::world::{Dialled, HostBehaviour, World};
use super::{Backlog, Rig};
use crate::base::scope::Scope;
use crate::tunnel::connector::{AllowRule, Allowed, ConnectionLog, ConnectorServer, DialledSocket, Network};
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::{Bind, ConnectorSpec, Listener, LocalAddress, SessionSpec, Sessions, Via};

/// A connector's process.
pub struct RunningConnector {
    scope: Scope,
    entries: Arc<Mutex<Vec<Value>>>,
}

/// The world's hosts, each at an address of its own.
struct MemoryNetwork {
    world: World,
    names: Mutex<Vec<String>>,
}

/// The connector's end of a connection to a destination, until it is closed.
struct MemorySocket(Option<Socket>);

impl Rig {
    /// Starts a connector, and makes the tunnel use it over so many sessions.
    pub fn use_connector(&mut self, sessions: usize) -> RunningConnector {
        self.expect_connector(sessions);
        self.start_connector()
    }

    /// Makes the tunnel use a connector, whether or not there is one.
    pub fn expect_connector(&mut self, sessions: usize) {
        let sessions = SessionSpec { sessions: Sessions::Exactly(sessions), ..self.session_spec().clone() };
        self.spec.via = Via::Connector(ConnectorSpec { port: ConnectorSpec::DEFAULT_PORT, sessions });
        let (closed, _) = mpsc::unbounded_channel();
        self.world.change(|world| world.surroundings.own_port = Some(closed));
    }

    /// Starts a connector that allows every host under `internal`.
    pub fn start_connector(&self) -> RunningConnector {
        let (queue, backlog) = mpsc::unbounded_channel();
        self.world.change(|world| world.surroundings.own_port = Some(queue));
        let address = LocalAddress::Tcp(Bind::Loopback, ConnectorSpec::DEFAULT_PORT);
        let listener = Listener::new(address, Backlog(backlog.into()));

        let connector = RunningConnector { scope: Scope::default(), entries: Arc::default() };
        let (output, lines) = duplex(1 << 16);
        let (log, write_log) = ConnectionLog::new(output);
        tokio::spawn(write_log);
        let entries = connector.entries.clone();
        let world = self.world.clone();
        tokio::spawn(async move {
            let mut lines = BufReader::new(lines).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                world.change(|_| entries.lock().push(serde_json::from_str(&line).unwrap()));
            }
        });
        let allowed = Allowed(vec![AllowRule::parse("*.internal").unwrap()]);
        let network = MemoryNetwork { world: self.world.clone(), names: Mutex::default() };
        connector.scope.spawn(ConnectorServer::new(allowed, network, log, &connector.scope).serve(listener));
        connector
    }
}

impl RunningConnector {
    pub async fn stop(&self) {
        self.scope.close().await;
    }

    /// The lines of its log so far.
    pub fn entries(&self) -> Vec<Value> {
        self.entries.lock().clone()
    }

    /// The event of each of those lines.
    pub fn events(&self) -> Vec<String> {
        self.entries().iter().map(|entry| entry["event"].as_str().unwrap().to_owned()).collect()
    }
}

impl Network for MemoryNetwork {
    type Socket = MemorySocket;

    async fn resolve(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        let time = self.world.change(|world| {
            world.surroundings.look_ups += 1;
            world.surroundings.look_up_time
        });
        tokio::time::sleep(time).await;
        if self.world.lock().surroundings.host(host) == HostBehaviour::Unresolved {
            return Err(io::Error::other("no such host"));
        }
        let mut names = self.names.lock();
        names.push(host.to_owned());
        Ok(vec![Ipv4Addr::from_bits(0x0a00_0000 + names.len() as u32).into()])
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<MemorySocket> {
        let IpAddr::V4(address) = address.ip() else { unreachable!("no name has such an address") };
        let host = self.names.lock()[(address.to_bits() & 0xff_ffff) as usize - 1].clone();
        let behaviour = self.world.lock().surroundings.host(&host);
        match behaviour {
            HostBehaviour::Accepts => {}
            HostBehaviour::Firewalled => std::future::pending().await,
            HostBehaviour::Refuses | HostBehaviour::Unresolved => {
                return Err(ErrorKind::ConnectionRefused.into());
            }
        }
        let (own, socket) = Socket::pair(ClientKind::Tcp);
        self.world.change(|world| world.surroundings.dialled.push_back(Dialled { socket, host }));
        Ok(MemorySocket(Some(own)))
    }
}

impl MemorySocket {
    fn socket(&self) -> &Socket {
        self.0.as_ref().expect("it is open")
    }
}

impl DialledSocket for MemorySocket {
    async fn read(&self, limit: usize) -> io::Result<Vec<u8>> {
        let mut data = Vec::with_capacity(limit);
        self.socket().handle().read_buf(&mut data).await?;
        Ok(data)
    }

    async fn write(&self, data: &[u8]) -> io::Result<usize> {
        self.socket().handle().write(data).await
    }

    fn half_close(&self) -> io::Result<()> {
        if self.is_disconnected() {
            return Err(ErrorKind::NotConnected.into());
        }
        self.socket().half_close();
        Ok(())
    }

    fn unacknowledged(&self) -> usize {
        self.socket().unacknowledged()
    }

    fn is_disconnected(&self) -> bool {
        self.socket().is_reset()
    }

    fn close(mut self) {
        self.0 = None;
    }
}

impl Drop for MemorySocket {
    fn drop(&mut self) {
        if let Some(socket) = self.0.take() {
            socket.reset();
        }
    }
}
