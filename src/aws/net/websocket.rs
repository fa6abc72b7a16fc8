//! Opening a websocket.

use std::time::Duration;

use aws_smithy_runtime_api::box_error::BoxError;
use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY};
use http::{Request, StatusCode, Uri};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::{Io, Network, Purpose, Server, Step, Tcp, tcp};
use crate::base::failure::{Failure, Kind, root_cause};
use crate::base::os::netns::Tag;

pub type WebSocket = WebSocketStream<Box<dyn Io>>;

/// The size of the read buffer. The library clears all of it before each read, so a large one costs more than it saves.
const READ_BUFFER: usize = 16 * 1024;
const MAX_REFUSAL_BODY: usize = 16 * 1024;
const REFUSAL_BODY_TIMEOUT: Duration = Duration::from_secs(2);

/// An answer to an upgrade that is not a websocket.
pub struct Refusal {
    pub status: StatusCode,
    /// The body, which is not safe to show: an error about a signature repeats the security token. Empty if it
    /// was too long or too slow.
    pub body: Bytes,
    server: Server,
}

impl Network {
    /// Opens a websocket. The outer error is a failure to get any answer.
    pub async fn websocket(
        &self,
        request: Request<()>,
        max_message: usize,
    ) -> Result<Result<WebSocket, Refusal>, Failure> {
        let server = Server::of(request.uri())?;
        let io = match self.spares.take(&server, Purpose::WebSocket).await {
            Some(dialled) => dialled?,
            None => self.connect_for_websocket(&server).await?,
        };
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .max_message_size(Some(max_message))
            .max_frame_size(Some(max_message));
        let answer =
            upgrade(io, request, &server, config).map(|answer| answer.map_err(|it| root_cause(&*it)));
        opening(&server).run(answer).await
    }

    pub(super) async fn connect_for_websocket(&self, server: &Server) -> Result<Box<dyn Io>, Failure> {
        match server.uses_tls {
            true => self.connect(server, self.proxy_for(server).await?.as_ref()).await,
            false => connect_loopback(server).await,
        }
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { status, server, .. }: Refusal) -> Self {
        let failure = opening(&server).failed(format_args!("it answered {status}"));
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Self { kind: Kind::Denied, ..failure },
            StatusCode::TOO_MANY_REQUESTS => Self { kind: Kind::Throttled, ..failure },
            _ => failure,
        }
    }
}

fn opening(server: &Server) -> Step<'_> {
    Step("opening a websocket to", server)
}

/// Makes the upgrade request with hyper, since tungstenite keeps only the part of a refusal's body sent with its head.
async fn upgrade(
    io: Box<dyn Io>,
    mut request: Request<()>,
    server: &Server,
    config: WebSocketConfig,
) -> Result<Result<WebSocket, Refusal>, BoxError> {
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let key = request.headers().get(SEC_WEBSOCKET_KEY).ok_or("the request has no key")?;
    let accept = derive_accept_key(key.as_bytes());
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(io)).await?;
    let answer = async move {
        let response = sender.send_request(request.map(|()| Empty::<Bytes>::new())).await?;
        let status = response.status();
        if status != StatusCode::SWITCHING_PROTOCOLS {
            let body = tokio::time::timeout(
                REFUSAL_BODY_TIMEOUT,
                Limited::new(response, MAX_REFUSAL_BODY).collect(),
            )
            .await;
            let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes()).unwrap_or_default();
            return Ok(Err(Refusal { status, body, server: server.clone() }));
        }
        if response.headers().get(SEC_WEBSOCKET_ACCEPT).is_none_or(|given| *given != accept) {
            return Err("the answer has the wrong Sec-WebSocket-Accept".into());
        }
        let upgraded = hyper::upgrade::on(response).await?.downcast::<TokioIo<Box<dyn Io>>>();
        let parts = upgraded.unwrap_or_else(|_| unreachable!("hyper hands back the type that it was given"));
        let (io, early) = (parts.io.into_inner(), parts.read_buf.into());
        Ok(Ok(WebSocketStream::from_partially_read(io, early, Role::Client, Some(config)).await))
    };
    // The connection's errors reach the answer too.
    tokio::select! {
        answer = answer => answer,
        never = connection.with_upgrades().then(|_| std::future::pending()) => never,
    }
}

/// Connects without TLS. That would expose the token and the user's data, so only loopback is allowed.
async fn connect_loopback(server: &Server) -> Result<Box<dyn Io>, Failure> {
    let addresses = tcp::resolve_own(server).await?;
    if !addresses.iter().all(|address| address.ip().is_loopback()) {
        return Err(Kind::Usage
            .because(format!("refusing an unencrypted websocket to {server}"))
            .hint("plain ws:// is allowed only to loopback; check the endpoint settings"));
    }
    Ok(Box::new(Tcp::new(tcp::connect(server, addresses, Some(Tag::OWN_TRAFFIC)).await?)))
}
