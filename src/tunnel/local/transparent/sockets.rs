//! Sockets in a namespace whose traffic is redirected, and the connections that they take.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::{BoxFuture, select_all};
use parking_lot::Mutex;
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UdpSocket, tcp};
use tracing::debug;

use crate::base::failure::{Failure, Kind};
use crate::base::os::netns::{self, Action, Flow, Match, Namespace, Rule, Tag, Transport};
use crate::base::os::{ClientReader, Presence};
use crate::tunnel::local::connection::{
    BoxedReader, BoxedWriter, ClientKind, Connection, Incoming, TcpConnection, TcpWriter,
};
use crate::tunnel::local::listener::BACKLOG;

/// The longest silence on a connection. The kernel forgets a half-closed one after a minute's, and can then no longer
/// redirect it.
const KEEPALIVE_TIME: Duration = Duration::from_secs(20);
const PROBE_TIME: Duration = Duration::from_secs(2);

/// Whatever must last as long as a listener or any of its connections, such as the rules that they depend on.
pub type KeptAlive = Arc<dyn Send + Sync>;

/// Listening sockets in a namespace.
pub struct NamespaceListener {
    namespace: Arc<Namespace>,
    sockets: Vec<TcpListener>,
    /// Whether it takes only connections that a rule has sent to it.
    is_for_redirected: bool,
    /// The flow of our own [probe](Self::probe), until that has been accepted and passed over.
    probe: Mutex<Option<Flow>>,
    pub kept_alive: KeptAlive,
}

/// A connection from a client in a namespace.
pub struct NamespaceConnection {
    tcp: TcpConnection,
    namespace: Arc<Namespace>,
    /// Its ends as its client sees them, unless the kernel had forgotten those by the time that it was accepted.
    pub flow: Option<Flow>,
    _kept_alive: KeptAlive,
}

/// The reading side of a [`NamespaceConnection`].
struct NamespaceReader<'a> {
    half: tcp::ReadHalf<'a>,
    namespace: &'a Namespace,
    flow: Option<Flow>,
}

/// Where a socket of ours sets out from.
#[derive(Clone)]
pub enum Origin {
    /// This process's namespace, as any other program's does.
    Outside,
    /// A namespace, with a tag that takes it past rules of ours.
    Within(Arc<Namespace>, Tag),
}

impl NamespaceListener {
    /// Listens on free loopback ports, for rules to send connections to.
    pub fn for_redirected(namespace: &Arc<Namespace>) -> io::Result<Self> {
        Ok(Self::new(namespace, on_loopback(|address| listen(namespace, address))?, true))
    }

    /// Listens on one address, as any server does.
    pub fn on(namespace: &Arc<Namespace>, address: SocketAddr) -> io::Result<Self> {
        Ok(Self::new(namespace, vec![listen(namespace, address)?], false))
    }

    fn new(namespace: &Arc<Namespace>, sockets: Vec<TcpListener>, is_for_redirected: bool) -> Self {
        let namespace = namespace.clone();
        Self { namespace, sockets, is_for_redirected, probe: Mutex::default(), kept_alive: Arc::new(()) }
    }

    /// Checks that a connection to an address gets here, which takes no time if it does.
    pub fn probe(&self, server: SocketAddr) -> io::Result<()> {
        let socket = self.namespace.socket(server, Type::STREAM)?;
        socket.connect_timeout(&server.into(), PROBE_TIME)?;
        *self.probe.lock() = socket.local_addr()?.as_socket().map(|client| Flow { client, server });
        Ok(())
    }

    /// The rules that bring it the connections that meet some conditions.
    pub fn rules(&self, when: &[Match]) -> Vec<Rule> {
        redirect(Transport::Tcp, when, self.sockets.iter().flat_map(TcpListener::local_addr))
    }

    /// Waits for a connection. It is safe to cancel.
    pub async fn next(&self) -> io::Result<NamespaceConnection> {
        loop {
            let (accepted, ..) = select_all(self.sockets.iter().map(|it| Box::pin(it.accept()))).await;
            let (socket, client) = accepted?;
            let arrived = Flow { client: canonical(client), server: canonical(socket.local_addr()?) };
            let keepalive = TcpKeepalive::new().with_time(KEEPALIVE_TIME).with_interval(KEEPALIVE_TIME);
            let _ = SockRef::from(&socket).set_tcp_keepalive(&keepalive);
            let tcp = TcpConnection::new(socket);
            let flow = self.namespace.original(Transport::Tcp, arrived).ok();
            if self.probe.lock().take_if(|probe| flow == Some(*probe)).is_some() {
                continue;
            }
            // Some container networks let other machines send to loopback.
            if self.is_for_redirected && flow.is_some_and(|flow| flow.server == arrived.server) {
                debug!("reset a connection from {client} that no rule had redirected");
                continue;
            }
            let namespace = self.namespace.clone();
            return Ok(NamespaceConnection { tcp, namespace, flow, _kept_alive: self.kept_alive.clone() });
        }
    }
}

impl Incoming for NamespaceListener {
    fn accept(&self) -> BoxFuture<'_, io::Result<Box<dyn Connection>>> {
        Box::pin(async { Ok(Box::new(self.next().await?) as Box<dyn Connection>) })
    }
}

impl NamespaceConnection {
    /// Takes a socket that we dialled within a namespace for a connection from its peer.
    pub fn dialled(namespace: &Arc<Namespace>, socket: TcpStream) -> io::Result<Self> {
        let flow = Some(Flow { client: socket.peer_addr()?, server: socket.local_addr()? });
        Ok(Self {
            tcp: TcpConnection::new(socket),
            namespace: namespace.clone(),
            flow,
            _kept_alive: Arc::new(()),
        })
    }
}

impl Connection for NamespaceConnection {
    fn kind(&self) -> ClientKind {
        ClientKind::Tcp
    }

    fn split(&mut self) -> (BoxedReader<'_>, BoxedWriter<'_>) {
        let (half, writer) = self.tcp.socket().split();
        (
            Box::new(NamespaceReader { half, namespace: &self.namespace, flow: self.flow }),
            Box::new(TcpWriter(writer)),
        )
    }

    fn close(self: Box<Self>) {
        let Self { tcp, _kept_alive, .. } = *self;
        Box::new(tcp).close();
    }

    fn local_address(&self) -> Option<SocketAddr> {
        Some(self.flow?.server)
    }

    fn has_unsent_output(&mut self) -> bool {
        netns::has_unsent_output(&SockRef::from(&*self.tcp.socket()))
    }

    fn client_address(&self) -> Option<SocketAddr> {
        Some(self.flow?.client)
    }
}

impl AsyncRead for NamespaceReader<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        space: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.half).poll_read(cx, space)
    }
}

impl ClientReader for NamespaceReader<'_> {
    fn presence(&self) -> Presence {
        // A connection that has been reset has no peer.
        if self.half.peer_addr().is_err() {
            return Presence::Gone;
        }
        self.flow.map_or(Presence::Unknown, |flow| self.namespace.presence(flow))
    }
}

impl Origin {
    pub async fn connect_tcp(&self, server: SocketAddr) -> io::Result<TcpStream> {
        let socket = TcpSocket::from_std_stream(self.socket(server, Type::STREAM)?.into());
        socket.set_nodelay(true)?;
        socket.connect(server).await
    }

    pub fn connect_udp(&self, server: SocketAddr) -> io::Result<UdpSocket> {
        let socket = self.socket(server, Type::DGRAM)?;
        socket.connect(&server.into())?;
        UdpSocket::from_std(socket.into())
    }

    fn socket(&self, server: SocketAddr, kind: Type) -> io::Result<Socket> {
        match self {
            Self::Outside => {
                let socket = Socket::new(Domain::for_address(server), kind, None)?;
                socket.set_nonblocking(true)?;
                Ok(socket)
            }
            Self::Within(namespace, tag) => {
                let socket = namespace.socket(server, kind)?;
                netns::set_tag(&socket, *tag)?;
                Ok(socket)
            }
        }
    }
}

/// Binds free loopback ports for UDP.
pub fn bind_udp(namespace: &Namespace) -> io::Result<Vec<UdpSocket>> {
    on_loopback(|address| {
        let socket = namespace.socket(address, Type::DGRAM)?;
        socket.bind(&address.into())?;
        UdpSocket::from_std(socket.into())
    })
}

/// The rules that send the flows that meet some conditions to whichever of our sockets has their family. One of a
/// family that has no socket is dropped, and so never escapes.
pub fn redirect(transport: Transport, when: &[Match], to: impl Iterator<Item = SocketAddr>) -> Vec<Rule> {
    let when = [&[Match::Is(transport)], when].concat();
    to.map(Action::Redirect).chain([Action::Drop]).map(|action| Rule::new(when.clone(), action)).collect()
}

/// The failure of a connection that has no [flow](NamespaceConnection::flow).
pub fn forgotten_destination() -> Failure {
    Kind::Lost.because("it waited so long to be accepted that the system had forgotten where it was going")
}

fn listen(namespace: &Namespace, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = namespace.socket(address, Type::STREAM)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG as i32)?;
    TcpListener::from_std(socket.into())
}

/// Binds a free port on the loopback address of IPv4, and on that of IPv6 if there is one.
fn on_loopback<T>(bind: impl Fn(SocketAddr) -> io::Result<T>) -> io::Result<Vec<T>> {
    let mut sockets = vec![bind((Ipv4Addr::LOCALHOST, 0).into())?];
    sockets.extend(bind((Ipv6Addr::LOCALHOST, 0).into()).ok());
    Ok(sockets)
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
