//! One connection that a tunnel has asked for, from the check of its destination to its line in the log.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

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

impl<N: Network> ConnectorServer<N> {
    pub(super) async fn serve_connection(
        self: Arc<Self>,
        stream: StreamHandle,
        request: Request,
        client: Arc<Client>,
    ) {
        let entry = |event| Entry {
            event,
            client: client.number,
            claimed_session: &client.session,
            connection: request.id.number(),
            host: &request.host,
            port: request.port,
            address: None,
            reason: None,
            totals: None,
        };
        let permit = self.connection_permits.try_acquire();
        let dialled = match permit {
            Ok(_) => self.unless_given_up(&stream, self.dial(&request)).await,
            Err(_) => {
                let why = format!(
                    "the connector has {MAX_CONNECTIONS} connections, which is the most that it takes"
                );
                Some(Err(DialFailure::Busy.because(why)))
            }
        };
        let (socket, address) = match dialled {
            Some(Ok(dialled)) => dialled,
            Some(Err(error)) => {
                let event =
                    if error.failure == DialFailure::NotAllowed { Event::Denied } else { Event::Failed };
                self.log.record(Entry { reason: Some(&error.text), ..entry(event) }).await;
                return stream.conclude(Outcome::NotDialled(error));
            }
            None => {
                return self
                    .log
                    .record(Entry { reason: Some("it was given up"), ..entry(Event::Failed) })
                    .await;
            }
        };
        let start = Instant::now();
        let entry = |event| Entry { address: Some(address), ..entry(event) };
        self.log.record(entry(Event::Opened)).await;
        stream.hub.change(|state| state.multiplexer.streams.confirm_dial(stream.id));

        let copy = Copy::new(&stream, &socket);
        let outcome = self.unless_given_up(&stream, copy.run()).await.unwrap_or(Outcome::Abandoned);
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
        self.log.record(Entry { totals, ..entry(if is_clean { Event::Closed } else { Event::Reset }) }).await;
        stream.conclude(outcome);
    }

    /// Runs `work` unless the tunnel gives the stream up or ends, or the connector stops.
    async fn unless_given_up<T>(&self, stream: &StreamHandle, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.scope.stopped() => None,
            () = stream.until(|_| false) => None,
            outcome = work => Some(outcome),
        }
    }

    async fn dial(&self, request: &Request) -> Result<(N::Socket, IpAddr), DialError> {
        let port = request.port;
        let host = canonical_host(&request.host).map_err(|why| DialFailure::NotAllowed.because(why))?;
        self.allowed.check_host(&host, port)?;
        let mut addresses = self.allowed.addresses(&host, port, &self.resolve(&host).await?)?;
        addresses.truncate(MAX_ADDRESSES);
        let time_each = DIAL_TIME / addresses.len() as u32;
        let mut first_error = None;
        for address in addresses {
            match in_time(time_each, self.network.connect((address, port).into())).await {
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
        let found = in_time(LOOK_UP_TIME, self.network.resolve(host)).await;
        found.map_err(|error| {
            DialFailure::Unreachable.because(format!("the connector can't resolve it: {error}"))
        })
    }
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await?
}
