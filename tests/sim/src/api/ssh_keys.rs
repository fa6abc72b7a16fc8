//! The part of EC2 Instance Connect that takes SSH keys. A key goes no further than the log of calls.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{ApiError, answer_json, required};
use crate::server::{Request, Response};
use crate::world::World;
use crate::{Action, InstanceState};

pub async fn answer(world: &World, request: &Request) -> Response {
    answer_json(world, request, Action::SendSSHPublicKey, |_, input| send(world, input)).await
}

fn send(world: &World, input: &Value) -> Result<Value, ApiError> {
    let (id, user) = (required(input, "InstanceId")?, required(input, "InstanceOSUser")?);
    let key = required(input, "SSHPublicKey")?;
    if !id.starts_with("i-") || user.len() > 32 || !(80..=4096).contains(&key.len()) {
        return Err(ApiError::new(400, "InvalidArgsException", "A parameter is not valid."));
    }
    match world.targets.lock().get(id).map(|target| target.state) {
        Some(InstanceState::Running) => {
            Ok(json!({ "RequestId": Uuid::new_v4().to_string(), "Success": true }))
        }
        Some(_) => {
            Err(ApiError::new(400, "EC2InstanceStateInvalidException", "The instance is not running."))
        }
        None => Err(ApiError::new(400, "EC2InstanceNotFoundException", "The instance was not found.")),
    }
}
