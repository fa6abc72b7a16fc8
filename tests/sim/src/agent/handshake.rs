//! The agent's side of the handshake.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{self, Instant};

use super::channel::{Channel, Input};
use super::{Job, Work, encryption};
use crate::api::Program;
use crate::message::{Message, payload};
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
    #[serde(default)]
    action_result: Value,
    error: Option<String>,
}

/// Returns the client's version, which is empty if there is no handshake, or the reason for ending the session.
pub async fn perform(channel: &Channel, job: &Job, input: &mut Input) -> Result<String, String> {
    if !job.has_handshake() {
        channel.end_handshake();
        return Ok(String::new());
    }
    let session = &channel.session;
    let settings = session.world.settings.lock().clone();
    let extra = settings.extra_handshake_action.as_deref();
    if !settings.handshake_delay.is_zero() {
        time::sleep(settings.handshake_delay).await;
    }
    let started = Instant::now();
    channel.send(payload::HANDSHAKE_REQUEST, request(job, extra));

    let message = answer(channel, input).await?;
    let response = Response::read(&message.payload, extra).inspect_err(|why| {
        session.report(Rule::Handshake.broken(why));
    })?;
    if let Some(failed) = response.processed_client_actions.iter().find(|done| done.action_status == FAILED) {
        let error = failed.error.as_deref().unwrap_or_default();
        return Err(format!("{} failed on the client: {error}", failed.action_type));
    }

    let mut customer_message = settings.customer_message;
    if let Some(encryption) = &job.encryption {
        let report = |why: &String| session.report(Rule::Encryption.broken(why));
        let result = response.to(encryption::ACTION).map_or(&Value::Null, |done| &done.action_result);
        let cipher = channel.encrypt_with(encryption.cipher(session, result).inspect_err(report)?);
        channel.send(payload::CHALLENGE, encryption.challenge(cipher));
        encryption.check_answer(cipher, &answer(channel, input).await?.payload).inspect_err(report)?;
        customer_message += "This session is encrypted using AWS KMS.";
    }

    begin(channel, response.client_version.clone());
    let complete = json!({
        "HandshakeTimeToComplete": started.elapsed().as_nanos() as u64,
        "CustomerMessage": customer_message,
    });
    channel.send(payload::HANDSHAKE_COMPLETE, complete.to_string());
    Ok(response.client_version)
}

async fn answer(channel: &Channel, input: &mut Input) -> Result<Message, &'static str> {
    let patience = channel.session.world.settings.lock().handshake_timeout;
    time::timeout(patience, input.recv()).await.ok().flatten().ok_or(
        "Handshake timed out. Please ensure that you have the latest version of the session manager plugin.",
    )
}

fn begin(channel: &Channel, client_version: String) {
    channel.end_handshake();
    channel.session.note(|info| {
        info.client_version = Some(client_version);
        if !info.is_ended() {
            info.state = SessionState::Running;
        }
    });
}

fn request(job: &Job, extra: Option<&str>) -> String {
    let (session_type, properties) = match &job.work {
        Work::Port(port) => ("Port", Some(&port.destination.properties)),
        Work::Program(Program::Shell) => ("Standard_Stream", None),
        Work::Program(Program::OnPty(_)) => ("InteractiveCommands", None),
        Work::Program(Program::Piped { .. }) => ("NonInteractiveCommands", None),
    };
    let parameters = json!({ "SessionType": session_type, "Properties": properties });
    let mut actions = vec![json!({ "ActionType": SESSION_TYPE, "ActionParameters": parameters })];
    actions.extend(job.encryption.as_ref().map(|encryption| encryption.action()));
    actions.extend(extra.map(|name| json!({ "ActionType": name, "ActionParameters": {} })));
    json!({ "AgentVersion": job.target.agent_version, "RequestedClientActions": actions }).to_string()
}

impl Response {
    fn to(&self, action: &str) -> Option<&Processed> {
        self.processed_client_actions.iter().find(|done| done.action_type == action)
    }

    fn read(payload: &[u8], extra: Option<&str>) -> Result<Self, String> {
        let response: Self =
            serde_json::from_slice(payload).map_err(|error| format!("malformed response: {error}"))?;
        let status = |name: &str| response.to(name).map(|done| done.action_status);
        if !matches!(status(SESSION_TYPE), Some(DONE | FAILED)) {
            return Err("the session type was answered as neither done nor failed".into());
        }
        if extra.is_some_and(|name| status(name) != Some(UNSUPPORTED)) {
            return Err("an unknown action was not answered as unsupported".into());
        }
        Ok(response)
    }
}
