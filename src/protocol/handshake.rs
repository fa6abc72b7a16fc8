//! The JSON that opens a session: our first frame, the agent's request, our answer and its confirmation.

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::message::{Payload, PayloadKind};

/// The release of AWS's plugin whose behaviour we have. The agent picks features by this number, so it
/// can't be the crate's own version.
pub const CLIENT_VERSION: &str = "1.2.764.0";

const DONE: u8 = 1;
const UNSUPPORTED: u8 = 3;

/// The text frame that must come first on every websocket.
pub fn opening_frame(token: &str, request_id: Uuid, client_id: Uuid) -> String {
    json!({
        "MessageSchemaVersion": "1.0",
        "RequestId": request_id,
        "TokenValue": token,
        "ClientId": client_id,
        "ClientVersion": CLIENT_VERSION,
    })
    .to_string()
}

/// What the handshake told us about the far end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Agent {
    pub version: String,
    pub framing: Framing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Many streams, in smux frames.
    Smux,
    /// One stream, with no framing.
    Raw,
}

impl Agent {
    pub fn is_too_old_for_smux(&self) -> bool {
        !self.is_after([3, 0, 196, 0])
    }

    /// Whether it ends a session that carries no smux frame for 30 seconds.
    pub fn needs_smux_keepalive(&self) -> bool {
        self.framing == Framing::Smux && !self.is_after([3, 1, 1511, 0])
    }

    pub fn knows_terminate_flag(&self) -> bool {
        self.is_after([2, 3, 722, 0])
    }

    /// A version that doesn't parse is taken as new, since all the old ones do.
    fn is_after(&self, release: [u32; 4]) -> bool {
        let parts: Result<Vec<u32>, _> = self.version.split('.').map(str::parse).collect();
        parts.map_or(true, |parts| parts[..] > release[..])
    }
}

/// The agent's opening message, which lists the actions it wants from us.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Request {
    agent_version: String,
    requested_client_actions: Option<Vec<Action>>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Action {
    action_type: String,
    #[serde(default)]
    action_parameters: Value,
}

impl Request {
    pub fn parse(payload: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(payload)
    }

    pub fn agent(&self) -> Agent {
        let mut agent = Agent { version: self.agent_version.clone(), framing: Framing::Raw };
        let forwards = self
            .parameters("SessionType")
            .is_some_and(|it| it["Properties"]["type"] == "LocalPortForwarding");
        if forwards && !agent.is_too_old_for_smux() {
            agent.framing = Framing::Smux;
        }
        agent
    }

    pub fn response(&self) -> Payload {
        let processed = self.actions().map(|Action { action_type, .. }| {
            let (status, error) = match action_type.as_str() {
                "SessionType" => (DONE, String::new()),
                other => (UNSUPPORTED, format!("Unsupported action {other}")),
            };
            json!({ "ActionType": action_type, "ActionStatus": status, "ActionResult": null, "Error": error })
        });
        let response = json!({
            "ClientVersion": CLIENT_VERSION,
            "ProcessedClientActions": processed.collect::<Vec<_>>(),
            "Errors": null,
        });
        Payload::json(PayloadKind::HANDSHAKE_RESPONSE, &response)
    }

    fn actions(&self) -> impl Iterator<Item = &Action> {
        self.requested_client_actions.iter().flatten()
    }

    fn parameters(&self, action_type: &str) -> Option<&Value> {
        self.actions()
            .find(|action| action.action_type == action_type)
            .map(|action| &action.action_parameters)
    }
}

/// The text for the user in the agent's handshake-complete message, if there is any.
pub fn customer_message(payload: &[u8]) -> Option<String> {
    let complete: Value = serde_json::from_slice(payload).ok()?;
    complete["CustomerMessage"].as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}
