//! Decides whether a running tunnel serves a job.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Job, Sharing};
use crate::background::registry::{ForwardRecord, Holder, Record, Registry, SharingKey, TunnelId};
use crate::base::failure::{Failure, Kind};
use crate::base::scope::DELIVERY_TIME;

/// The pause between looks at a tunnel that is delivering its last input.
const STOPPING_CHECK: Duration = Duration::from_millis(100);

impl Job {
    /// Waits until the holder's tunnel is usable, which it is given `patience` to become. `None` means that it has gone,
    /// and that the caller should look again.
    pub(super) async fn join(
        &self,
        registry: &Registry,
        holder: &Holder,
        key: &SharingKey,
        patience: Duration,
    ) -> Result<Option<Record>, Failure> {
        let id = &holder.id;
        let unresponsive = |_| registry.unresponsive(id);
        if self.sharing == Sharing::Strict && !holder.has(key) {
            // One that has gone just now could not say what it was.
            return if registry.is_running(id) { Err(holder.conflict()) } else { Ok(None) };
        }
        let Some(status) = registry.require_status(id).await? else { return Ok(None) };
        if status.stopping {
            let delivery = wait_for_delivery(registry, id);
            timeout(DELIVERY_TIME + patience, delivery).await.map_err(unresponsive)??;
            return Ok(None);
        }
        let joining = async {
            match self.sharing {
                Sharing::Lenient => self.join_or_replace(registry, id, key).await,
                Sharing::Strict => self.join_equal(registry, id, key).await,
            }
        };
        timeout(patience, joining).await.map_err(unresponsive)?
    }

    async fn join_equal(
        &self,
        registry: &Registry,
        id: &TunnelId,
        key: &SharingKey,
    ) -> Result<Option<Record>, Failure> {
        let Some(joined) = registry.join(id).await else { return Ok(None) };
        // Its name may have passed to another tunnel since we looked.
        if !registry.holder(id).await.has(key) {
            return Ok(None);
        }
        self.spec.check_start(joined.readiness)?;
        Ok(Some(joined.record))
    }

    async fn join_or_replace(
        &self,
        registry: &Registry,
        id: &TunnelId,
        key: &SharingKey,
    ) -> Result<Option<Record>, Failure> {
        let joined = registry.join(id).await;
        let Some(status) = registry.require_status(id).await? else { return Ok(None) };
        let holder = registry.holder(id).await;
        // The name may have passed to another tunnel between those questions.
        let is_same_tunnel = status.record.pid == holder.pid
            && joined.as_ref().is_none_or(|joined| joined.record.pid == holder.pid);
        if !is_same_tunnel || status.stopping {
            return Ok(None);
        }
        let (record, is_usable) = match joined {
            // Without a session, one of this version answers only if its connections may yet be resumed.
            Some(joined) => (joined.record, joined.readiness.is_ok() || holder.is_of_this_version()),
            None if holder.is_of_this_version() => return Ok(None),
            None => (status.record, false),
        };
        self.check_routes(id, &record)?;
        if is_usable && holder.has(key) {
            if holder.has_other_options(key) {
                warn!(
                    "the tunnel {id} is running with other options, such as --reason or --document, so these have no \
                     effect yet\nhint: run `ssm-tunnel stop {id}` to apply them"
                );
            }
            return Ok(Some(record));
        }
        // One with no log is in the foreground, or its command has yet to return.
        let is_unused = status.open_connections == Some(0) && record.log.is_some();
        if !is_unused {
            let how = holder.obstacle().unwrap_or("under another identity");
            return Err(in_the_way(id, &format!("is in use {how}")));
        }
        // Another command may be replacing it too.
        if registry.is_running(id) {
            registry.displace(id).await?;
        }
        Ok(None)
    }

    /// Fails unless a running tunnel has each of the job's forwards.
    fn check_routes(&self, id: &TunnelId, running: &Record) -> Result<(), Failure> {
        for forward in &self.spec.forwards {
            let route = self.spec.route(forward.destination.clone());
            if !running.forwards.contains(&ForwardRecord::new(&forward.local, &route)) {
                return Err(in_the_way(id, &format!("doesn't lead from {} to {route}", forward.local)));
            }
        }
        Ok(())
    }
}

/// The error for a tunnel that a lenient job can neither share nor replace.
fn in_the_way(id: &TunnelId, why: &str) -> Failure {
    Kind::Bind
        .because(format!("the tunnel {id} is running, but {why}"))
        .hint(format!("run `ssm-tunnel stop {id}`, and try again"))
}

/// Waits until a tunnel that is stopping has delivered its last input, and says so if that takes a while.
async fn wait_for_delivery(registry: &Registry, id: &TunnelId) -> Result<(), Failure> {
    let mut has_said = false;
    loop {
        sleep(STOPPING_CHECK).await;
        if !registry.require_status(id).await?.is_some_and(|status| status.stopping) {
            return Ok(());
        }
        if !has_said {
            info!("Waiting: the tunnel {id} is stopping, and is delivering its last input");
            has_said = true;
        }
    }
}
