//! Every node that a target means, for a command that is to run on them all.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::timeout;
use tracing::debug;

use super::{Candidate, ContainerChoice, Directory, Selector, Target};
use crate::aws::ecs::ContainerId;
use crate::aws::{Aws, optional_calls};
use crate::base::backoff::retry;
use crate::base::failure::Failure;
use crate::base::report::one_line;

/// How long a command is held up for the sake of its nodes' names.
const NAMES_TIME: Duration = Duration::from_secs(3);

/// One of a target's nodes.
#[derive(Debug, Clone)]
pub struct FleetNode {
    pub id: String,
    /// Its `Name` tag, if the caller may ask for that.
    pub name: Option<String>,
    /// What tells it from the others: its name if that is its alone, and otherwise its id or its task's.
    pub label: String,
    pub is_online: bool,
}

impl Aws {
    /// Finds a target's nodes, online or not, in the order of their labels. It allows `wait` for there to be any.
    pub async fn fleet(&self, target: &Target, wait: Duration) -> Result<Vec<FleetNode>, Failure> {
        let candidates = retry(wait, || self.some_candidates(target)).await?;
        let names = self.names_of(&candidates).await;
        let mut counts = HashMap::<_, usize>::new();
        for name in names.values() {
            *counts.entry(one_line(name)).or_default() += 1;
        }
        let mut nodes = Vec::new();
        for Candidate { id, is_online, .. } in candidates {
            let name = names.get(&id).cloned();
            let own_name = name.as_deref().map(one_line).filter(|name| counts[name] == 1);
            let task = ContainerId::parse(&id).map(|id| id.task);
            let label = own_name.or(task).unwrap_or(id.clone());
            nodes.push(FleetNode { id, name, label, is_online });
        }
        nodes.sort_by(|one, other| (&one.label, &one.id).cmp(&(&other.label, &other.id)));
        // A node may be on two pages of a list that changes meanwhile, and must not run the command twice.
        nodes.dedup_by(|later, first| later.id == first.id);
        Ok(nodes)
    }

    async fn some_candidates(&self, target: &Target) -> Result<Vec<Candidate>, Failure> {
        if let Selector::Id(id) = &target.selector {
            return Ok(vec![Candidate::unlisted(id)]);
        }
        let candidates = self.candidates(target, ContainerChoice::Own).await?;
        if candidates.is_empty() {
            return Err(target.not_found(self, self.near_miss(target).await.as_deref()));
        }
        Ok(candidates)
    }

    async fn names_of(&self, candidates: &[Candidate]) -> HashMap<String, String> {
        let ids = candidates.iter().map(|candidate| candidate.id.as_str());
        let Ok(names) = timeout(NAMES_TIME, optional_calls(self.instance_names(ids))).await else {
            return HashMap::new();
        };
        names.inspect_err(|failure| debug!("names are left out: {failure}")).unwrap_or_default()
    }
}
