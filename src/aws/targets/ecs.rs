//! The containers that an ECS service or task may mean.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::finder::Candidate;
use crate::aws::Aws;
use crate::aws::ecs::{Container, own_container};
use crate::base::failure::{Failure, Kind};

/// Some of a cluster's tasks, and perhaps one container in each.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContainerQuery {
    cluster: String,
    tasks: Tasks,
    pub container: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Tasks {
    OfService(String),
    One { arn: String, region: String },
}

impl ContainerQuery {
    /// Parses `ecs:CLUSTER/SERVICE` or a task's ARN, either of which may end in `/CONTAINER`. Other text gives `None`.
    pub(super) fn parse(text: &str) -> Result<Option<Self>, String> {
        if let Some(path) = text.strip_prefix("ecs:")
            && path.contains('/')
        {
            let (cluster, service, container) = split_path(path)
                .ok_or("a service is written ecs:CLUSTER/SERVICE or ecs:CLUSTER/SERVICE/CONTAINER")?;
            return Ok(Some(Self { cluster, tasks: Tasks::OfService(service), container }));
        }
        let ["arn", partition, "ecs", region, account, resource] =
            text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return Ok(None);
        };
        let (cluster, task, container) = resource.strip_prefix("task/").and_then(split_path).ok_or(
            "an ARN in ECS must be a task's, which ends in task/CLUSTER/ID; a service is written ecs:CLUSTER/SERVICE",
        )?;
        let arn = format!("arn:{partition}:ecs:{region}:{account}:task/{cluster}/{task}");
        Ok(Some(Self { cluster, tasks: Tasks::One { arn, region: region.into() }, container }))
    }

    pub fn with_container(&self, name: String) -> Self {
        Self { container: Some(name), ..self.clone() }
    }
}

impl Display for ContainerQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tasks {
            Tasks::OfService(service) => write!(f, "ecs:{}/{service}", self.cluster)?,
            Tasks::One { arn, .. } => f.write_str(arn)?,
        }
        self.container.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

/// Splits a path of two or three parts, none of which is empty.
fn split_path(path: &str) -> Option<(String, String, Option<String>)> {
    let parts: Vec<_> = path.split('/').collect();
    match parts[..] {
        _ if parts.contains(&"") => None,
        [cluster, tasks] => Some((cluster.into(), tasks.into(), None)),
        [cluster, tasks, container] => Some((cluster.into(), tasks.into(), Some(container.into()))),
        _ => None,
    }
}

impl Aws {
    /// Every container that a query matches.
    pub async fn matching_containers(&self, query: &ContainerQuery) -> Result<Vec<Container>, Failure> {
        let mut containers = match &query.tasks {
            Tasks::OfService(service) => self.service_containers(&query.cluster, service).await?,
            Tasks::One { region, .. } if region != self.region()? => {
                let failure = Kind::Usage.because(format!("the task is in {region}"));
                return Err(failure.hint("choose that region"));
            }
            Tasks::One { arn, .. } => self.task_containers(&query.cluster, arn).await?,
        };
        containers.retain(|container| query.container.as_ref().is_none_or(|name| container.name == *name));
        Ok(containers)
    }

    /// One container from each task: the named one, or else the first by name in which ECS Exec is running.
    pub async fn find_containers(&self, query: &ContainerQuery) -> Result<Vec<Container>, Failure> {
        let mut containers = self.matching_containers(query).await?;
        containers.sort_by_cached_key(|it| (it.id.task.clone(), !it.is_online(), it.name.clone()));
        containers.dedup_by(|later, first| later.id.task == first.id.task);
        Ok(containers)
    }

    /// The named container in each task, or else the task's own. It fails if there is doubt which that is.
    pub(super) async fn find_own_containers(
        &self,
        query: &ContainerQuery,
    ) -> Result<Vec<Candidate>, Failure> {
        let containers = self.matching_containers(query).await?;
        if containers.is_empty() {
            return Ok(Vec::new());
        }
        let Some(own) = own_container(&containers) else {
            let targets: BTreeSet<_> = containers
                .iter()
                .map(|it| format!("\n  {}", query.with_container(it.name.clone())))
                .collect();
            return Err(Kind::TargetAmbiguous
                .because(format!("it has several containers:{}", String::from_iter(targets)))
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
