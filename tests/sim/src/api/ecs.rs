//! ECS, where every task exists and has one container, named `app`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{ApiError, Dialect, Document, answer_json, required, ssm};
use crate::agent::Job;
use crate::gateway::Session;
use crate::server::{Request, Response};
use crate::world::{World, random_hex};
use crate::{ACCOUNT, Action, SessionInfo, Target};

const CONTAINER: &str = "app";

pub async fn answer(world: &Arc<World>, request: &Request, operation: &str) -> Response {
    let (action, handler): (_, fn(&Arc<World>, &Value) -> _) = match operation {
        "ExecuteCommand" => (Action::ExecuteCommand, execute_command),
        "DescribeTasks" => (Action::DescribeTasks, describe_tasks),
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
        target: format!("ecs:{cluster}_{task}_{}", runtime_id(task)),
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

fn describe_tasks(world: &Arc<World>, input: &Value) -> Result<Value, ApiError> {
    let describe = |task| {
        json!({
            "taskArn": arn(world, &format!("task/{}/{task}", cluster(input))),
            "lastStatus": "RUNNING",
            "enableExecuteCommand": true,
            "containers": [{ "name": CONTAINER, "runtimeId": runtime_id(task) }],
        })
    };
    let tasks = input["tasks"].as_array().ok_or_else(|| ApiError::invalid("Tasks cannot be empty."))?;
    let tasks: Vec<_> = tasks.iter().filter_map(Value::as_str).map(name_in).map(describe).collect();
    Ok(json!({ "tasks": tasks, "failures": [] }))
}

fn cluster(input: &Value) -> &str {
    input["cluster"].as_str().map_or("default", name_in)
}

fn name_in(name_or_arn: &str) -> &str {
    name_or_arn.rsplit('/').next().unwrap_or_default()
}

fn runtime_id(task: &str) -> String {
    format!("{task}-0123456789")
}

fn arn(world: &World, resource: &str) -> String {
    format!("arn:aws:ecs:{}:{ACCOUNT}:{resource}", world.options.region)
}
