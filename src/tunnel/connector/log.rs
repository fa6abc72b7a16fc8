//! The record of a connector's connections. AWS's own log shows only a port on loopback.

use std::io;
use std::net::IpAddr;
use std::time::SystemTime;

use serde::Serialize;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

/// How many lines may wait to be written. Past that connections wait, since none may go unrecorded.
const QUEUE_LEN: usize = 1024;

/// The way to the task that writes the log.
pub struct ConnectionLog(mpsc::Sender<String>);

/// One line of the log, which is written as JSON.
#[derive(Serialize)]
pub struct Entry<'a> {
    pub event: Event,
    pub client: u64,
    /// The id that the client gave for its first session, which the connector can't check.
    pub claimed_session: &'a str,
    pub connection: u64,
    pub host: &'a str,
    pub port: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    #[serde(flatten)]
    pub totals: Option<Totals>,
}

/// What has happened to a connection.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The rules don't allow it.
    Denied,
    /// It could not be dialled.
    Failed,
    Opened,
    Closed,
    /// It was reset by either side, or its tunnel ended.
    Reset,
}

/// How long a connection lasted, and the bytes that were sent to its destination and received from it.
#[derive(Serialize)]
pub struct Totals {
    pub seconds: f64,
    pub sent: u64,
    pub received: u64,
}

#[derive(Serialize)]
struct DatedEntry<'a> {
    time: String,
    #[serde(flatten)]
    entry: Entry<'a>,
}

impl ConnectionLog {
    /// Makes a log, and the task that writes it. That ends when the log is dropped, or if a write fails.
    pub fn new(mut output: impl AsyncWrite + Unpin) -> (Self, impl Future<Output = io::Result<()>>) {
        let (sender, mut queue) = mpsc::channel::<String>(QUEUE_LEN);
        let write = async move {
            let mut lines = Vec::new();
            while queue.recv_many(&mut lines, QUEUE_LEN).await > 0 {
                output.write_all(lines.concat().as_bytes()).await?;
                output.flush().await?;
                lines.clear();
            }
            Ok(())
        };
        (Self(sender), write)
    }

    /// Waits while lines are queueing up.
    pub async fn has_room(&self) {
        let _ = self.0.reserve().await;
    }

    pub async fn record(&self, entry: Entry<'_>) {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let line = serde_json::to_string(&DatedEntry { time, entry }).expect("it has only text and numbers");
        // If the writer has failed, the connector is stopping.
        let _ = self.0.send(line + "\n").await;
    }
}
