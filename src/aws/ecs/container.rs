//! The containers of ECS tasks, and whether ECS Exec can reach them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Deserialize;

use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os::quote_for_shell;

const RUNNING: &str = "RUNNING";

/// A container's id in Session Manager: `ecs:CLUSTER_TASK_RUNTIME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContainerId {
    pub cluster: String,
    pub task: String,
    runtime: String,
}

/// A container, with what is known of its task.
#[derive(Debug, Clone)]
pub struct Container {
    pub id: ContainerId,
    pub name: String,
    /// Its task's group: `service:NAME`, or by default `family:NAME` for a task that was run by itself.
    group: String,
    pub address: Option<String>,
    /// Its operating system, which only Fargate tells.
    pub platform: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub exec: ExecStatus,
}

/// The state of ECS Exec in a container, as far as ECS knows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ExecStatus {
    Running,
    Disabled,
    /// The task is not running, and has this status.
    TaskIs(String),
    /// The agent is not running, and has this status, with any reason that ECS gives.
    AgentIs(String),
}

/// A task, as `DescribeTasks` gives it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Task {
    pub task_arn: String,
    group: String,
    last_status: String,
    enable_execute_command: bool,
    platform_family: Option<String>,
    containers: Vec<TaskContainer>,
    tags: Vec<EcsTag>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TaskContainer {
    name: String,
    runtime_id: String,
    managed_agents: Vec<ManagedAgent>,
    network_interfaces: Vec<NetworkInterface>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedAgent {
    name: String,
    last_status: String,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NetworkInterface {
    private_ipv4_address: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EcsTag {
    key: String,
    value: String,
}

impl ContainerId {
    /// Parses a node's id, if it is a container's. Of its three parts, only the cluster may hold an underscore.
    pub fn parse(node: &str) -> Option<Self> {
        let mut parts = node.strip_prefix("ecs:")?.rsplitn(3, '_').map(str::to_owned);
        Some(Self { runtime: parts.next()?, task: parts.next()?, cluster: parts.next()? })
    }
}

impl Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ecs:{}_{}_{}", self.cluster, self.task, self.runtime)
    }
}

impl Container {
    pub fn is_online(&self) -> bool {
        self.exec == ExecStatus::Running
    }

    /// Its name in a list. For a service's container, that is a target too.
    pub fn path(&self) -> String {
        match self.service() {
            Some(service) => format!("ecs:{}/{service}/{}", self.id.cluster, self.name),
            None => format!("{}/{}", self.group.trim_start_matches("family:"), self.name),
        }
    }

    /// The command that starts the shell that Session Manager would.
    pub fn shell(&self) -> &'static str {
        let is_windows = self.platform.as_ref().is_some_and(|it| it.to_uppercase().starts_with("WINDOWS"));
        if is_windows { "powershell.exe" } else { "sh" }
    }

    /// Fails with the reason, unless ECS Exec is running in it.
    pub fn require_online(&self) -> Result<(), Failure> {
        let failure = Kind::TargetAbsent.because(format!("can't use {self}: {}", self.exec));
        let hint = match (&self.exec, self.service()) {
            (ExecStatus::Running, _) => return Ok(()),
            (ExecStatus::Disabled, Some(service)) => format!(
                "only new tasks can have it: in that account and region, run `aws ecs update-service --cluster {} \
                 --service {} --enable-execute-command --force-new-deployment`",
                quote_for_shell(&self.id.cluster),
                quote_for_shell(service)
            ),
            (ExecStatus::Disabled, None) => "run the task again, with --enable-execute-command".into(),
            (ExecStatus::TaskIs(_), _) => return Err(failure.caused_by(Cause::TaskNotRunning)),
            (ExecStatus::AgentIs(_), _) => {
                "the container must be running, and its root file system must be writable".into()
            }
        };
        Err(failure.hint(hint))
    }

    pub(super) fn service(&self) -> Option<&str> {
        self.group.strip_prefix("service:")
    }
}

impl Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the container {} of the task {}", self.name, self.id.task)
    }
}

impl Display for ExecStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running => write!(f, "ECS Exec is running"),
            Self::Disabled => write!(f, "ECS Exec is not enabled for the task"),
            Self::TaskIs(status) => write!(f, "the task is {status}"),
            Self::AgentIs(status) => write!(f, "ECS Exec is not running: its agent is {status}"),
        }
    }
}

impl Task {
    pub(super) fn containers(&self, cluster: &str) -> Vec<Container> {
        let task = name_in(&self.task_arn);
        let describe = |container: &TaskContainer| Container {
            id: ContainerId {
                cluster: cluster.into(),
                task: task.into(),
                runtime: container.runtime_id.clone(),
            },
            name: container.name.clone(),
            group: self.group.clone(),
            address: container.network_interfaces.iter().find_map(|it| it.private_ipv4_address.clone()),
            platform: self.platform_family.clone(),
            tags: self.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect(),
            exec: self.exec_status(container),
        };
        self.containers.iter().map(describe).collect()
    }

    fn exec_status(&self, container: &TaskContainer) -> ExecStatus {
        match container.managed_agents.iter().find(|agent| agent.name == "ExecuteCommandAgent") {
            _ if !self.enable_execute_command => ExecStatus::Disabled,
            _ if self.last_status != RUNNING => ExecStatus::TaskIs(self.last_status.clone()),
            Some(agent) if agent.last_status == RUNNING => ExecStatus::Running,
            Some(ManagedAgent { last_status, reason: Some(reason), .. }) => {
                ExecStatus::AgentIs(format!("{last_status} ({reason})"))
            }
            Some(agent) => ExecStatus::AgentIs(agent.last_status.clone()),
            None => ExecStatus::AgentIs("missing".into()),
        }
    }
}

/// The last part of an ARN.
pub(super) fn name_in(arn: &str) -> &str {
    arn.rsplit_once('/').map_or(arn, |(_, name)| name)
}
