//! The HTTP side of a proxy: CONNECT, requests for whole URLs, and the auto-config script.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CONNECTION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tracing::debug;

use super::half_close::{Owed, PatientSocket};
use super::sending::holding;
use super::{Cause, GREETING_TIME, PAC_PATH, Proxy, Refusal, Upstream, exchange};
use crate::tunnel::local::relay::{ClientKind, Relayed};

const MAX_HEAD: usize = 64 * 1024;
const HTTP_PORT: u16 = 80;

/// A body of our own, or a destination's.
type Body = Either<Full<Bytes>, Incoming>;

/// One client's connection, over however many requests.
struct Client {
    proxy: Arc<Proxy>,
    /// The address at which it reached us.
    address: SocketAddr,
    /// Where its bytes go once a CONNECT has been answered.
    connected: Mutex<Option<Upstream>>,
}

/// Serves a client to its end, and returns whether its connection may be closed cleanly.
pub async fn serve(proxy: &Arc<Proxy>, socket: &mut TcpStream) -> bool {
    let Ok(address) = socket.local_addr() else { return false };
    let address = SocketAddr::new(address.ip().to_canonical(), address.port());
    let client = Arc::new(Client { proxy: proxy.clone(), address, connected: Mutex::default() });
    let owed = Owed::default();
    let service = service_fn(|request| {
        let owed = owed.clone();
        let responding = client.clone().respond(request);
        responding.map(|response| Ok::<_, Infallible>(response.map(|body| holding(owed, body)))).boxed()
    });
    let mut patient_socket = PatientSocket::new(socket, &owed);
    let serving = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(GREETING_TIME)
        .max_buf_size(MAX_HEAD)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(&mut patient_socket), service)
        .without_shutdown();
    let stop = proxy.scope.draining();
    let served = stop.run_until_cancelled(async { Ok::<_, hyper::Error>(serving.await?.read_buf) }).await;
    if let Some(failure) = patient_socket.failure {
        return proxy.failures.check(Relayed::Failed(failure));
    }
    let early_input = match served {
        Some(Ok(early_input)) => early_input,
        Some(Err(error)) => {
            match error.is_parse() {
                true => {
                    drop(proxy.refuse_request(format!("it speaks neither SOCKS5 nor valid HTTP: {error}")))
                }
                false => debug!("closed a connection to the proxy: {error}"),
            }
            // These come between responses, and a reset would drop the end of the last.
            return error.is_parse() || error.is_timeout();
        }
        None => return false,
    };
    let Some(upstream) = client.connected.lock().unwrap_or_else(PoisonError::into_inner).take() else {
        return true;
    };
    let (reader, mut writer) = socket.split();
    let mut reader = early_input.chain(reader);
    proxy.failures.check(upstream.relay((&mut reader, &mut writer), ClientKind::Tcp, stop).await)
}

impl Client {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        self.try_respond(request).await.unwrap_or_else(|Refusal { cause, message }| {
            let status = match cause {
                Cause::BadRequest => StatusCode::BAD_REQUEST,
                Cause::NotAllowed => StatusCode::FORBIDDEN,
                Cause::HostUnreachable => StatusCode::BAD_GATEWAY,
                Cause::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            };
            own_response(status, "text/plain; charset=utf-8", format!("ssm-tunnel: {message}\n"))
        })
    }

    async fn try_respond(&self, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let (proxy, url) = (&self.proxy, request.uri().clone());
        let Some(authority) = url.authority() else {
            return Ok(self.own_page(url.path()));
        };
        // A port that isn't a number in range reads as none, and must not become the default.
        let has_no_port = authority.as_str().ends_with(authority.host());
        let port = |default| authority.port_u16().unwrap_or(if has_no_port { default } else { 0 });
        match (request.method(), url.scheme_str()) {
            (&Method::CONNECT, None) => {
                let upstream = proxy.open(authority.host(), port(0)).await?;
                *self.connected.lock().unwrap_or_else(PoisonError::into_inner) = Some(upstream);
                Ok(Response::new(Either::Left(Full::default())))
            }
            (method, Some("http")) if method != Method::CONNECT => {
                let response = exchange::pass_on(proxy, request, authority.host(), port(HTTP_PORT)).await?;
                Ok(response.map(Either::Right))
            }
            _ => Err(proxy
                .refuse_request("only http:// URLs can be requested; anything else needs CONNECT HOST:PORT")),
        }
    }

    fn own_page(&self, path: &str) -> Response<Body> {
        if path == PAC_PATH {
            let script = self.proxy.spec.routes.to_pac(self.address);
            return own_response(StatusCode::OK, "application/x-ns-proxy-autoconfig", script);
        }
        own_response(
            StatusCode::NOT_FOUND,
            "text/plain",
            format!("This is a proxy. Its only page is {PAC_PATH}.\n"),
        )
    }
}

/// A response that ends the connection, since the request's body or a refused tunnel's bytes may follow.
fn own_response(status: StatusCode, content_type: &'static str, text: String) -> Response<Body> {
    let mut response = Response::new(Either::Left(Full::from(text)));
    *response.status_mut() = status;
    let headers = [(CONTENT_TYPE, content_type), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CONNECTION, "close")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
