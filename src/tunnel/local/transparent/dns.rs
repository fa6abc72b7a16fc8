//! The DNS server that a namespace's queries are redirected to.
//!
//! A query that it doesn't answer goes on, untouched, to the server that its client had asked. So the machine's own
//! choice of servers, and any cache in between, work as before.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::select_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, SinkExt, StreamExt};
use hickory_proto::op::{Message, ResponseCode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::{sleep, timeout};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use super::sockets::{self, NamespaceConnection, NamespaceListener, Origin};
use super::zone::{Zone, response_to};
use crate::base::backoff::ACCEPT_PAUSE;
use crate::base::os::netns::{Action, Flow, Match, Namespace, Rule, Transport};
use crate::tunnel::local::connection::Connection;
use crate::tunnel::local::descriptors;

pub const PORT: u16 = 53;
const MAX_MESSAGE: usize = u16::MAX as usize;
/// How long a server may take to answer, and a connection may be idle.
const PATIENCE: Duration = Duration::from_secs(10);

/// How many queries may be in hand, and how many clients may use TCP. Others wait in the kernel.
const MAX_QUERIES: usize = 4096;
const MAX_CONNECTIONS: usize = 16;
/// The descriptors to set aside for it: its own, and two for each connection.
pub const DESCRIPTORS: usize = 4 + 2 * MAX_CONNECTIONS;

/// A server, with its sockets for UDP and TCP.
pub struct DnsServer {
    namespace: Arc<Namespace>,
    udp: Vec<UdpSocket>,
    tcp: NamespaceListener,
    /// What it answers for, if anything.
    zone: Option<Arc<Zone>>,
    /// Where the other queries set out from.
    origin: Origin,
    /// The zone in which the kernel tracks its table's flows. It is named after its port, which no other server has.
    pub tracking_zone: u16,
}

/// The server that a client connected to by TCP, which is dialled for the first query that we don't answer.
struct Upstream {
    server: SocketAddr,
    connection: Option<Framed<TcpStream, LengthDelimitedCodec>>,
    /// How many of the queries that were passed on have had no response.
    awaited: usize,
    is_client_done: bool,
}

impl DnsServer {
    pub fn bind(namespace: &Arc<Namespace>, zone: Option<Arc<Zone>>, origin: Origin) -> io::Result<Self> {
        let udp = sockets::bind_udp(namespace)?;
        Ok(Self {
            namespace: namespace.clone(),
            tracking_zone: udp[0].local_addr()?.port(),
            udp,
            tcp: NamespaceListener::for_redirected(namespace)?,
            zone,
            origin,
        })
    }

    /// The rules that pick out the datagrams for it: every query, or only those that meet one of some conditions.
    /// They are tracked apart, or one could follow an earlier query from the same port straight out.
    pub fn tracking_rules(&self, only: Option<&[Match]>) -> Vec<Rule> {
        let mut rules =
            vec![Rule::accept(Match::IsNot(Transport::Udp)), Rule::accept(Match::NotToPort(PORT))];
        let take = Action::TrackApart(self.tracking_zone);
        match only {
            Some(conditions) => rules.extend(conditions.iter().map(|&when| Rule::new([when], take))),
            None => rules.push(Rule::new([], take)),
        }
        rules
    }

    /// The rules that bring it the datagrams that were picked out, and let other queries by.
    pub fn udp_rules(&self) -> Vec<Rule> {
        let addresses = self.udp.iter().flat_map(UdpSocket::local_addr);
        let mut rules = sockets::redirect(Transport::Udp, &[Match::InZone(self.tracking_zone)], addresses);
        rules.push(Rule::new([Match::Is(Transport::Udp), Match::ToPort(PORT)], Action::Accept));
        rules
    }

    /// The rules that bring it the connections to any server, or only to those that meet some conditions.
    pub fn tcp_rules(&self, when: &[Match]) -> Vec<Rule> {
        self.tcp.rules(&[when, &[Match::ToPort(PORT)]].concat())
    }

    pub async fn run(self) -> Infallible {
        tokio::select! {
            biased;
            never = self.serve_udp() => never,
            never = self.serve_tcp() => never,
        }
    }

    async fn serve_udp(&self) -> Infallible {
        let mut queries = FuturesUnordered::new();
        let mut buffer = vec![0; MAX_MESSAGE];
        loop {
            let readable = select_all(self.udp.iter().map(|socket| socket.readable().boxed()));
            tokio::select! {
                biased;
                Some(()) = queries.next() => {}
                (_, index, _) = readable, if queries.len() < MAX_QUERIES => {
                    let socket = &self.udp[index];
                    if let Ok((len, client)) = socket.try_recv_from(&mut buffer) {
                        queries.push(self.serve_datagram(socket, client, buffer[..len].to_vec()));
                    }
                    tokio::task::consume_budget().await;
                }
            }
        }
    }

    async fn serve_datagram(&self, socket: &UdpSocket, client: SocketAddr, bytes: Vec<u8>) {
        let Some(server) = self.asked_server(socket, client) else { return };
        // What can't be read is not passed on, since it may have a routed name in it.
        let Ok(query) = Message::from_vec(&bytes) else { return };
        let response = match self.own_response(&query).await {
            Some(response) => response,
            None => match timeout(PATIENCE, self.ask_by_udp(server, &bytes)).await {
                Ok(Ok(response)) => response,
                // Its client goes on to its next server at once, as it would for a closed port.
                Ok(Err(_)) => encode(&response_to(&query, ResponseCode::ServFail)),
                Err(_) => return,
            },
        };
        let _ = socket.send_to(&response, client).await;
    }

    /// The server that a client sent its datagram to, unless that was this socket itself.
    fn asked_server(&self, socket: &UdpSocket, client: SocketAddr) -> Option<SocketAddr> {
        let arrived = Flow { client, server: socket.local_addr().ok()? };
        let original = self.namespace.original(Transport::Udp, arrived).ok()?;
        if original.server == arrived.server { None } else { Some(original.server) }
    }

    async fn ask_by_udp(&self, server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
        let _held = descriptors::acquire(1, || {}).await;
        let socket = self.origin.connect_udp(server)?;
        socket.send(query).await?;
        let mut response = Vec::with_capacity(MAX_MESSAGE);
        socket.recv_buf(&mut response).await?;
        self.note(&response);
        Ok(response)
    }

    async fn serve_tcp(&self) -> Infallible {
        let mut clients = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(()) = clients.next() => {}
                accepted = self.tcp.next(), if clients.len() < MAX_CONNECTIONS => match accepted {
                    Ok(connection) => clients.push(self.serve_connection(connection)),
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                },
            }
        }
    }

    async fn serve_connection(&self, mut connection: NamespaceConnection) {
        let Some(Flow { server, .. }) = connection.flow else { return };
        let (reader, writer) = connection.split();
        let mut client = framed(tokio::io::join(reader, writer));
        let mut upstream = Upstream { server, connection: None, awaited: 0, is_client_done: false };
        while let Ok(Some(())) = timeout(PATIENCE, self.pass_one_message(&mut client, &mut upstream)).await {}
        drop(client);
        Box::new(connection).close();
    }

    /// Handles the next message from either end of a connection. Returns `None` once it is over.
    async fn pass_one_message(
        &self,
        client: &mut Framed<impl AsyncRead + AsyncWrite + Unpin, LengthDelimitedCodec>,
        upstream: &mut Upstream,
    ) -> Option<()> {
        if upstream.is_client_done && upstream.awaited == 0 {
            return None;
        }
        let query = tokio::select! {
            biased;
            Some(response) = async { Some(upstream.connection.as_mut()?.next().await) } => {
                let response = response?.ok()?.freeze();
                upstream.awaited = upstream.awaited.saturating_sub(1);
                self.note(&response);
                return client.send(response).await.ok();
            }
            query = client.next(), if !upstream.is_client_done => query,
        };
        let Some(query) = query else {
            upstream.is_client_done = true;
            return Some(());
        };
        let query = query.ok()?.freeze();
        if let Some(response) = self.own_response(&Message::from_vec(&query).ok()?).await {
            return client.send(Bytes::from(response)).await.ok();
        }
        let connection = match &mut upstream.connection {
            Some(connection) => connection,
            none => none.insert(framed(self.origin.connect_tcp(upstream.server).await.ok()?)),
        };
        upstream.awaited += 1;
        connection.send(query).await.ok()
    }

    fn note(&self, response: &[u8]) {
        if let Some(zone) = &self.zone
            && let Ok(response) = Message::from_vec(response)
        {
            zone.note(&response);
        }
    }

    async fn own_response(&self, query: &Message) -> Option<Vec<u8>> {
        Some(encode(&self.zone.as_ref()?.respond(query).await?))
    }
}

fn encode(message: &Message) -> Vec<u8> {
    message.to_vec().unwrap_or_default()
}

/// DNS over TCP, where each message follows its length.
fn framed<T: AsyncRead + AsyncWrite>(connection: T) -> Framed<T, LengthDelimitedCodec> {
    LengthDelimitedCodec::builder().length_field_type::<u16>().new_framed(connection)
}
