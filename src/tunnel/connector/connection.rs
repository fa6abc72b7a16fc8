//! One connection that a tunnel has asked for, from the check of its destination to its line in the log.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::{Instant, timeout};

use super::allowed::LOCALHOST;
use super::copy::Copy;
use super::log::{Entry, Event, Totals};
use super::network::{DialledSocket, Network};
use super::{Client, ConnectorServer, MAX_CONNECTIONS};
use crate::protocol::connector::{DialError, DialFailure, Outcome, Request};
use crate::tunnel::local::router::canonical_host;
use crate::tunnel::transport::connector::hub::StreamHandle;

/// The time limits on a look-up, and on dialling all of a host's addresses. Together they are less than a tunnel that is
/// stopping waits with no progress.
const LOOK_UP_TIME: Duration = Duration::from_secs(10);
const DIAL_TIME: Duration = Duration::from_secs(15);
/// How many of a host's addresses are tried.
const MAX_ADDRESSES: usize = 5;

/// A connection, and those that it is served by and for.
pub struct ServedConnection<N> {
    pub(super) server: Arc<ConnectorServer<N>>,
    pub(super) client: Arc<Client>,
    pub(super) request: Request,
    pub(super) stream: StreamHandle,
}

impl<N: Network> ServedConnection<N> {
    pub async fn serve(self, _permit: OwnedSemaphorePermit) {
        match self.unless_given_up(self.dial()).await {
            Some(Ok((socket, address))) => self.carry(socket, address).await,
            Some(Err(error)) => self.refuse(error).await,
            None => {
                self.server
                    .log
                    .record(Entry { reason: Some("it was given up"), ..self.entry(Event::Failed) })
                    .await;
            }
        }
    }

    pub async fn refuse_as_busy(self) {
        let why = format!("the connector has {MAX_CONNECTIONS} connections, which is the most that it takes");
        self.refuse(DialFailure::Busy.because(why)).await;
    }

    async fn refuse(self, error: DialError) {
        let event = if error.failure == DialFailure::NotAllowed { Event::Denied } else { Event::Failed };
        self.server.log.record(Entry { reason: Some(&error.text), ..self.entry(event) }).await;
        self.stream.conclude(Outcome::NotDialled(error));
    }

    /// Carries the connection, but not a byte of it until the log has it.
    async fn carry(self, socket: N::Socket, address: IpAddr) {
        let start = Instant::now();
        let entry = |event| Entry { address: Some(address), ..self.entry(event) };
        if !self.server.log.record(entry(Event::Opened)).await {
            return;
        }
        self.stream.hub.change(|state| state.multiplexer.streams.confirm_dial(self.stream.id));

        let copy = Copy::new(&self.stream, &socket);
        let outcome = self.unless_given_up(copy.run()).await.unwrap_or(Outcome::Abandoned);
        let tally = copy.into_tally();
        let is_clean =
            tally.has_half_closed && matches!(outcome, Outcome::Closed | Outcome::Delivered { .. });
        if is_clean {
            socket.close();
        } else {
            drop(socket);
        }
        let seconds = start.elapsed().as_millis() as f64 / 1000.0;
        let totals = Some(Totals { seconds, sent: tally.sent, received: tally.received });
        self.server
            .log
            .record(Entry { totals, ..entry(if is_clean { Event::Closed } else { Event::Reset }) })
            .await;
        self.stream.conclude(outcome);
    }

    fn entry(&self, event: Event) -> Entry<'_> {
        Entry {
            event,
            client: self.client.number,
            claimed_session: &self.client.session,
            connection: self.request.id.number(),
            host: &self.request.host,
            port: self.request.port,
            address: None,
            reason: None,
            totals: None,
        }
    }

    /// Runs `work` unless the tunnel gives the stream up or ends, or the connector stops.
    async fn unless_given_up<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.server.scope.stopped() => None,
            () = self.stream.until(|_| false) => None,
            outcome = work => Some(outcome),
        }
    }

    async fn dial(&self) -> Result<(N::Socket, IpAddr), DialError> {
        let ConnectorServer { allowed, network, .. } = &*self.server;
        let port = self.request.port;
        let host = canonical_host(&self.request.host).map_err(|why| DialFailure::NotAllowed.because(why))?;
        allowed.check_host(&host, port)?;
        let mut addresses = allowed.addresses(&host, port, &self.resolve(&host).await?)?;
        addresses.truncate(MAX_ADDRESSES);
        let time_each = DIAL_TIME / addresses.len() as u32;
        let mut first_error = None;
        for address in addresses {
            match in_time(time_each, network.connect((address, port).into())).await {
                Ok(socket) => return Ok((socket, address)),
                Err(error) => first_error.get_or_insert(error),
            };
        }
        let error = first_error.expect("some address is allowed");
        Err(match error.kind() {
            ErrorKind::ConnectionRefused => DialFailure::Refused.because("the connection was refused"),
            ErrorKind::TimedOut => DialFailure::Unreachable
                .because("it neither accepted nor refused, as when a firewall is in the way"),
            _ => DialFailure::Unreachable.because(error.to_string()),
        })
    }

    async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>, DialError> {
        if let Ok(address) = host.parse() {
            return Ok(vec![address]);
        }
        if host == "localhost" {
            return Ok(LOCALHOST.into());
        }
        let found = in_time(LOOK_UP_TIME, self.look_up(host.to_owned())).await;
        found.map_err(|error| {
            DialFailure::Unreachable.because(format!("the connector can't resolve it: {error}"))
        })
    }

    /// Looks a name up. That can't be cut short, so it counts against its tunnel even once nobody waits for it.
    async fn look_up(&self, host: String) -> io::Result<Vec<IpAddr>> {
        let permit = self.client.look_up_permits.clone().acquire_owned().await;
        let server = self.server.clone();
        let (reply, found) = oneshot::channel();
        self.server.scope.spawn(async move {
            let _ = reply.send(server.network.resolve(&host).await);
            drop(permit);
        });
        found.await.map_err(io::Error::other)?
    }
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await?
}
