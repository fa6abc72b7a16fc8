//! The HTTP side of a proxy: CONNECT, requests for whole URLs, and the auto-config script.
//!
//! A direct connection is the judge, so messages pass as they are. They are followed only because a client may ask for
//! another host in its next request, and one host's requests must never reach another.

mod body;
mod head;
mod pages;
mod request;
mod responses;
mod visit;

use std::net::SocketAddr;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;

use bytes::Buf;
use tokio::time::timeout;
use tracing::debug;

use super::client::ProxyClient;
use super::{GREETING_TIME, ProxyFront};
use crate::aws::net::host_and_port;
use crate::base::failure::Kind;
use crate::base::parse::unbracket;
use crate::tunnel::local::failures::Hangup;
use crate::tunnel::local::relay::Relayed;
use crate::tunnel::local::router::{ClientHalves, RefusalReason, RouteRefusal, Upstream};
use request::{Authority, BadRequest, Request, Wish};
use visit::Visit;

/// A connection to the proxy on which HTTP is spoken.
pub struct HttpClient<'v, 'c> {
    pub proxy: &'v ProxyFront,
    pub client: &'v mut ProxyClient<'c>,
    /// The address at which the client reached us.
    pub address: Option<SocketAddr>,
}

/// What a visit left behind.
struct VisitEnd {
    relayed: Relayed,
    /// Whether the client had finished with the destination, and so may go on to another.
    is_over: bool,
    /// Whether it may go on although the destination has closed.
    can_go_on: bool,
    has_had_output: bool,
    /// The method of a request that may change something, and has had no answer.
    unanswered_change: Option<String>,
    is_holding_input: bool,
}

impl HttpClient<'_, '_> {
    /// Serves the client to its end.
    pub async fn serve(mut self) -> Hangup {
        loop {
            if let Break(hangup) = self.serve_next().await {
                return hangup;
            }
        }
    }

    /// Serves the next request, and those for the same destination that follow it.
    async fn serve_next(&mut self) -> ControlFlow<Hangup> {
        let request = match timeout(GREETING_TIME, self.next_request()).await {
            Ok(Ok(Some(request))) => request,
            // Another protocol has no request to lose, but one that is too long may be any.
            Ok(Err(bad @ BadRequest::NotHttp)) => return Break(self.refuse_bad(bad, None).await),
            Ok(Err(bad)) => return Break(self.refuse_bad(bad, Some("request")).await),
            Ok(Ok(None)) | Err(_) => {
                debug!("closed a connection to the proxy that had no whole request");
                return Break(Hangup::Close);
            }
        };
        let change = if request.is_change() { Some(request.method.as_str()) } else { None };
        let hangup = match request.wish {
            Ok(Wish::PassOn(outgoing)) => return self.pass_on(&outgoing.authority, change).await,
            Ok(Wish::Tunnel(Authority { host, port })) => {
                self.client.input.buffer.advance(request.len);
                let answer = |refusal: Option<&RouteRefusal>| match refusal {
                    Some(refusal) => pages::refusal_page(self.proxy, refusal),
                    None => pages::CONNECTED.to_vec(),
                };
                self.proxy.tunnel(self.client, &host, port, answer).await
            }
            Ok(Wish::Page(path)) => {
                let page = pages::own_page(self.proxy, &path, self.address);
                self.client.turn_away(&page, self.proxy.stop()).await;
                Hangup::Close
            }
            Err(bad) => self.refuse_bad(bad, change).await,
        };
        Break(hangup)
    }

    /// Waits for the head of a request, and leaves it in the client's input.
    async fn next_request(&mut self) -> Result<Option<Request>, BadRequest> {
        let input = &mut self.client.input;
        loop {
            let request = Request::peek(&mut input.buffer)?;
            if request.is_some() || !input.fill(self.proxy.stop()).await {
                return Ok(request);
            }
        }
    }

    /// Connects to a destination, and carries the requests for it. `change` is the first one's method, if that may
    /// change something.
    async fn pass_on(&mut self, authority: &Authority, change: Option<&str>) -> ControlFlow<Hangup> {
        let cut_off = |method: &str| {
            let destination = host_and_port(unbracket(&authority.host), authority.port);
            format!("a {method} to {destination} was cut off before it was answered")
        };
        let upstream = match self.proxy.open(self.client, &authority.host, authority.port).await {
            Some(Ok(upstream)) => upstream,
            Some(Err(refusal)) => return Break(self.refuse(&refusal, change.map(cut_off)).await),
            None => return Break(change.map_or(Hangup::Reset, |method| self.proxy.lose(cut_off(method)))),
        };
        let end = self.visit(upstream, authority).await;
        let loss = end.unanswered_change.as_deref().map(cut_off);
        let is_cut_by_stop = self.proxy.stop().is_cancelled() && !self.client.input.has_ended();
        let goes_on = match end.relayed {
            Relayed::Complete => end.is_over || end.can_go_on,
            Relayed::Dropped => end.is_over,
            Relayed::Failed(_) | Relayed::BrokenOff { .. } | Relayed::InputLost(_) => false,
        };
        if goes_on {
            self.proxy.failures.record(Relayed::Complete);
            return Continue(());
        }
        let hangup = match (end.relayed, loss) {
            (Relayed::Dropped | Relayed::Failed(_), Some(loss)) if is_cut_by_stop => self.proxy.lose(loss),
            // After a response, a client takes a reset for a kept connection that has closed, and knows what to do.
            (Relayed::Failed(failure) | Relayed::InputLost(failure), loss) if !end.has_had_output => {
                let reason = match failure.kind {
                    Kind::Usage => RefusalReason::BadRequest,
                    _ => RefusalReason::HostUnreachable,
                };
                let refusal = self.proxy.report(reason.because(failure));
                self.refuse(&refusal, loss).await
            }
            (relayed, _) => self.proxy.failures.record(relayed),
        };
        if end.is_holding_input && self.client.input.is_left_behind().await {
            return Break(
                self.proxy.lose("its client left before the last of its requests could be sent".into()),
            );
        }
        Break(hangup)
    }

    /// Relays requests and responses, until the client has finished with the destination or either has left.
    async fn visit(&mut self, upstream: Upstream, authority: &Authority) -> VisitEnd {
        let kind = self.client.kind;
        let visit = Visit::new(self.client, authority.clone());
        let stop = self.proxy.stop().child_token();
        let relayed = {
            let client = ClientHalves { reader: &mut &visit, writer: &mut &visit, kind };
            let mut relaying = pin!(upstream.relay(client, &stop));
            tokio::select! {
                biased;
                relayed = &mut relaying => relayed,
                () = visit.over.cancelled() => {
                    if visit.is_settled() {
                        Relayed::Complete
                    } else {
                        stop.cancel();
                        relaying.await
                    }
                }
            }
        };
        let state = visit.state();
        let relayed = match (relayed, state.unclear_input()) {
            (_, Some(why)) => Relayed::Failed(Kind::Usage.because(why.to_string())),
            (Relayed::InputLost(failure), _) if !state.responses.is_input_at_stake() => {
                Relayed::Failed(failure)
            }
            // An HTTP client knows whether its response was whole.
            (Relayed::BrokenOff { failure, .. }, _) => Relayed::Failed(failure),
            (relayed, _) => relayed,
        };
        VisitEnd {
            relayed,
            is_over: visit.over.is_cancelled(),
            can_go_on: state.can_go_on(),
            has_had_output: state.responses.have_begun(),
            unanswered_change: state.responses.unanswered_change().map(str::to_owned),
            is_holding_input: state.is_holding_input(),
        }
    }

    /// Refuses a request that is not valid. `change` names it, if it may have changed something.
    async fn refuse_bad(&mut self, bad: BadRequest, change: Option<&str>) -> Hangup {
        let refusal = self.proxy.refuse_request(bad.to_string());
        let loss =
            change.map(|name| format!("its client left before it could learn that its {name} was refused"));
        self.refuse(&refusal, loss).await
    }

    /// Answers with a refusal, and reports the `loss` if the client never reads that.
    async fn refuse(&mut self, refusal: &RouteRefusal, loss: Option<String>) -> Hangup {
        let page = pages::refusal_page(self.proxy, refusal);
        let parting = self.client.turn_away(&page, self.proxy.stop()).await;
        match loss {
            Some(loss) if !parting.was_told => self.proxy.lose(loss),
            _ => Hangup::Close,
        }
    }
}
