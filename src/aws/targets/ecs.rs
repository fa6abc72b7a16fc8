//! The containers of an ECS service.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::finder::Candidate;
use crate::aws::Aws;
use crate::aws::api::Call;
use crate::failure::{Failure, Kind};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListTasks {
    task_arns: Vec<String>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
struct DescribeTasks {
    #[serde(default)]
    tasks: Vec<Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    task_arn: String,
    last_status: String,
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    runtime_id: Option<String>,
    managed_agents: Vec<ManagedAgent>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedAgent {
    name: String,
    last_status: String,
}

impl Aws {
    /// A candidate for each running task: the named container, or else the first that has ECS Exec's agent running.
    pub(super) async fn find_tasks(
        &self,
        cluster: &str,
        service: &str,
        container: Option<&str>,
    ) -> Result<Vec<Candidate>, Failure> {
        let mut found = Vec::new();
        let mut request = json!({ "cluster": cluster, "serviceName": service, "desiredStatus": "RUNNING" });
        loop {
            // A page has at most 100 tasks, which is also the most that can be described at once.
            let page: ListTasks = self.ecs("ListTasks", &request).await?;
            if !page.task_arns.is_empty() {
                let request = json!({ "cluster": cluster, "tasks": page.task_arns });
                let DescribeTasks { tasks } = self.ecs("DescribeTasks", &request).await?;
                found.extend(tasks.iter().filter_map(|task| task.candidate(cluster, container)));
            }
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) => request["nextToken"] = token.into(),
                None => return Ok(found),
            }
        }
    }

    async fn ecs<T: DeserializeOwned>(&self, operation: &str, request: &Value) -> Result<T, Failure> {
        let target = format!("AmazonEC2ContainerServiceV20141113.{operation}");
        let answer = self.call(Call::json(&format!("ecs:{operation}"), &target, request)).await?;
        serde_json::from_slice(&answer)
            .map_err(|_| Kind::Other.because(format!("the answer to {operation} is not JSON")))
    }
}

impl Task {
    fn candidate(&self, cluster: &str, name: Option<&str>) -> Option<Candidate> {
        let containers = self.containers.iter().filter(|it| name.is_none_or(|name| it.name == name));
        let container = containers.min_by_key(|it| (!it.has_agent(), &it.name))?;
        let task_id = self.task_arn.rsplit('/').next()?;
        let note = if container.has_agent() { "" } else { ", where ECS Exec is not running" };
        Some(Candidate {
            id: format!("ecs:{cluster}_{task_id}_{}", container.runtime_id.as_deref().unwrap_or_default()),
            is_online: container.has_agent() && self.last_status == "RUNNING",
            detail: format!("{}{note}", container.name),
        })
    }
}

impl Container {
    fn has_agent(&self) -> bool {
        self.managed_agents.iter().any(|it| it.name == "ExecuteCommandAgent" && it.last_status == "RUNNING")
    }
}
