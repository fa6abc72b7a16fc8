//! One plain HTTP request and its response, over a connection of their own.
//!
//! A client may ask for a different host in each request. A new stream on an open session costs no round trip, so
//! nothing would be gained by keeping one.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, DuplexStream, ReadBuf};
use tokio::sync::oneshot;

use super::request_progress::RequestProgress;
use super::{ProxyFront, headers};
use crate::aws::net::host_and_port;
use crate::base::failure::{Failure, Kind, root_cause};
use crate::base::parse::unbracket;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::local::relay::Relayed;
use crate::tunnel::local::router::{ClientHalves, RefusalReason, RouteRefusal, Upstream};

const PIPE_SIZE: usize = 32 * 1024;

type ResponseSender = oneshot::Sender<hyper::Result<Response<Incoming>>>;

/// The state that a request's client and its delivery share.
///
/// If both drop it before it is settled, the request is reported as lost. A client that leaves before its response may
/// think that its request was sent.
struct Exchange {
    proxy: Arc<ProxyFront>,
    /// The host and port, for messages.
    destination: String,
    /// What to report if it is never settled. It is `None` for a method that changes nothing.
    loss: Option<Failure>,
    is_settled: AtomicBool,
    response_end: ResponseEnd,
}

/// What is read after the destination's last byte: the end, or the error that cut it short. Without this, a response
/// that has no length would look whole.
#[derive(Clone, Default)]
struct ResponseEnd(Arc<OnceLock<Failure>>);

/// Sends a request to its destination. The response's body goes on arriving after this returns.
pub async fn pass_on(
    proxy: &Arc<ProxyFront>,
    request: Request<Incoming>,
    host: &str,
    port: u16,
) -> Result<Response<Incoming>, RouteRefusal> {
    let destination = host_and_port(unbracket(host), port);
    let exchange = Arc::new(Exchange::new(proxy, &request, destination));
    let response = match proxy.open(host, port).await {
        Ok(upstream) => exchange.send(upstream, request).await,
        Err(refusal) => Err(refusal),
    };
    exchange.settle();
    response
}

impl Exchange {
    fn new(proxy: &Arc<ProxyFront>, request: &Request<Incoming>, destination: String) -> Self {
        let method = request.method();
        let loss = if method.is_safe() {
            None
        } else {
            Some(
                Kind::Lost.because(format!("a {method} to {destination} was cut off before it was answered")),
            )
        };
        Self {
            proxy: proxy.clone(),
            destination,
            loss,
            is_settled: AtomicBool::new(false),
            response_end: ResponseEnd::default(),
        }
    }

    /// Starts the request's delivery, which outlives a client that leaves, and waits for the head of the response.
    async fn send(
        self: &Arc<Self>,
        upstream: Upstream,
        request: Request<Incoming>,
    ) -> Result<Response<Incoming>, RouteRefusal> {
        let (response_sender, response) = oneshot::channel();
        let delivery = self.clone().deliver(upstream, headers::for_destination(request), response_sender);
        self.proxy.scope.spawn_delivery(self.destination.clone(), delivery);
        let why = match response.await {
            Ok(Ok(response)) => return Ok(headers::for_client(response)),
            Ok(Err(error)) => root_cause(&error),
            Err(stopped) => stopped.to_string(),
        };
        if let Some(reported) = self.response_end.failure() {
            return Err(RefusalReason::HostUnreachable.because(reported));
        }
        let failure = Kind::Destination.because(format!("no response came from {}: {why}", self.destination));
        Err(self.proxy.report(RefusalReason::HostUnreachable.because(failure)))
    }

    /// Speaks HTTP at one end of a pipe, whose other end is relayed like any client.
    async fn deliver(
        self: Arc<Self>,
        upstream: Upstream,
        request: Request<Incoming>,
        response_sender: ResponseSender,
    ) {
        let (http_end, relay_end) = tokio::io::duplex(PIPE_SIZE);
        let (left_a_whole_request, is_delivered) = tokio::join!(
            self.speak_http(http_end, request, response_sender),
            self.relay(relay_end, upstream)
        );
        if left_a_whole_request && is_delivered {
            self.settle();
        }
    }

    /// Writes the request to the pipe, and reads the response from it. Returns whether the client left before that
    /// response, with the whole of its request written.
    async fn speak_http(
        &self,
        pipe: DuplexStream,
        request: Request<Incoming>,
        mut response_sender: ResponseSender,
    ) -> bool {
        let progress = RequestProgress::default();
        let (reader, writer) = tokio::io::split(pipe);
        let reader = reader.chain(self.response_end.clone());
        let writer = progress.watch_writer(writer);
        let pipe = TokioIo::new(tokio::io::join(reader, writer));
        let handshake = http1::Builder::new().preserve_header_case(true).handshake(pipe);
        let Ok((mut request_sender, connection)) = handshake.await else {
            return false;
        };
        let requesting = async move {
            let request = request.map(|body| progress.watch_body(body));
            let response = tokio::select! {
                biased;
                response = request_sender.send_request(request) => response,
                client_left = self.abandoned(&mut response_sender, &progress) => return client_left,
            };
            let _ = response_sender.send(response);
            false
        };
        // The connection's errors reach the response, or its body.
        let (client_left, _) = tokio::join!(requesting, connection);
        client_left
    }

    /// Waits until the request is written and nobody waits for its response. Returns whether the client left by itself,
    /// since at a stop it is we who cut it off.
    async fn abandoned(&self, response_sender: &mut ResponseSender, progress: &RequestProgress) -> bool {
        response_sender.closed().await;
        let client_left = !self.proxy.scope.draining().is_cancelled();
        progress.written().await;
        client_left
    }

    /// Copies between the pipe and the destination, and returns whether all of the pipe's input was delivered.
    async fn relay(&self, pipe: DuplexStream, upstream: Upstream) -> bool {
        let (mut reader, mut writer) = tokio::io::split(pipe);
        let client = ClientHalves { reader: &mut reader, writer: &mut writer, kind: ClientKind::Pipe };
        match upstream.relay(client, self.proxy.scope.draining()).await {
            Relayed::Complete => true,
            Relayed::Dropped => {
                self.response_end.fail(Kind::Lost.because("the connection was reset"));
                true
            }
            // A client that is still there is told, by a status or a reset. For one that has left, the exchange stays
            // unsettled.
            Relayed::Failed(failure) | Relayed::InputLost(failure) => {
                self.proxy.failures.record(Relayed::Failed(failure.clone()));
                self.response_end.fail(failure);
                false
            }
        }
    }

    /// Records that the client has an answer, or that the destination has the whole request.
    fn settle(&self) {
        self.is_settled.store(true, Ordering::Relaxed);
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(loss) = self.loss.take()
            && !*self.is_settled.get_mut()
        {
            self.proxy.failures.record(Relayed::InputLost(loss));
        }
    }
}

impl ResponseEnd {
    fn fail(&self, failure: Failure) {
        let _ = self.0.set(failure);
    }

    fn failure(&self) -> Option<Failure> {
        self.0.get().cloned()
    }
}

impl AsyncRead for ResponseEnd {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        match self.failure() {
            Some(failure) => Poll::Ready(Err(io::Error::other(failure))),
            None => Poll::Ready(Ok(())),
        }
    }
}
