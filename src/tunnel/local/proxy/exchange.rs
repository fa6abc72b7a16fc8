//! One plain HTTP request and its response, over a connection of their own.
//!
//! A client may ask for a different host in each request. A new stream on an open session costs no round trip, so
//! nothing would be gained by keeping one.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use http::header::{CONNECTION, HOST};
use http::{HeaderMap, HeaderValue, Request, Response, Uri, Version};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::sync::oneshot;

use super::sending::Sending;
use super::{Cause, Proxy, Refusal, Upstream};
use crate::aws::net::host_and_port;
use crate::base::failure::{Failure, Kind, root_cause};
use crate::base::parse::unbracket;
use crate::tunnel::local::relay::{ClientKind, Relayed};

const PIPE_SIZE: usize = 32 * 1024;
/// The headers that are about one connection, besides those that `Connection` names.
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

type Answer = oneshot::Sender<hyper::Result<Response<Incoming>>>;

/// What is read after the destination's last byte: the end, or the error that cut it short. Without this, a response
/// that has no length would look whole.
#[derive(Clone, Default)]
struct Ending(Arc<OnceLock<Failure>>);

/// A request that is reported as lost when this is dropped, unless it was settled. A client that leaves before its
/// response may think that its request was sent.
struct Unsettled {
    proxy: Arc<Proxy>,
    /// It is `None` for a method that changes nothing.
    loss: Option<Failure>,
    is_settled: AtomicBool,
}

/// Sends a request to its destination. The response's body goes on arriving after this returns.
pub async fn pass_on(
    proxy: &Arc<Proxy>,
    request: Request<Incoming>,
    host: &str,
    port: u16,
) -> Result<Response<Incoming>, Refusal> {
    let (method, destination) = (request.method(), host_and_port(unbracket(host), port));
    let loss = Kind::Lost.because(format!("a {method} to {destination} was cut off before it was answered"));
    let loss = if method.is_safe() { None } else { Some(loss) };
    let unsettled = Arc::new(Unsettled { proxy: proxy.clone(), loss, is_settled: false.into() });
    let response = async {
        let (upstream, (answer, response)) = (proxy.open(host, port).await?, oneshot::channel());
        let ending = Ending::default();
        let exchange =
            exchange(unsettled.clone(), upstream, for_destination(request), answer, ending.clone());
        proxy.scope.spawn_delivery(destination.clone(), exchange);
        let why = match response.await {
            Ok(Ok(response)) => return Ok(for_client(response)),
            Ok(Err(error)) => root_cause(&error),
            Err(stopped) => stopped.to_string(),
        };
        if let Some(reported) = ending.0.get() {
            return Err(proxy.refusal(Cause::HostUnreachable, reported));
        }
        let failure = Kind::Destination.because(format!("no response came from {destination}: {why}"));
        Err(proxy.refuse(Cause::HostUnreachable, failure))
    };
    let response = response.await;
    unsettled.settle();
    response
}

/// Speaks HTTP at one end of a pipe, whose other end is relayed like any client.
async fn exchange(
    unsettled: Arc<Unsettled>,
    upstream: Upstream,
    request: Request<Incoming>,
    mut answer: Answer,
    ending: Ending,
) {
    let proxy = &unsettled.proxy;
    let (near, far) = tokio::io::duplex(PIPE_SIZE);
    let converse = async {
        let sending = Sending::default();
        let (reader, writer) = tokio::io::split(near);
        let pipe = TokioIo::new(tokio::io::join(reader.chain(ending.clone()), sending.watch_writer(writer)));
        let Ok((mut sender, connection)) =
            http1::Builder::new().preserve_header_case(true).handshake(pipe).await
        else {
            return false;
        };
        let respond = async move {
            let request = request.map(|body| sending.watch_body(body));
            let abandoned = async {
                answer.closed().await;
                // At a stop, it is we who cut the client off.
                let client_left = !proxy.scope.draining().is_cancelled();
                sending.written().await;
                client_left
            };
            let response = tokio::select! {
                biased;
                response = sender.send_request(request) => response,
                client_left = abandoned => return client_left,
            };
            drop(answer.send(response));
            false
        };
        // The connection's errors reach the response, or its body.
        tokio::join!(respond, connection).0
    };
    let relay = async {
        let (mut reader, mut writer) = tokio::io::split(far);
        let relayed =
            upstream.relay((&mut reader, &mut writer), ClientKind::Pipe, proxy.scope.draining()).await;
        let is_delivered = matches!(relayed, Relayed::Complete | Relayed::Dropped);
        let failure = match relayed {
            Relayed::Complete => return is_delivered,
            Relayed::Dropped => Kind::Lost.because("the connection was reset"),
            // The client is always told, by a status or a reset, and `Unsettled` covers one that has left.
            Relayed::Failed(failure) | Relayed::InputLost(failure) => {
                proxy.failures.check(Relayed::Failed(failure.clone()));
                failure
            }
        };
        let _ = ending.0.set(failure);
        is_delivered
    };
    let (left_a_whole_request, is_delivered) = tokio::join!(converse, relay);
    if left_a_whole_request && is_delivered {
        unsettled.settle();
    }
}

fn for_destination(request: Request<Incoming>) -> Request<Incoming> {
    let (mut head, body) = request.into_parts();
    remove_hop_by_hop(&mut head.headers);
    if let Some(host) = head.uri.authority().and_then(|it| it.as_str().rsplit('@').next()?.parse().ok()) {
        head.headers.insert(HOST, host);
    }
    head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
    // A query may follow the host with no path between them.
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    head.uri = Uri::try_from(format!("{}{query}", head.uri.path())).unwrap_or_default();
    head.version = Version::HTTP_11;
    Request::from_parts(head, body)
}

fn for_client(mut response: Response<Incoming>) -> Response<Incoming> {
    remove_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    response
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|list| list.to_str().ok());
    let named: Vec<_> = lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

impl AsyncRead for Ending {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.get().map_or(Ok(()), |failure| Err(io::Error::other(failure.clone()))))
    }
}

impl Unsettled {
    /// Records that the client has an answer, or that the destination has the whole request.
    fn settle(&self) {
        self.is_settled.store(true, Ordering::Relaxed);
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        if let Some(loss) = self.loss.take()
            && !*self.is_settled.get_mut()
        {
            self.proxy.failures.check(Relayed::InputLost(loss));
        }
    }
}
