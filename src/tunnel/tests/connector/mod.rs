//! Tunnels through a connector, which runs in the same process.

mod admission;
mod endings;
mod outages;
mod sharing;

use super::rig::ends::Ends;
use super::rig::{LocalPort, Rig, RunningConnector};

/// A forward through a connector, with one connection that has carried data both ways.
struct Opened {
    connector: RunningConnector,
    port: LocalPort,
    ends: Ends,
}

async fn open(rig: &mut Rig, sessions: usize) -> Opened {
    let connector = rig.use_connector(sessions);
    let port = rig.forward().await;
    let ends = rig.connect(&port).await;
    ends.converse().await;
    Opened { connector, port, ends }
}

/// The same for `stdio`.
async fn open_stdio(rig: &mut Rig) -> Ends {
    rig.use_connector(1);
    let (client, outcome) = rig.stdio();
    let ends = Ends { client, server: rig.accept().await, outcome: Some(outcome) };
    ends.converse().await;
    ends
}
