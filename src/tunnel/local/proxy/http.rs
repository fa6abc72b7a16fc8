//! The HTTP side of a proxy: CONNECT, requests for whole URLs, and the auto-config script.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CONNECTION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::uri::Authority;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tracing::debug;

use super::half_close::{PatientClient, ResponseToken};
use super::request_progress::holding;
use super::{GREETING_TIME, PAC_PATH, ProxyFront, exchange, pac};
use crate::tunnel::local::failures::Hangup;
use crate::tunnel::local::relay::Relayed;
use crate::tunnel::local::router::{ClientHalves, RefusalReason, RouteRefusal, Upstream};

const MAX_HEAD: usize = 64 * 1024;
const HTTP_PORT: u16 = 80;
/// A port that the router refuses.
const INVALID_PORT: u16 = 0;

/// A response with a body of our own, or with a destination's.
type ProxyResponse = Response<Either<Full<Bytes>, Incoming>>;

/// What answers the requests on one client's connection.
struct Responder {
    proxy: Arc<ProxyFront>,
    /// The address at which the client reached us. Without one, there is no script to serve.
    address: Option<SocketAddr>,
    /// Where the client's bytes go once a CONNECT has been answered.
    connected: Mutex<Option<Upstream>>,
}

/// Serves a client, which reached us at `address`, to its end.
pub async fn serve(
    proxy: &Arc<ProxyFront>,
    mut client: ClientHalves<'_>,
    address: Option<SocketAddr>,
) -> Hangup {
    let responder = Arc::new(Responder { proxy: proxy.clone(), address, connected: Mutex::default() });
    let token = ResponseToken::default();
    let mut patient_client = PatientClient::new(&mut client, &token);
    let serving = serve_requests(&responder, &mut patient_client, &token);
    let served = proxy.scope.draining().run_until_cancelled(serving).await;
    if let Some(failure) = patient_client.failure {
        return proxy.failures.record(Relayed::Failed(failure));
    }
    let early_input = match served {
        Some(Ok(early_input)) => early_input,
        Some(Err(error)) => return end_after_error(proxy, &error),
        None => return Hangup::Reset,
    };
    let Some(upstream) = responder.connected.lock().take() else {
        return Hangup::Close;
    };
    let mut reader = early_input.chain(client.reader);
    let client = ClientHalves { reader: &mut reader, writer: client.writer, kind: client.kind };
    proxy.relay(client, upstream).await
}

/// Answers requests until the connection ends or becomes a tunnel. Returns what was read beyond the last request.
async fn serve_requests(
    responder: &Arc<Responder>,
    client: &mut PatientClient<'_>,
    token: &ResponseToken,
) -> hyper::Result<Bytes> {
    let service = service_fn(|request| {
        let responder = responder.clone();
        let token = token.clone();
        let responding = async move {
            let response = responder.respond(request).await;
            Ok::<_, Infallible>(response.map(|body| holding(token, body)))
        };
        responding.boxed()
    });
    let parts = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(GREETING_TIME)
        .max_buf_size(MAX_HEAD)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(client), service)
        .without_shutdown()
        .await?;
    Ok(parts.read_buf)
}

/// Reports the error that ended a connection.
fn end_after_error(proxy: &ProxyFront, error: &hyper::Error) -> Hangup {
    if error.is_parse() {
        proxy.refuse_request(format!("it speaks neither SOCKS5 nor valid HTTP: {error}"));
    } else {
        debug!("closed a connection to the proxy: {error}");
    }
    // These come between responses, and a reset would drop the end of the last.
    if error.is_parse() || error.is_timeout() { Hangup::Close } else { Hangup::Reset }
}

impl Responder {
    async fn respond(&self, request: Request<Incoming>) -> ProxyResponse {
        match self.try_respond(request).await {
            Ok(response) => response,
            Err(refusal) => self.refusal_page(&refusal),
        }
    }

    async fn try_respond(&self, request: Request<Incoming>) -> Result<ProxyResponse, RouteRefusal> {
        let url = request.uri().clone();
        let Some(authority) = url.authority() else {
            return Ok(self.own_page(url.path()));
        };
        let is_connect = request.method() == Method::CONNECT;
        match url.scheme_str() {
            None if is_connect => {
                let port = authority.port_u16().unwrap_or(INVALID_PORT);
                let upstream = self.proxy.open(authority.host(), port).await?;
                *self.connected.lock() = Some(upstream);
                Ok(Response::new(Either::Left(Full::default())))
            }
            Some("http") if !is_connect => {
                let port = http_port(authority);
                let response = exchange::pass_on(&self.proxy, request, authority.host(), port).await?;
                Ok(response.map(Either::Right))
            }
            _ => {
                let why = "only http:// URLs can be requested; anything else needs CONNECT HOST:PORT";
                Err(self.proxy.refuse_request(why))
            }
        }
    }

    fn own_page(&self, path: &str) -> ProxyResponse {
        if path == PAC_PATH
            && let Some(address) = self.address
        {
            let script = pac::script(self.proxy.router.routes(), address);
            return own_response(StatusCode::OK, "application/x-ns-proxy-autoconfig", script);
        }
        let text = format!("This is a proxy. Its only page is {PAC_PATH}.\n");
        own_response(StatusCode::NOT_FOUND, "text/plain", text)
    }

    fn refusal_page(&self, refusal: &RouteRefusal) -> ProxyResponse {
        let status = match refusal.reason {
            RefusalReason::BadRequest => StatusCode::BAD_REQUEST,
            RefusalReason::NotAllowed => StatusCode::FORBIDDEN,
            RefusalReason::HostUnreachable => StatusCode::BAD_GATEWAY,
            RefusalReason::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        // AWS's words can name accounts and roles, which are not for other machines to know.
        let message = if self.proxy.is_open_to_others {
            "the proxy's own log says why"
        } else {
            &refusal.failure.message
        };
        own_response(status, "text/plain; charset=utf-8", format!("ssm-tunnel: {message}\n"))
    }
}

/// The port of an `http://` URL. One that isn't a number in range reads as none, and must not become the default.
fn http_port(authority: &Authority) -> u16 {
    let has_no_port = authority.as_str().ends_with(authority.host());
    match authority.port_u16() {
        Some(port) => port,
        None if has_no_port => HTTP_PORT,
        None => INVALID_PORT,
    }
}

/// A response that ends the connection, since the request's body or a refused tunnel's bytes may follow.
fn own_response(status: StatusCode, content_type: &'static str, text: String) -> ProxyResponse {
    let mut response = Response::new(Either::Left(Full::from(text)));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
