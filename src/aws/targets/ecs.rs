//! The containers of an ECS service.

use serde_json::{Value, json};

use super::finder::Candidate;
use crate::aws::Aws;
use crate::aws::api::Call;
use crate::failure::{Failure, Kind};

impl Aws {
    /// One for each running task: the named container, or else the first that has ECS Exec's agent running.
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
            let page = self.ecs("ListTasks", &request).await?;
            if items(&page["taskArns"]).next().is_some() {
                let described = self
                    .ecs("DescribeTasks", &json!({ "cluster": cluster, "tasks": page["taskArns"] }))
                    .await?;
                found.extend(
                    items(&described["tasks"]).filter_map(|task| candidate(cluster, task, container)),
                );
            }
            match page["nextToken"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => request["nextToken"] = token.into(),
                None => return Ok(found),
            }
        }
    }

    async fn ecs(&self, operation: &str, request: &Value) -> Result<Value, Failure> {
        let (action, target) =
            (&format!("ecs:{operation}"), &format!("AmazonEC2ContainerServiceV20141113.{operation}"));
        let headers = &[("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        let answer = self
            .call(Call { action, endpoint: None, path: "/", headers, body: Some(request.to_string()) })
            .await?;
        serde_json::from_slice(&answer)
            .map_err(|_| Kind::Other.because(format!("the answer to {operation} is not JSON")))
    }
}

fn candidate(cluster: &str, task: &Value, name: Option<&str>) -> Option<Candidate> {
    let has_agent = |container: &Value| {
        items(&container["managedAgents"])
            .any(|it| it["name"] == "ExecuteCommandAgent" && it["lastStatus"] == "RUNNING")
    };
    let containers =
        items(&task["containers"]).filter(|container| name.is_none_or(|name| container["name"] == name));
    let container = containers.min_by_key(|container| (!has_agent(container), container["name"].as_str()))?;
    let task_id = task["taskArn"].as_str()?.rsplit('/').next()?;
    let note = if has_agent(container) { "" } else { ", where ECS Exec is not running" };
    Some(Candidate {
        id: format!("ecs:{cluster}_{task_id}_{}", container["runtimeId"].as_str().unwrap_or_default()),
        is_online: has_agent(container) && task["lastStatus"] == "RUNNING",
        detail: format!("{}{note}", container["name"].as_str()?),
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
