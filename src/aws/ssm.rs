//! Starting, resuming and ending sessions, and dialling their data channel.

use std::collections::HashMap;

use aws_credential_types::Credentials;
use aws_sdk_ssm::Client;
use aws_sdk_ssm::error::ProvideErrorMetadata;
use http::header::HOST;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::ecs::{ContainerId, NOT_CONNECTED_HINT, permission_on_session};
use super::errors::{may_be_revoked, without_evicting};
use super::{Aws, Secret};
use crate::aws::net::WebSocket;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};

/// The shortest `host` that AWS's document seems to allow. It is not checked here, since another document may differ.
const MIN_HOST_LEN: usize = 3;

/// The input of `StartSession`.
#[derive(Debug, Clone)]
pub struct SessionRequest {
    pub target: String,
    /// The session document, or `None` for a shell.
    pub document: Option<String>,
    pub parameters: HashMap<String, Vec<String>>,
    pub reason: Option<String>,
}

/// The URL and token that admit one websocket to a session.
pub struct Ticket {
    /// The stream URL, which may be presigned.
    pub url: Secret,
    pub token: Secret,
    pub needs_signature: bool,
}

impl SessionRequest {
    fn short_host(&self) -> Option<&String> {
        self.parameters.get("host")?.first().filter(|host| host.chars().count() < MIN_HOST_LEN)
    }
}

impl Ticket {
    fn new(url: Option<String>, token: Option<String>) -> Option<Self> {
        let token = token.filter(|token| !token.is_empty())?;
        Some(Self { url: url?.into(), token: token.into(), needs_signature: true })
    }
}

impl Aws {
    /// Starts a session, and returns its id and the ticket for its first websocket.
    pub async fn start_session(&self, request: &SessionRequest) -> Result<(String, Ticket), Failure> {
        let started = self.renewing_credentials(|| self.start_session_once(request)).await;
        started.inspect(|_| self.inner.credentials.stop_offering_login())
    }

    /// Makes a call, and repeats it if the keys were rejected and there are new ones. A cached role may be revoked.
    pub(super) async fn renewing_credentials<T, Call>(&self, call: impl Fn() -> Call) -> Result<T, Failure>
    where
        Call: Future<Output = Result<T, Failure>>,
    {
        let used = self.require_credentials_and_region().await?;
        match call().await {
            Err(failure)
                if (failure.kind == Kind::Credentials || may_be_revoked(&failure))
                    && self.credentials().await?.access_key_id() != used.access_key_id() =>
            {
                call().await
            }
            outcome => outcome,
        }
    }

    async fn start_session_once(&self, request: &SessionRequest) -> Result<(String, Ticket), Failure> {
        let SessionRequest { target, document, parameters, reason } = request.clone();
        let (location, keys) = (self.location()?, self.credentials().await?);
        let call =
            self.ssm(&keys).start_session().target(&target).set_document_name(document).set_reason(reason);
        let output = match call.set_parameters(Some(parameters).filter(|it| !it.is_empty())).send().await {
            Ok(output) => output,
            Err(error) if matches!(error.code(), Some("TargetNotConnected" | "InvalidTarget")) => {
                let why = format!("{target} is not connected to Session Manager in {location}");
                let failure = Kind::TargetAbsent.because(why);
                return Err(match ContainerId::parse(&target) {
                    Some(_) => failure.hint(NOT_CONNECTED_HINT),
                    None => failure.caused_by(Cause::NodeNotConnected),
                });
            }
            Err(error) => {
                let mut failure = self
                    .sdk_failure(&keys, "ssm:StartSession on both the target and the document", &error)
                    .await;
                if let Some(host) = request.short_host().filter(|_| failure.kind == Kind::Usage) {
                    failure = failure.hint(format!(
                        "AWS's document appears to need a host of {MIN_HOST_LEN} characters or more; \
                         give the full name or the address of {host}"
                    ));
                }
                return Err(failure.context(format_args!("can't start a session on {target} in {location}")));
            }
        };
        let started = output.session_id.zip(Ticket::new(output.stream_url, output.token_value));
        started.ok_or_else(|| Kind::Other.because("StartSession answered without a session"))
    }

    /// Gets a new ticket, or `None` if the session is over. A failure of the kind `Lost` means that it may be.
    pub async fn resume_session(&self, id: &str) -> Result<Option<Ticket>, Failure> {
        let keys = self.require_credentials_and_region().await?;
        match self.ssm(&keys).resume_session().session_id(id).send().await {
            Ok(output) => Ok(Ticket::new(output.stream_url, output.token_value)),
            Err(error) if error.code() == Some("DoesNotExistException") => Ok(None),
            Err(error) if is_in_no_valid_state(&error) => {
                Err(Kind::Lost.because("AWS says that it has ended"))
            }
            Err(error) => {
                let permission = permission_on_session("ssm:ResumeSession", id);
                Err(without_evicting(self.sdk_failure(&keys, &permission, &error)).await)
            }
        }
    }

    /// Ends a session. One that has ended already is no failure.
    pub async fn terminate_session(&self, id: &str) -> Result<(), Failure> {
        let call = || async {
            let keys = self.require_credentials_and_region().await?;
            match self.ssm(&keys).terminate_session().session_id(id).send().await {
                Err(error)
                    if error.code() != Some("DoesNotExistException") && !is_in_no_valid_state(&error) =>
                {
                    Err(self.sdk_failure(&keys, "ssm:TerminateSession", &error).await)
                }
                _ => Ok(()),
            }
        };
        without_evicting(self.renewing_credentials(call)).await
    }

    /// Opens the websocket that a ticket is for.
    pub async fn open_data_channel(&self, ticket: &Ticket, max_message: usize) -> Result<WebSocket, Failure> {
        let mut request = self
            .redirect_stream(ticket.url.expose())
            .into_client_request()
            .map_err(|_| Kind::Other.because("the session's stream URL is malformed"))?;
        if let Ok(mut last) = self.inner.last_gateway.lock() {
            let url = request.uri();
            *last = url.scheme().zip(url.authority()).map(|(scheme, host)| format!("{scheme}://{host}"));
        }
        let is_presigned = request.uri().query().is_some_and(|query| query.contains("X-Amz-Signature="));
        if ticket.needs_signature && !is_presigned {
            let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
            let host = host.unwrap_or_default().to_owned();
            self.signer("ssmmessages").await?.sign(&mut request, &[("host", &host)], b"")?;
        }
        let answer = self.inner.network.websocket(request, max_message).await?;
        if answer.is_ok() {
            self.inner.credentials.forget_refusal();
        }
        answer.map_err(Failure::from).map_err(|failure| match failure.kind {
            Kind::Denied => failure.hint("the caller needs permission for ssmmessages:OpenDataChannel"),
            _ => failure,
        })
    }

    pub(super) fn ssm(&self, keys: &Credentials) -> Client {
        let mut config = aws_sdk_ssm::config::Builder::from(&self.client_config("SSM", keys));
        if let Some(url) = &self.inner.settings.endpoint_url {
            config = config.endpoint_url(url).use_fips(false).use_dual_stack(false);
        }
        Client::from_conf(config.build())
    }

    /// Points a stream URL at any `ssmmessages` override, for a VPC endpoint that has no private DNS.
    fn redirect_stream(&self, url: &str) -> String {
        let path = url.split_once("://").and_then(|(_, rest)| rest.find('/').map(|start| &rest[start..]));
        match self.service_override("ssmmessages").zip(path) {
            Some((endpoint, path)) => {
                let (scheme, host) = endpoint.split_once("://").unwrap_or(("https", &endpoint));
                format!("{}://{}{path}", scheme.replacen("http", "ws", 1), host.trim_end_matches('/'))
            }
            None => url.to_owned(),
        }
    }
}

/// Whether AWS charges for each session on a node, as it does on a hybrid one.
pub fn is_charged(node_id: &str) -> bool {
    node_id.starts_with("mi-")
}

/// Whether an error is the one that AWS gives for a session that has ended.
fn is_in_no_valid_state(error: &impl ProvideErrorMetadata) -> bool {
    error.code() == Some("ValidationException")
        && error.message().is_some_and(|it| it.contains("valid state"))
}
