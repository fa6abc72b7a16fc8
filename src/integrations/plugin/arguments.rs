//! What the AWS CLI passes to its plugin: the response to `StartSession`, the region, the word
//! `StartSession`, and from most callers the profile, the request and the endpoint.
//!
//! No error here quotes an argument, since a misplaced one may be the token.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::aws::{Secret, SessionName, Settings};
use crate::base::failure::{Failure, Kind};
use crate::base::os::variable;
use crate::base::parse;
use crate::remote;
use crate::tunnel::SessionSpec;

const OPERATION: &str = "StartSession";
/// The prefix of the variable that may hold the response, which keeps it out of the process list.
pub const RESPONSE_VARIABLE: &str = "AWS_SSM_START_SESSION_RESPONSE";

/// The plugin's arguments and variables, parsed.
pub struct Invocation {
    pub session_id: String,
    pub stream_url: Secret,
    pub token: Secret,
    pub settings: Settings,
    pub request: StartRequest,
    /// Whether the caller expects us to find credentials of our own.
    pub may_use_credentials: bool,
    /// Whether open connections hold off the idle timeout, which with AWS's plugin they don't.
    pub keepalive: bool,
}

/// What `StartSession` answered to the caller.
#[derive(Deserialize)]
struct StartResponse {
    #[serde(rename = "sessionid")]
    session_id: String,
    #[serde(rename = "streamurl")]
    stream_url: Secret,
    #[serde(rename = "tokenvalue")]
    token_value: Secret,
}

/// What the caller sent to `StartSession`.
#[derive(Default, Deserialize)]
pub struct StartRequest {
    pub target: Option<String>,
    #[serde(rename = "documentname")]
    pub document_name: Option<String>,
    pub reason: Option<String>,
    parameters: Option<HashMap<String, Value>>,
}

impl Invocation {
    pub fn parse(arguments: &[String]) -> Result<Self, Failure> {
        let [response, region, operation, rest @ ..] = arguments else {
            return Err(malformed("there are too few"));
        };
        if operation != OPERATION {
            return Err(malformed("the third is not StartSession"));
        }
        let is_in_variable = response.starts_with(RESPONSE_VARIABLE);
        let response = if is_in_variable {
            &variable(response).ok_or_else(|| malformed("the variable that the first names is not set"))?
        } else {
            response
        };
        let StartResponse { session_id, stream_url, token_value } = from_json(response)
            .map_err(|_| malformed("the first is not JSON with SessionId, StreamUrl and TokenValue"))?;

        let optional = |index: usize| rest.get(index).filter(|text| !text.is_empty());
        let profile = optional(0);
        let request = match optional(1) {
            Some(json) => {
                from_json(json).map_err(|_| malformed("the fifth is not a StartSession request in JSON"))?
            }
            None => StartRequest::default(),
        };
        // `ecs execute-command` passes ECS's endpoint and Packer the stream URL. Neither can resume a session.
        let has_ecs_endpoint = !is_in_variable && request.is_for_ecs();
        let endpoint_url = match optional(2) {
            Some(url) if !has_ecs_endpoint && !is_websocket(url) => Some(url.clone()),
            _ => None,
        };
        let region = match region.as_str() {
            "" => region_of_gateway(stream_url.expose()),
            given => Some(parse::region(given).map_err(|_| malformed("the second is not a region"))?),
        };
        let settings = Settings {
            region,
            // Some versions of the CLI pass AWS_PROFILE on, which must not outrank keys in the environment.
            profile: profile.filter(|profile| !is_inherited(profile)).cloned(),
            endpoint_url,
            session_name: SessionName::in_session_id(&session_id),
            ..Settings::default()
        };
        Ok(Self {
            session_id,
            stream_url,
            token: token_value,
            settings,
            request,
            may_use_credentials: variable("SSM_PLUGIN_SKIP_CLIENT_CONFIGURE")
                .is_none_or(|value| value != "true"),
            keepalive: !variable("SSM_TUNNEL_NO_KEEPALIVE").is_some_and(|value| is_switched_on(&value)),
        })
    }
}

impl StartRequest {
    fn is_for_ecs(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.starts_with("ecs:"))
    }

    /// Whether stdout may turn out to be the connection, as it is for ssh. Only the handshake can rule that out
    /// for a custom document, or when the caller passed no request.
    pub fn may_use_stdout_for_data(&self) -> bool {
        match self.document_name.as_deref() {
            Some(name) => name == SessionSpec::SSH_DOCUMENT || !name.starts_with("AWS-"),
            None => self.target.is_none(),
        }
    }

    /// How long to wait before taking the session to have no handshake. A port session always has one.
    pub fn handshake_optional_for(&self) -> Option<Duration> {
        let document = self.document_name.as_deref().unwrap_or_default();
        if document == SessionSpec::SSH_DOCUMENT || self.parameter("portNumber").is_some() {
            None
        } else if document.ends_with("Command") || self.is_for_ecs() {
            Some(remote::WAIT_IF_IT_MAY_BE_SILENT)
        } else {
            Some(remote::WAIT_IF_IT_SPEAKS_FIRST)
        }
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let (_, values) = self.parameters.as_ref()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        values[0].as_str()
    }

    pub fn all_parameters(&self) -> BTreeMap<String, Vec<String>> {
        let mut all = BTreeMap::new();
        for (name, values) in self.parameters.iter().flatten() {
            all.insert(name.clone(), Vec::deserialize(values).unwrap_or_default());
        }
        all
    }
}

/// Reads an object with its keys put in lower case. Go matches keys in any case, so callers of AWS's plugin spell
/// them in many ways.
fn from_json<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let object: Map<String, Value> = serde_json::from_str(json)?;
    serde_json::from_value(object.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect())
}

/// The region in a host such as `ssmmessages.eu-west-1.amazonaws.com`, or in a VPC endpoint's.
fn region_of_gateway(stream_url: &str) -> Option<String> {
    let url = url::Url::parse(stream_url).ok()?;
    let mut labels = url.domain()?.split('.');
    labels.find(|label| matches!(*label, "ssmmessages" | "ssmmessages-fips"))?;
    let region = labels.next().filter(|label| label.ends_with(|last: char| last.is_ascii_digit()))?;
    parse::region(region).ok()
}

/// Whether the environment names this profile already.
fn is_inherited(profile: &str) -> bool {
    ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"].iter().any(|name| variable(name).as_deref() == Some(profile))
}

/// Whether a variable's value turns its switch on.
fn is_switched_on(value: &str) -> bool {
    !value.is_empty() && value != "0" && !value.eq_ignore_ascii_case("false")
}

fn is_websocket(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "ws" | "wss"))
}

fn malformed(why: &str) -> Failure {
    Kind::Usage.because(format!("bad arguments for session-manager-plugin: {why}")).hint(
        "the AWS CLI runs this for `aws ssm start-session`; to use it yourself, run `ssm-tunnel --help`",
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_value_but_nothing_zero_or_false_turns_a_switch_on() {
        for (value, expected) in [("1", true), ("true", true), ("0", false), ("False", false), ("", false)] {
            assert_eq!(super::is_switched_on(value), expected, "{value:?}");
        }
    }

    #[test]
    fn an_empty_region_is_the_gateways_if_its_host_names_one() {
        for (host, expected) in [
            ("ssmmessages.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("ssmmessages-fips.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("vpce-0123.ssmmessages.cn-north-1.vpce.amazonaws.com.cn", Some("cn-north-1")),
            ("ssmmessages.example.com", None),
            ("127.0.0.1:4566", None),
        ] {
            let response =
                format!(r#"{{"SessionId": "a", "StreamUrl": "wss://{host}/v1", "TokenValue": "b"}}"#);
            let invocation =
                super::Invocation::parse(&[response, String::new(), "StartSession".into()]).unwrap();
            assert_eq!(invocation.settings.region.as_deref(), expected);
        }
    }
}
