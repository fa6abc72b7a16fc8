//! Listing the containers of ECS tasks, and running commands in them with ECS Exec.

mod container;
mod own_container;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Aws;
use super::api::{ApiRequest, from_json};
use super::call::Repeat;
use super::data_channel::Ticket;
use crate::base::failure::{Failure, Kind};
pub use container::{Container, ContainerId, ExecStatus};
use container::{Task, name_in};
pub use own_container::own_container;

/// The advice for a container that Session Manager can't reach, although ECS says that its agent is running.
pub const NOT_CONNECTED_HINT: &str = "the task's role must allow ssmmessages:CreateControlChannel, \
    CreateDataChannel, OpenControlChannel and OpenDataChannel, and the task needs a way to ssmmessages on port 443. \
    ECS Exec reaches only one container of a task with a shared PID namespace, and no task that has only IPv6";

/// The start of the id of a session that ECS has started for a caller.
const EXEC_SESSION_PREFIX: &str = "ecs-execute-command-";

const API: &str = "AmazonEC2ContainerServiceV20141113";
const MAX_DESCRIBED: usize = 100;

/// One page of a `List` call's answer.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EcsPage {
    #[serde(rename = "taskArns", alias = "clusterArns")]
    arns: Vec<String>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
struct DescribeTasks {
    #[serde(default)]
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct ExecuteCommand {
    session: ExecSession,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecSession {
    session_id: String,
    stream_url: String,
    token_value: String,
}

impl Aws {
    /// Starts a session that runs `command` on a pty, and returns its id and the ticket for its first websocket. The
    /// agent splits the command into words, with no shell.
    pub async fn execute_command(
        &self,
        container: &Container,
        command: &str,
    ) -> Result<(String, Ticket), Failure> {
        let Container { id: ContainerId { cluster, task, .. }, name, .. } = container;
        let request = json!({
            "cluster": cluster, "task": task, "container": name, "command": command, "interactive": true,
        });
        let target = format!("{API}.ExecuteCommand");
        let location = self.location()?;
        let answer = match self
            .call_api(ApiRequest::json("ecs:ExecuteCommand", &target, &request), Repeat::Never)
            .await
        {
            Ok(answer) => answer,
            Err(Failure { kind: Kind::TargetAbsent, .. }) => {
                let why = format!("{container} is not connected to Session Manager in {location}");
                return Err(Kind::TargetAbsent.because(why).hint(NOT_CONNECTED_HINT));
            }
            Err(failure) => {
                return Err(failure.context(format_args!("can't run a command in {container} in {location}")));
            }
        };
        let ExecuteCommand { session } = from_json("ExecuteCommand", &answer)?;
        self.inner.credentials.stop_offering_login();
        let ticket = Ticket {
            url: session.stream_url.into(),
            token: session.token_value.into(),
            needs_signature: true,
        };
        Ok((session.session_id, ticket))
    }

    pub async fn describe_container(&self, id: &ContainerId) -> Result<Container, Failure> {
        let location = self.location()?;
        let request = json!({ "cluster": id.cluster, "tasks": [id.task] });
        let containers = self.describe_tasks(&id.cluster, &request).await;
        let containers = containers
            .map_err(|failure| failure.context(format_args!("can't look up {id} in {location}")))?;
        containers.into_iter().find(|container| container.id == *id).ok_or_else(|| {
            Kind::TargetAbsent
                .because(format!("there is no container {id} in {location}"))
                .hint("a task that is replaced has a new id; ecs:CLUSTER/SERVICE finds the current one")
        })
    }

    /// The containers of a service's tasks, other than those that are stopping.
    pub(super) async fn service_containers(
        &self,
        cluster: &str,
        service: &str,
    ) -> Result<Vec<Container>, Failure> {
        let tasks =
            self.list_in_ecs("ListTasks", json!({ "cluster": cluster, "serviceName": service })).await?;
        self.containers_of(cluster, &tasks, &[]).await
    }

    /// The containers of the task that has exactly this ARN, its account included.
    pub(super) async fn task_containers(&self, cluster: &str, arn: &str) -> Result<Vec<Container>, Failure> {
        let request = json!({ "cluster": cluster, "tasks": [arn] });
        let DescribeTasks { tasks } = self.ecs("DescribeTasks", &request).await?;
        let task = tasks.iter().find(|task| task.task_arn == arn);
        Ok(task.map(|task| task.containers(cluster)).unwrap_or_default())
    }

    /// The containers of all of a cluster's tasks, other than those that are stopping, with their tags.
    pub(super) async fn cluster_containers(&self, cluster: &str) -> Result<Vec<Container>, Failure> {
        let tasks = self.list_in_ecs("ListTasks", json!({ "cluster": cluster })).await?;
        self.containers_of(cluster, &tasks, &["TAGS"]).await
    }

    pub(super) async fn ecs_clusters(&self) -> Result<Vec<String>, Failure> {
        let arns = self.list_in_ecs("ListClusters", json!({})).await?;
        Ok(arns.iter().map(|arn| name_in(arn).to_owned()).collect())
    }

    async fn containers_of(
        &self,
        cluster: &str,
        tasks: &[String],
        include: &[&str],
    ) -> Result<Vec<Container>, Failure> {
        let mut containers = Vec::new();
        for tasks in tasks.chunks(MAX_DESCRIBED) {
            let request = json!({ "cluster": cluster, "tasks": tasks, "include": include });
            containers.extend(self.describe_tasks(cluster, &request).await?);
        }
        Ok(containers)
    }

    async fn describe_tasks(&self, cluster: &str, request: &Value) -> Result<Vec<Container>, Failure> {
        let DescribeTasks { tasks } = self.ecs("DescribeTasks", request).await?;
        Ok(tasks.iter().flat_map(|task| task.containers(cluster)).collect())
    }

    /// The ARNs on every page of a `List` call.
    async fn list_in_ecs(&self, operation: &str, mut request: Value) -> Result<Vec<String>, Failure> {
        let mut arns = Vec::new();
        loop {
            let page: EcsPage = self.ecs(operation, &request).await?;
            arns.extend(page.arns);
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) => request["nextToken"] = token.into(),
                None => return Ok(arns),
            }
        }
    }

    /// Makes a call that changes nothing.
    async fn ecs<T: DeserializeOwned>(&self, operation: &str, request: &Value) -> Result<T, Failure> {
        let action = format!("ecs:{operation}");
        let target = format!("{API}.{operation}");
        let answer = self.call_api(ApiRequest::json(&action, &target, request), Repeat::Briefly).await?;
        from_json(operation, &answer)
    }
}

/// Whether a session is ECS Exec's. ECS owns those, so a policy for the caller's own sessions doesn't cover them.
pub fn is_exec_session(id: &str) -> bool {
    id.starts_with(EXEC_SESSION_PREFIX)
}

/// The permission that `action` needs on a session, in the words of a hint.
pub(super) fn permission_on_session(action: &str, id: &str) -> String {
    if is_exec_session(id) {
        return format!("{action} on arn:aws:ssm:*:*:session/{EXEC_SESSION_PREFIX}*");
    }
    action.to_owned()
}
