//! Carries the AWS SDK's requests over our own connections, so that they obey the websocket's settings.
//!
//! Calls come in short runs, so a connection is kept for the next for only a few seconds.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, PROXY_AUTHORIZATION, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response, StatusCode, Uri, Version};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;

use super::{Io, Network, Proxy, Purpose, Server, Step};
use crate::base::failure::{Failure, Kind, root_cause};

const MAX_RESPONSE: usize = 16 << 20;

tokio::task_local! {
    static FORBIDS_REPLAY: ();
}

/// Runs calls that must reach the server at most once. Each gets a new connection, since a kept one may close with
/// the request on its way, and nothing then tells whether the server had it.
pub fn without_replay<T>(calls: impl Future<Output = T>) -> impl Future<Output = T> {
    FORBIDS_REPLAY.scope((), calls)
}

impl Network {
    /// Makes one request, through any proxy, and reads the whole of its response.
    pub async fn fetch(&self, request: Request<SdkBody>) -> Result<Response<Bytes>, Failure> {
        let server = Server::of(request.uri())?;
        let proxy = self.proxy_for(&server).await?;
        let forward_proxy = proxy.as_ref().filter(|proxy| !proxy.tunnels_to(&server));
        let mut outcome = None;
        if FORBIDS_REPLAY.try_get().is_err()
            && let Some(copy) = try_clone(&request)
        {
            outcome = self.exchange_on_idle(copy, forward_proxy, &server).await?;
        }
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => {
                let io = self.connect(&server, proxy.as_ref()).await?;
                exchange(io, request, forward_proxy, &server).await?
            }
        };
        let (response, io) = outcome.map_err(|error| requesting(&server).failed(root_cause(&*error)))?;
        match (forward_proxy, io) {
            (Some(proxy), _) if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                return Err(proxy.refused_login(response.status()));
            }
            (None, Some(io)) => self.spares.keep(server, io),
            _ => {}
        }
        Ok(response)
    }

    /// Makes a request on an idle connection. `None` means that it has to be made on a new one.
    async fn exchange_on_idle(
        &self,
        request: Request<SdkBody>,
        forward_proxy: Option<&Proxy>,
        server: &Server,
    ) -> Result<Option<Result<Exchanged, BoxError>>, Failure> {
        let Some(idle) = self.spares.take(server, Purpose::Calls).await else { return Ok(None) };
        match exchange(idle?, request, forward_proxy, server).await? {
            // The server closed it as the request was on its way, which it may do with any idle connection.
            Err(error) if error.downcast_ref().is_some_and(was_closed_unanswered) => Ok(None),
            outcome => Ok(Some(outcome)),
        }
    }
}

fn requesting(server: &Server) -> Step<'_> {
    Step("the request to", server)
}

fn try_clone(request: &Request<SdkBody>) -> Option<Request<SdkBody>> {
    let mut copy = Request::builder().method(request.method()).uri(request.uri());
    *copy.headers_mut()? = request.headers().clone();
    copy.body(request.body().try_clone()?).ok()
}

fn was_closed_unanswered(Unanswered(error): &Unanswered) -> bool {
    !error.is_parse() && !error.is_user()
}

/// A response, and its connection if that can take another request.
type Exchanged = (Response<Bytes>, Option<Box<dyn Io>>);

/// An error that came before the head of a response.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Unanswered(hyper::Error);

/// Makes a request within the time limit, which is the outer error.
async fn exchange(
    io: Box<dyn Io>,
    request: Request<SdkBody>,
    forward_proxy: Option<&Proxy>,
    server: &Server,
) -> Result<Result<Exchanged, BoxError>, Failure> {
    requesting(server).limit(Box::pin(send(io, request, forward_proxy))).await
}

/// Sends one request and reads its response. `forward_proxy` is a proxy that is to make the request for us.
async fn send(
    io: Box<dyn Io>,
    mut request: Request<SdkBody>,
    forward_proxy: Option<&Proxy>,
) -> Result<Exchanged, BoxError> {
    let url = std::mem::take(request.uri_mut());
    // As the signer spells it, which is without a default port.
    let host = match (url.scheme_str(), url.port_u16()) {
        (Some("https"), Some(443)) | (Some("http"), Some(80)) => url.host(),
        _ => url.authority().map(|authority| authority.as_str()),
    };
    request.headers_mut().entry(HOST).or_insert(HeaderValue::from_str(host.unwrap_or_default())?);
    *request.uri_mut() = match forward_proxy {
        Some(_) => url,
        None => url.path_and_query().cloned().map(Uri::from).unwrap_or_default(),
    };
    if let Some(authorization) = forward_proxy.and_then(Proxy::authorization) {
        request.headers_mut().insert(PROXY_AUTHORIZATION, authorization);
    }

    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(io)).await?;
    let response = async move {
        let (head, body) = sender.send_request(request).await.map_err(Unanswered)?.into_parts();
        let body = Limited::new(body, MAX_RESPONSE).collect().await?.to_bytes();
        Ok::<_, BoxError>(Response::from_parts(head, body))
    };
    // The connection's errors reach the response too, and it finishes once the sender is dropped.
    let (response, parts) = tokio::join!(response, connection.without_shutdown());
    let response = response?;
    match parts {
        Ok(parts) if parts.read_buf.is_empty() && leaves_connection_open(&response) => {
            Ok((response, Some(parts.io.into_inner())))
        }
        _ => Ok((response, None)),
    }
}

fn leaves_connection_open(response: &Response<Bytes>) -> bool {
    let headers = response.headers();
    response.version() == Version::HTTP_11
        && headers.get(CONNECTION).is_none_or(|value| value.as_bytes().eq_ignore_ascii_case(b"keep-alive"))
        && (headers.contains_key(CONTENT_LENGTH) || headers.contains_key(TRANSFER_ENCODING))
}

impl HttpClient for Network {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(SdkConnector(self.clone()))
    }
}

/// The SDK's way to [`Network::fetch`], which has its own time limits.
#[derive(Debug)]
struct SdkConnector(Network);

impl HttpConnector for SdkConnector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let network = self.0.clone();
        HttpConnectorFuture::new(async move {
            let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
            let response = network.fetch(request).await.map_err(|failure| match failure.kind {
                Kind::Unreachable => ConnectorError::io(failure.into()),
                _ => ConnectorError::user(failure.into()),
            })?;
            HttpResponse::try_from(response.map(SdkBody::from))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
