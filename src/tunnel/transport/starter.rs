//! The one way from a target to an open session on it: for pools, for commands and for ssh.

use std::sync::OnceLock;
use std::time::Duration;

use super::api::Advice;
use super::session::{Launch, Launcher, Session};
use crate::aws::net::is_loopback;
use crate::aws::targets::{ContainerChoice, Finder, Target};
use crate::base::backoff::{retry, retry_throttled};
use crate::base::failure::Failure;
use crate::protocol::FORBIDDEN_HOST;
use crate::tunnel::Route;

/// A starter of sessions on one target. It finds the node, tries another if that one has gone, and retries.
pub struct Starter {
    launcher: Launcher,
    finder: Finder,
    /// The node that all further sessions must be on, once there is one.
    pinned_node: OnceLock<String>,
}

/// Which failures a start is repeated after.
#[derive(Debug, Clone, Copy)]
pub enum Retry {
    /// Only throttling, for a caller that has a policy of its own for the rest.
    WhileThrottled,
    /// Any that may pass, allowing this long for the target to come online.
    For(Duration),
}

impl Starter {
    pub fn new(launcher: Launcher, target: Target, containers: ContainerChoice) -> Self {
        let finder = Finder::in_directory(launcher.api.clone(), target, containers);
        Self { launcher, finder, pinned_node: OnceLock::new() }
    }

    pub fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    pub fn finder(&self) -> &Finder {
        &self.finder
    }

    /// Keeps all further sessions on one node. Returns false if they were pinned already.
    pub fn pin(&self, node: &str) -> bool {
        self.pinned_node.set(node.to_owned()).is_ok()
    }

    pub fn pinned_node(&self) -> Option<&str> {
        self.pinned_node.get().map(String::as_str)
    }

    /// Starts a session. `plan` is given the node's id, once for each attempt.
    pub async fn start<Plan>(&self, policy: Retry, plan: impl Fn(String) -> Plan) -> Result<Session, Failure>
    where
        Plan: Future<Output = Result<Launch, Failure>>,
    {
        self.with_node(policy, async |node| self.launcher.launch(plan(node).await?).await).await
    }

    /// Makes one attempt at a session whose node the caller has chosen.
    pub async fn start_on_known_node(&self, launch: Launch) -> Result<Session, Failure> {
        self.launcher.api.advise(Advice::ExpectLink).await;
        self.launcher.launch(launch).await
    }

    /// Waits until there are credentials and the target is online. It starts no session.
    pub async fn find_target(&self, retry_for: Duration) -> Result<(), Failure> {
        self.launcher.api.authenticate().await?;
        retry(retry_for, || self.finder.check()).await
    }

    /// Looks again at whether the target is online.
    pub async fn check_target(&self) -> Result<(), Failure> {
        self.finder.invalidate();
        self.finder.check().await
    }

    /// Returns the node that the next session would be on. That session shares the look-up.
    pub async fn find_node(&self, policy: Retry) -> Result<String, Failure> {
        self.with_node(policy, async |node| Ok(node)).await
    }

    /// Starts a session that leads to a port, and words its destination's failures for the user.
    pub async fn start_to_port<Plan>(
        &self,
        route: &Route,
        policy: Retry,
        plan: impl Fn(String) -> Plan,
    ) -> Result<Session, Failure>
    where
        Plan: Future<Output = Result<Launch, Failure>>,
    {
        let session = self.start(policy, plan).await.map_err(|failure| route.explain_start(failure))?;
        // The agent says so itself only after its handshake, by when the tunnel would have been called ready.
        if session.agent().refuses_loopback() && route.destination.remote_host().is_some_and(is_loopback) {
            return Err(route.unreachable(&format!("forwarding to that address {FORBIDDEN_HOST}")));
        }
        Ok(session)
    }

    async fn with_node<T, Attempt>(
        &self,
        policy: Retry,
        act: impl Fn(String) -> Attempt,
    ) -> Result<T, Failure>
    where
        Attempt: Future<Output = Result<T, Failure>>,
    {
        let attempt = || async {
            self.launcher.api.advise(Advice::ExpectLink).await;
            match self.pinned_node() {
                Some(node) => act(node.to_owned()).await,
                None => self.finder.with_node(&act).await,
            }
        };
        match policy {
            Retry::WhileThrottled => retry_throttled(attempt).await,
            Retry::For(time) => retry(time, attempt).await,
        }
    }
}
