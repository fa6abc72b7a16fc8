//! The containers that an ECS service may mean.

use std::collections::BTreeSet;

use super::finder::Candidate;
use crate::aws::Aws;
use crate::aws::ecs::{Container, own_container};
use crate::base::failure::{Failure, Kind};

impl Aws {
    /// One container from each task: the named one, or else the first by name in which ECS Exec is running.
    pub async fn find_containers(
        &self,
        cluster: &str,
        service: &str,
        name: Option<&str>,
    ) -> Result<Vec<Container>, Failure> {
        let mut containers = self.service_containers(cluster, service).await?;
        containers.retain(|container| name.is_none_or(|name| container.name == name));
        containers.sort_by_cached_key(|it| (it.id.task.clone(), !it.is_online(), it.name.clone()));
        containers.dedup_by(|later, first| later.id.task == first.id.task);
        Ok(containers)
    }

    /// The service's own container in each task. It fails if there is doubt which that is.
    pub(super) async fn find_own_containers(
        &self,
        cluster: &str,
        service: &str,
    ) -> Result<Vec<Candidate>, Failure> {
        let containers = self.service_containers(cluster, service).await?;
        if containers.is_empty() {
            return Ok(Vec::new());
        }
        let Some(own) = own_container(service, &containers) else {
            let paths: BTreeSet<_> = containers.iter().map(|it| format!("\n  {}", it.path())).collect();
            return Err(Kind::TargetAmbiguous
                .because(format!("it has several containers:{}", String::from_iter(paths)))
                .hint("give one of those as the target"));
        };
        Ok(containers.iter().filter(|it| it.name == own).cloned().map(Candidate::from).collect())
    }
}

impl From<Container> for Candidate {
    fn from(container: Container) -> Self {
        let is_online = container.is_online();
        let Container { id, name, exec, .. } = container;
        let detail = if is_online { name } else { format!("{name}, where {exec}") };
        Self { id: id.to_string(), is_online, detail }
    }
}
