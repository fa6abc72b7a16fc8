//! A client's run of requests to one destination, over one connection.
//!
//! To the relay, a visit is a client like any other. Its input is the requests as a direct connection would carry them,
//! and it ends where the client turns to another destination.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::CancellationToken;

use super::body::{BadChunk, Body};
use super::request::{Authority, Request, Wish};
use super::responses::{Asked, Responses};
use crate::base::os::{ClientReader, Presence};
use crate::tunnel::local::proxy::client::ProxyClient;

/// A visit. A reference to it is both its reader and its writer.
pub struct Visit<'v, 'c> {
    state: Mutex<VisitState<'v, 'c>>,
    /// Cancelled once the client needs nothing more from this destination.
    pub over: CancellationToken,
}

/// How far a visit has got.
pub struct VisitState<'v, 'c> {
    client: &'v mut ProxyClient<'c>,
    authority: Authority,
    sending: Sending,
    /// What the relay is to read next.
    outgoing: Bytes,
    pub responses: Responses,
    /// The reader, which may be waiting for something that the writer will see.
    reader: Option<Waker>,
    /// How many bytes `responses` has followed that are yet to be written.
    unwritten: usize,
    has_write_failed: bool,
    /// Whether the destination has closed its side, which a direct connection shows by itself.
    is_closed: bool,
}

/// What the client's next byte is.
enum Sending {
    Head,
    Body {
        body: Body,
        is_upgrade: bool,
        /// Whether the client may skip all of it, having asked for the server's consent.
        may_be_skipped: bool,
    },
    /// Either a request or another protocol, as the response to an upgrade will show.
    AfterUpgrade,
    Switched,
    /// A request that is not for this destination.
    Elsewhere,
    /// There is no telling, so no more may be passed on.
    Unclear(UnclearInput),
    Nothing,
}

/// Why it is not known where a request ends. What follows may be meant for another destination.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum UnclearInput {
    #[error("the chunked body of its request is not valid")]
    BadChunk,
    #[error("it sent another request in place of a body that the server had not asked for")]
    SkippedBody,
}

/// What a look at the client's input led to.
enum Step {
    Advanced,
    NeedsInput,
    NeedsResponse,
}

impl<'v, 'c> Visit<'v, 'c> {
    /// Starts a visit with the request that is first in the client's input.
    pub fn new(client: &'v mut ProxyClient<'c>, authority: Authority) -> Self {
        let state = VisitState {
            client,
            authority,
            sending: Sending::Head,
            outgoing: Bytes::new(),
            responses: Responses::default(),
            reader: None,
            unwritten: 0,
            has_write_failed: false,
            is_closed: false,
        };
        Self { state: state.into(), over: CancellationToken::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, VisitState<'v, 'c>> {
        self.state.lock()
    }

    /// Whether the responses alone show that nothing is left to deliver. If so, the next request need not wait a round
    /// trip for the agent to say so.
    pub fn is_settled(&self) -> bool {
        let responses = &self.state().responses;
        responses.are_complete() && !responses.is_input_at_stake()
    }

    fn end_if_over(&self, state: &VisitState<'_, '_>) {
        if state.is_over() {
            self.over.cancel();
        }
    }
}

impl VisitState<'_, '_> {
    /// Whether input is waiting that this visit won't carry, or can't yet.
    pub fn is_holding_input(&self) -> bool {
        matches!(self.sending, Sending::Elsewhere | Sending::AfterUpgrade | Sending::Unclear(_))
            && !self.client.input.buffer.is_empty()
    }

    pub fn unclear_input(&self) -> Option<UnclearInput> {
        if let Sending::Unclear(why) = self.sending { Some(why) } else { None }
    }

    /// Whether the client's connection may outlive the destination's. The client thinks that it has one to the proxy, and
    /// its next request may be for another host.
    pub fn can_go_on(&self) -> bool {
        self.is_between_requests() && self.has_whole_responses() && !self.responses.is_close_expected()
    }

    fn has_whole_responses(&self) -> bool {
        self.responses.are_complete() && self.unwritten == 0
    }

    /// Whether the client has sent this destination its last request, and has the responses or will never read them.
    fn is_over(&self) -> bool {
        match self.sending {
            _ if self.has_write_failed || self.is_closed => false,
            Sending::Nothing | Sending::Elsewhere if self.has_whole_responses() => true,
            Sending::Elsewhere => self.client.input.is_gone(),
            _ => false,
        }
    }

    /// Whether the relay has had all the input that it is to get.
    fn has_input_ended(&self) -> bool {
        match self.sending {
            Sending::Nothing => true,
            _ if self.is_closed => self.is_between_requests(),
            _ => self.is_over(),
        }
    }

    fn is_between_requests(&self) -> bool {
        match &self.sending {
            Sending::Head | Sending::Elsewhere => true,
            Sending::AfterUpgrade => self.responses.have_switched() != Some(true),
            _ => false,
        }
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    /// Makes bytes ready for the relay, unless its input has ended.
    fn poll_outgoing(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.reader = Some(cx.waker().clone());
        while self.outgoing.is_empty() && !self.has_input_ended() {
            match self.step().map_err(io::Error::other)? {
                Step::Advanced => {}
                Step::NeedsInput => {
                    if !ready!(self.client.input.poll_fill(cx)) {
                        if let Some(error) = self.client.input.error() {
                            return Poll::Ready(Err(error));
                        }
                        self.sending = Sending::Nothing;
                    }
                }
                Step::NeedsResponse => {
                    let input = &mut self.client.input;
                    if !input.has_room() || input.has_ended() {
                        return Poll::Pending;
                    }
                    // Reading on shows whether the client has left.
                    ready!(input.poll_fill(cx));
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    fn step(&mut self) -> Result<Step, UnclearInput> {
        let input = &mut self.client.input.buffer;
        match &mut self.sending {
            Sending::Unclear(why) => return Err(*why),
            Sending::Body { body, is_upgrade, .. } if body.has_ended() => {
                self.sending = if *is_upgrade { Sending::AfterUpgrade } else { Sending::Head };
            }
            _ if input.is_empty() => {
                // An idle connection keeps no buffer.
                *input = Default::default();
                return Ok(Step::NeedsInput);
            }
            Sending::Head => return Ok(self.start_request()),
            Sending::Body { may_be_skipped: true, .. }
                if self.responses.are_decided() && Request::may_start(input) =>
            {
                self.sending = Sending::Unclear(UnclearInput::SkippedBody);
            }
            Sending::Body { body, may_be_skipped, .. } => {
                *may_be_skipped = false;
                match body.follow(input) {
                    Ok(len) => self.outgoing = input.split_to(len).freeze(),
                    Err(BadChunk) => self.sending = Sending::Unclear(UnclearInput::BadChunk),
                }
            }
            Sending::AfterUpgrade => match self.responses.have_switched() {
                Some(true) => self.sending = Sending::Switched,
                Some(false) => self.sending = Sending::Head,
                None => return Ok(Step::NeedsResponse),
            },
            Sending::Switched => self.outgoing = input.split().freeze(),
            Sending::Elsewhere | Sending::Nothing => return Ok(Step::NeedsResponse),
        }
        Ok(Step::Advanced)
    }

    /// Takes the head of the next request, if that is for this destination.
    fn start_request(&mut self) -> Step {
        let input = &mut self.client.input.buffer;
        self.sending = Sending::Elsewhere;
        let request = match Request::peek(input) {
            Ok(Some(request)) => request,
            Ok(None) => {
                self.sending = Sending::Head;
                return Step::NeedsInput;
            }
            Err(_) => return Step::Advanced,
        };
        let is_change = request.is_change();
        if let Ok(Wish::PassOn(outgoing)) = request.wish
            && outgoing.authority == self.authority
        {
            input.advance(request.len);
            self.responses.expect(Asked { method: request.method, is_change, is_last: outgoing.is_last });
            self.outgoing = outgoing.head.into();
            self.sending = Sending::Body {
                body: outgoing.body,
                is_upgrade: outgoing.is_upgrade,
                may_be_skipped: outgoing.expects_consent,
            };
        }
        Step::Advanced
    }
}

impl AsyncRead for &Visit<'_, '_> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        space: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.over.is_cancelled() {
            return Poll::Ready(Ok(()));
        }
        let mut state = self.state();
        ready!(state.poll_outgoing(cx))?;
        let len = state.outgoing.len().min(space.remaining());
        space.put_slice(&state.outgoing.split_to(len));
        self.end_if_over(&state);
        Poll::Ready(Ok(()))
    }
}

impl ClientReader for &Visit<'_, '_> {
    fn presence(&self) -> Presence {
        if self.over.is_cancelled() { Presence::Gone } else { self.state().client.input.presence() }
    }
}

/// A write that is pending must be repeated with the same bytes, as `write_all` does. Once the visit is over, the client's
/// connection is no longer this destination's to write to, or to end.
impl AsyncWrite for &Visit<'_, '_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.over.is_cancelled() {
            return Poll::Ready(Ok(bytes.len()));
        }
        let mut state = self.state();
        if state.unwritten == 0 {
            state.unwritten = state.responses.follow(bytes);
        }
        let wanted = &bytes[..state.unwritten];
        if wanted.is_empty() {
            return Poll::Ready(Ok(bytes.len()));
        }
        let written = ready!(Pin::new(&mut state.client.writer).poll_write(cx, wanted));
        match written {
            Ok(len) => state.unwritten -= len,
            Err(_) => state.has_write_failed = true,
        }
        self.end_if_over(&state);
        if state.is_holding_input() {
            state.wake_reader();
        }
        Poll::Ready(written)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.state().client.writer).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.over.is_cancelled() {
            return Poll::Ready(Ok(()));
        }
        let mut state = self.state();
        state.is_closed = true;
        if state.is_between_requests() {
            // The relay then ends, and its caller decides whether the connection does.
            state.wake_reader();
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut state.client.writer).poll_shutdown(cx)
    }
}
