//! Decides whether a running tunnel serves a job.

use super::{IfUnusable, Job};
use crate::failure::{Failure, Kind};
use crate::registry::{ForwardRecord, Holder, Record, Registry, SharingKey};

impl Job {
    /// Waits until the holder's tunnel is usable. `None` means that it has gone, and that the caller should look again.
    pub(super) async fn join(
        &self,
        registry: &Registry,
        holder: &Holder,
        key: &SharingKey,
    ) -> Result<Option<Record>, Failure> {
        match self.if_unusable {
            IfUnusable::Replace => self.join_or_replace(registry, holder, key).await,
            IfUnusable::Report if !holder.has(key) => Err(holder.conflict()),
            // Its name may have passed to another tunnel since we looked.
            IfUnusable::Report => match registry.join(&holder.name).await {
                Some(joined) if registry.holder(&holder.name).has(key) => {
                    self.spec.check_start(joined.readiness).map(|()| Some(joined.record))
                }
                _ => Ok(None),
            },
        }
    }

    async fn join_or_replace(
        &self,
        registry: &Registry,
        Holder { name, .. }: &Holder,
        key: &SharingKey,
    ) -> Result<Option<Record>, Failure> {
        let Some(status) = registry.ensure_session(name).await else { return Ok(None) };
        if registry.holder(name).has(key) {
            return Ok(Some(status.record));
        }
        let in_the_way =
            |why: &str| Err(Kind::Bind.because(format!("the tunnel {name} is running, but {why}")));
        let routes = self.spec.forwards.iter().map(|it| (&it.local, self.spec.route(it.destination.clone())));
        for (local, route) in routes {
            if !status.record.forwards.contains(&ForwardRecord::new(local, &route)) {
                return in_the_way(&format!("doesn't lead from {local} to {route}"));
            }
        }
        // One with no log is in the foreground, or its command has yet to return.
        if status.open_connections != Some(0) || status.record.log.is_none() {
            return in_the_way("is in use under another identity");
        }
        registry.stop(name).await.map(|()| None)
    }
}
