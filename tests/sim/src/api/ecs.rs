//! ECS. Services have the tasks that a test adds. Any other task exists too, with one container named `app`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{ApiError, Dialect, Document, answer_json, page, required, ssm};
use crate::agent::Job;
use crate::gateway::Session;
use crate::server::{Request, Response};
use crate::task::CONTAINER;
use crate::world::{World, random_hex};
use crate::{ACCOUNT, Action, Container, SessionInfo, Target, Task};

const MOST_DESCRIBED: usize = 100;

pub async fn answer(world: &Arc<World>, request: &Request, operation: &str) -> Response {
    let (action, handler): (_, fn(&Arc<World>, &Value) -> _) = match operation {
        "ExecuteCommand" => (Action::ExecuteCommand, execute_command),
        "DescribeTasks" => (Action::DescribeTasks, describe_tasks),
        "ListTasks" => (Action::ListTasks, list_tasks),
        _ => return ApiError::unknown_operation(operation).response(Dialect::Json),
    };
    answer_json(world, request, action, |_, input| handler(world, input)).await
}

fn execute_command(world: &Arc<World>, input: &Value) -> Result<Value, ApiError> {
    let invalid = |message| Err(ApiError::new(400, "InvalidParameterException", message));
    if input["interactive"] != true {
        return invalid("Interactive is the only mode supported currently.");
    }
    if input["container"].as_str().is_some_and(|name| name != CONTAINER) {
        return invalid("The container does not exist in the task.");
    }
    let (cluster, task) = (cluster(input), name_in(required(input, "task")?));
    let info = SessionInfo {
        id: format!("ecs-execute-command-{}", random_hex(17)),
        target: Task::new(cluster, "", task).target(CONTAINER),
        document: "AmazonECS-ExecuteInteractiveCommand".into(),
        parameters: [("command".into(), required(input, "command")?.into())].into(),
        ..SessionInfo::default()
    };
    let purpose = Document::InteractiveCommand.purpose(&info.parameters)?;
    let job = Job::new(world, Target::new(&info.target), purpose);
    let session = Session::start(world, info, job);
    let admission = ssm::admission(world, &session, &session.issue_ticket());
    Ok(json!({
        "clusterArn": arn(world, &format!("cluster/{cluster}")),
        "taskArn": arn(world, &format!("task/{cluster}/{task}")),
        "containerName": CONTAINER,
        "interactive": true,
        "session": {
            "sessionId": session.id,
            "streamUrl": admission["StreamUrl"],
            "tokenValue": admission["TokenValue"],
        },
    }))
}

fn list_tasks(world: &Arc<World>, input: &Value) -> Result<Value, ApiError> {
    let mut tasks: Vec<_> = world.tasks.lock().values().cloned().collect();
    tasks.retain(|task| task.cluster == cluster(input));
    if tasks.is_empty() {
        return Err(ApiError::new(400, "ClusterNotFoundException", "Cluster not found."));
    }
    tasks.retain(|task| input["serviceName"].as_str().is_none_or(|service| task.service == service));
    if tasks.is_empty() {
        return Err(ApiError::new(400, "ServiceNotFoundException", "Service not found."));
    }
    let size = world.settings.lock().ecs_page_size;
    let arns = tasks.iter().map(|task| task_arn(world, task)).collect();
    let (arns, next) = page(arns, &input["nextToken"], size)?;
    Ok(json!({ "taskArns": arns, "nextToken": next }))
}

fn describe_tasks(world: &Arc<World>, input: &Value) -> Result<Value, ApiError> {
    let describe = |id: &str| {
        let task = world.tasks.lock().get(id).cloned().unwrap_or_else(|| Task::new(cluster(input), "", id));
        let container = |Container { name, has_agent }: &Container| {
            let status = if *has_agent { "RUNNING" } else { "STOPPED" };
            json!({
                "name": name,
                "runtimeId": task.runtime_id(name),
                "managedAgents": [{ "name": "ExecuteCommandAgent", "lastStatus": status }],
            })
        };
        json!({
            "taskArn": task_arn(world, &task),
            "lastStatus": "RUNNING",
            "enableExecuteCommand": true,
            "containers": task.containers.iter().map(container).collect::<Vec<_>>(),
        })
    };
    let tasks = input["tasks"].as_array().filter(|tasks| (1..=MOST_DESCRIBED).contains(&tasks.len()));
    let tasks = tasks.ok_or_else(|| ApiError::invalid("There must be from 1 to 100 tasks."))?;
    let tasks: Vec<_> = tasks.iter().filter_map(Value::as_str).map(name_in).map(describe).collect();
    Ok(json!({ "tasks": tasks, "failures": [] }))
}

fn cluster(input: &Value) -> &str {
    input["cluster"].as_str().map_or("default", name_in)
}

fn name_in(name_or_arn: &str) -> &str {
    name_or_arn.rsplit('/').next().unwrap_or_default()
}

fn task_arn(world: &World, task: &Task) -> String {
    arn(world, &format!("task/{}/{}", task.cluster, task.id))
}

fn arn(world: &World, resource: &str) -> String {
    format!("arn:aws:ecs:{}:{ACCOUNT}:{resource}", world.options.region)
}
