//! The agent on the target, with the habits of AWS's.

mod channel;
mod handshake;
mod mux;
mod raw;
mod smux;
mod version;

use std::io;
use std::sync::Arc;

use fastrand::Rng;
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use self::channel::{Channel, Input};
use self::version::Features;
use crate::api::Destination;
use crate::gateway::Session;
use crate::hosts::{self, OWN_HOST, Route};
use crate::message::Message;
use crate::world::World;
use crate::{Ending, Target};

/// What a session was started to do.
pub struct Job {
    target: Target,
    destination: Destination,
    /// Resolved once, so only a new session finds a host that has moved.
    route: Route,
}

impl Job {
    pub fn new(world: &World, target: Target, destination: Destination) -> Self {
        let route =
            world.hosts.lock().resolve(destination.host.as_deref().unwrap_or(OWN_HOST), destination.port);
        Self { target, destination, route }
    }
}

pub async fn run(
    session: Arc<Session>,
    job: Job,
    inbox: mpsc::UnboundedReceiver<Message>,
    rng: Rng,
) -> Ending {
    let channel = Arc::new(Channel::new(session, rng));
    let (in_order, input) = mpsc::channel(1);
    let work = async {
        let ending = serve(&channel, &job, input).await;
        channel.await_last_acknowledgements().await;
        ending
    };
    tokio::select! {
        biased;
        never = channel.receive(inbox, in_order) => match never {},
        never = channel.resend() => match never {},
        ending = work => ending,
    }
}

async fn serve(channel: &Arc<Channel>, job: &Job, mut input: Input) -> Ending {
    let client_version = match handshake::perform(channel, job, &mut input).await {
        Ok(version) => version,
        Err(reason) => return Ending::Failed(reason),
    };
    let features = Features::between(&job.target.agent_version, &client_version);
    match &job.destination.host {
        Some(host) if features.refuses_loopback && hosts::is_loopback(host) => {
            Ending::Failed(format!("Forwarding to IP address {host} is forbidden."))
        }
        _ if features.smux && job.destination.forwarding => {
            mux::serve(channel, job.route, features, input).await
        }
        _ => raw::serve(channel, job, features, input).await,
    }
}

async fn dial(session: &Session, route: Route) -> io::Result<TcpStream> {
    session.note(|info| info.dials += 1);
    route.dial().await
}

/// Counts as one open stream while it lives.
struct OpenStream(Arc<Session>);

impl OpenStream {
    fn new(session: &Arc<Session>) -> Self {
        session.note(|info| info.open_streams += 1);
        Self(session.clone())
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.note(|info| info.open_streams -= 1);
    }
}
