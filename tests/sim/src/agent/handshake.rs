//! The agent's side of the handshake.

use serde::Deserialize;
use serde_json::json;
use tokio::time::{self, Instant};

use super::Job;
use super::channel::{Channel, Input};
use crate::message::payload;
use crate::{Rule, SessionState};

const SESSION_TYPE: &str = "SessionType";
const DONE: u8 = 1;
const FAILED: u8 = 2;
const UNSUPPORTED: u8 = 3;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Response {
    client_version: String,
    processed_client_actions: Vec<Processed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Processed {
    action_type: String,
    action_status: u8,
    error: Option<String>,
}

/// Returns the client's version, or the reason for ending the session.
pub async fn perform(channel: &Channel, job: &Job, input: &mut Input) -> Result<String, String> {
    let session = &channel.session;
    let settings = session.world.settings.lock().clone();
    let extra = settings.extra_handshake_action.as_deref();
    let started = Instant::now();
    channel.send(payload::HANDSHAKE_REQUEST, request(job, extra));

    let Ok(Some(message)) = time::timeout(settings.handshake_timeout, input.recv()).await else {
        return Err("Handshake timed out. Please ensure that you have the latest version of the session \
                    manager plugin."
            .into());
    };
    let response = Response::read(&message.payload, extra).inspect_err(|why| {
        session.report(Rule::Handshake.broken(why));
    })?;
    if let Some(failed) = response.processed_client_actions.iter().find(|done| done.action_status == FAILED) {
        let error = failed.error.as_deref().unwrap_or_default();
        return Err(format!("{} failed on the client: {error}", failed.action_type));
    }

    channel.end_handshake();
    session.note(|info| {
        info.client_version = Some(response.client_version.clone());
        if !info.is_ended() {
            info.state = SessionState::Running;
        }
    });
    let complete = json!({
        "HandshakeTimeToComplete": started.elapsed().as_nanos() as u64,
        "CustomerMessage": settings.customer_message,
    });
    channel.send(payload::HANDSHAKE_COMPLETE, complete.to_string());
    Ok(response.client_version)
}

fn request(job: &Job, extra: Option<&str>) -> String {
    let port = json!({ "SessionType": "Port", "Properties": job.destination.properties });
    let mut actions = vec![json!({ "ActionType": SESSION_TYPE, "ActionParameters": port })];
    actions.extend(extra.map(|name| json!({ "ActionType": name, "ActionParameters": {} })));
    json!({ "AgentVersion": job.target.agent_version, "RequestedClientActions": actions }).to_string()
}

impl Response {
    fn read(payload: &[u8], extra: Option<&str>) -> Result<Self, String> {
        let response: Self =
            serde_json::from_slice(payload).map_err(|error| format!("malformed response: {error}"))?;
        let status = |name: &str| {
            let processed = response.processed_client_actions.iter().find(|done| done.action_type == name);
            processed.map(|done| done.action_status)
        };
        if !matches!(status(SESSION_TYPE), Some(DONE | FAILED)) {
            return Err("the session type was answered as neither done nor failed".into());
        }
        if extra.is_some_and(|name| status(name) != Some(UNSUPPORTED)) {
            return Err("an unknown action was not answered as unsupported".into());
        }
        Ok(response)
    }
}
