//! The time limit on each step in reaching a server, and the words for its failure.

use std::fmt::Display;
use std::time::Duration;

use super::server::Server;
use crate::base::failure::{Failure, Kind};

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// One step in reaching a server. Its errors name the server after the step's own words, such as "connecting to".
#[derive(Clone, Copy)]
pub struct Step<'a>(pub &'a str, pub &'a Server);

impl Step<'_> {
    /// Does the work within the time limit, and converts its error.
    pub async fn run<T, E: Display>(self, work: impl Future<Output = Result<T, E>>) -> Result<T, Failure> {
        self.limit(work).await?.map_err(|error| self.failed(error))
    }

    /// Does the work within the time limit, and leaves its outcome to the caller.
    pub async fn limit<T>(self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let late = |_| self.failed(format_args!("no answer in {} s", TIME_LIMIT.as_secs()));
        tokio::time::timeout(TIME_LIMIT, work).await.map_err(late)
    }

    pub fn failed(self, error: impl Display) -> Failure {
        let Self(name, server) = self;
        Kind::Unreachable
            .because(format!("{name} {server} failed: {error}"))
            .hint("check the network, the region and any endpoint settings")
    }
}
