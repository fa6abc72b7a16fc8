//! One session to a connector's port, as a link of a tunnel.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;

use super::hub::{Hub, LinkHandle};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::protocol::connector::{Admission, BadGreeting, Hello, LinkId, Secret, VERSION};
use crate::protocol::{End, StreamEnd};
use crate::tunnel::Route;
use crate::tunnel::transport::session::{Session, Stream};
use crate::tunnel::transport::stream::{RemoteStream, stalled_for};

/// How long a connector may take to answer, once the agent has our hello. A session whose websocket has gone silent
/// notices sooner, so that is never blamed on the connector.
const GREETING_TIME: Duration = Duration::from_secs(30);

/// A connection that the connector has admitted.
pub struct Admitted {
    stream: Stream,
    /// What came behind the admission.
    received: BytesMut,
}

/// A link that is part of a hub. Dropping it closes its connection.
pub struct Link {
    handle: LinkHandle,
    stream: Stream,
    pub session: Arc<Session>,
}

/// Connects to the connector, and asks it to start the tunnel or to add to it. No data is sent until it agrees, so
/// another program on that port is given none.
pub async fn greet(
    session: &Session,
    route: &Route,
    secret: Secret,
    is_first: bool,
) -> Result<Admitted, Failure> {
    let stream = session.open()?;
    stream.queue(&Hello { secret, is_first, session: session.id().to_owned() }.encode());
    let mut received = BytesMut::new();
    let admission = tokio::select! {
        biased;
        admission = read_admission(&stream, &mut received, route) => admission?,
        () = stalled_for(&stream, GREETING_TIME, |status| !status.is_link_down && !status.is_delivering) => {
            return Err(no_answer(route));
        }
    };
    match admission {
        Admission::Admitted => Ok(Admitted { stream, received }),
        Admission::UnknownTunnel => {
            Err(Kind::Lost.because(format!("the connector on {} has been restarted", route.target)))
        }
        Admission::Full => Err(Kind::Destination
            .because(format!("the connector on {} has as many clients as it takes", route.target))
            .hint("try again in a minute, by when any that were killed will have made room")),
    }
}

async fn read_admission(
    stream: &Stream,
    received: &mut BytesMut,
    route: &Route,
) -> Result<Admission, Failure> {
    loop {
        match Admission::take(received) {
            Ok(Some(admission)) => return Ok(admission),
            Ok(None) => {}
            Err(BadGreeting::OtherProgram) => return Err(not_a_connector(route, "another program answered")),
            Err(BadGreeting::OtherVersion(version)) => return Err(other_version(route, version)),
        }
        match stream.read().await {
            Ok(chunk) => received.extend_from_slice(&chunk.bytes),
            Err(StreamEnd::Refused | StreamEnd::Unanswered(None)) => return Err(no_connector(route)),
            Err(StreamEnd::Closed { .. }) => return Err(not_a_connector(route, "it closed the connection")),
            Err(end) => return Err(route.check(&end).err().unwrap_or_else(|| no_connector(route))),
        }
    }
}

/// The failure for a port that refuses. It may pass, since a new instance's agent starts before its connector.
pub fn no_connector(route: &Route) -> Failure {
    Kind::TargetAbsent.because(format!("no connector is listening on {route}")).caused_by(Cause::NoConnector)
}

/// The failure for a port that is silent. It may pass too, since systemd holds the port for a connector that is down.
fn no_answer(route: &Route) -> Failure {
    Kind::TargetAbsent
        .because(format!("no connector answered on {route} in {} s", GREETING_TIME.as_secs()))
        .caused_by(Cause::NoConnector)
}

fn not_a_connector(route: &Route, why: &str) -> Failure {
    Kind::Destination.because(format!("{route} is not a connector: {why}")).caused_by(Cause::NoConnector)
}

fn other_version(route: &Route, version: u16) -> Failure {
    let older = if version < VERSION { "on the target" } else { "on this machine" };
    Kind::Destination
        .because(format!(
            "the connector on {} speaks version {version} of its protocol, and this program speaks version {VERSION}",
            route.target
        ))
        .hint(format!("upgrade ssm-tunnel {older}"))
}

impl Link {
    pub fn new(hub: &Arc<Hub>, session: Arc<Session>, admitted: Admitted) -> Self {
        let link = Self { handle: hub.add_link(), stream: admitted.stream, session };
        link.report_session();
        link.handle.receive(&admitted.received);
        link
    }

    pub fn id(&self) -> LinkId {
        self.handle.id
    }

    /// Carries bytes both ways, and returns why it no longer can.
    pub async fn carry(&self) -> End {
        let stream_end = tokio::select! {
            biased;
            end = self.receive() => end,
            never = self.transmit() => never,
            never = self.watch_session() => never,
        };
        match stream_end {
            StreamEnd::Lost(end) => end,
            StreamEnd::Unanswered(reason) => End::Closed { reason, intact: true },
            _ => End::Failed("the connector closed it, as it does when it stops".into()),
        }
    }

    async fn receive(&self) -> StreamEnd {
        loop {
            match self.stream.read().await {
                Ok(chunk) => self.handle.receive(&chunk.bytes),
                Err(end) => return end,
            }
            self.report_session();
        }
    }

    async fn transmit<T>(&self) -> T {
        loop {
            self.stream.write(&self.handle.next_transmit().await).await;
        }
    }

    async fn watch_session<T>(&self) -> T {
        loop {
            self.session.changed().await;
            self.report_session();
        }
    }

    fn report_session(&self) {
        self.handle.set_session(self.session.round_trip(), self.stream.status().is_link_down);
    }
}
