//! This machine's end of a remote command: where its output goes, and who may stop it.

use std::io;

use crate::base::os::{self, Output, StopRequest, StopRequests};

/// How much output may wait for a slow reader while input goes on. ssh's window is half as large.
const MAX_UNWRITTEN: usize = 4 << 20;

/// A place for a command's stdout and stderr.
pub trait CommandOutput {
    async fn write(&mut self, stream: Output, bytes: &[u8]) -> io::Result<()>;

    /// How many bytes may wait to be written.
    fn room(&self) -> usize;
}

/// A source of requests to stop a command.
pub trait Stops {
    async fn next(&mut self) -> StopRequest;
}

/// This process's own stdout and stderr.
pub struct OwnStreams;

impl CommandOutput for OwnStreams {
    async fn write(&mut self, stream: Output, bytes: &[u8]) -> io::Result<()> {
        match stream {
            Output::Stdout => os::stdout().write_now(bytes).await,
            Output::Stderr => os::stderr().write_now(bytes).await,
        }
    }

    fn room(&self) -> usize {
        MAX_UNWRITTEN
    }
}

impl Stops for StopRequests {
    async fn next(&mut self) -> StopRequest {
        Self::next(self).await
    }
}
