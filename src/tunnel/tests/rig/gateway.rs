//! One session's gateway: its links, the messages in transit, and the rules that it holds the client to.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Sink, Stream};
use serde_json::{Value, json};
use ssm_sim::message::{self, CHANNEL_CLOSED, INPUT, MAX_DATA};
use tokio::time::{Instant, sleep};
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::agent::MemoryAgent;
use super::world::{AgentVersion, Impairment, Surroundings, World, WorldState};
use crate::aws::ssm::{SessionRequest, Ticket};
use crate::tunnel::transport::api::MessageSocket;

const MAX_PER_SECOND: usize = 1000;
/// How many messages the sockets between the gateway and the client hold.
const MAX_UNREAD: usize = 1024;
/// How long the gateway takes to notice a link that has gone silent.
const NOTICE_SILENCE_AFTER: Duration = Duration::from_secs(30);

/// A session as AWS sees it.
pub struct HostedSession {
    pub node: String,
    pub agent: MemoryAgent,
    /// Every link that it has had. Only the last can be in use.
    pub links: Vec<GatewayLink>,
    index: usize,
    /// The token that has yet to be used, and how many there have been.
    token: Option<String>,
    tickets: u32,
    ended: Option<String>,
    has_told_client: bool,
    in_transit: BTreeMap<(Instant, u64), Packet>,
    packets: u64,
    /// When each data message of the last second came.
    last_second: VecDeque<Instant>,
    task: Option<Waker>,
}

/// The gateway's end of a websocket.
#[derive(Default)]
pub struct GatewayLink {
    pub pings: usize,
    is_admitted: bool,
    is_over: bool,
    silent_since: Option<Instant>,
    unread: VecDeque<Result<Message, Error>>,
    reader: Option<Waker>,
}

/// The client's end of a websocket.
pub struct MemoryLink {
    world: World,
    session: usize,
    link: usize,
}

#[derive(Clone)]
enum Packet {
    ToAgent(message::Message),
    ToClient { link: usize, message: Message },
}

impl HostedSession {
    pub fn new(index: usize, request: &SessionRequest, version: AgentVersion) -> Self {
        Self {
            node: request.target.clone(),
            agent: MemoryAgent::new(request, version),
            links: Vec::new(),
            index,
            token: None,
            tickets: 0,
            ended: None,
            has_told_client: false,
            in_transit: BTreeMap::new(),
            packets: 0,
            last_second: VecDeque::new(),
            task: None,
        }
    }

    pub fn new_ticket(&mut self) -> Ticket {
        self.tickets += 1;
        let token = self.token.insert(format!("token {}", self.tickets)).clone();
        Ticket { url: self.index.to_string().into(), token: token.into(), needs_signature: false }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    pub fn seems_connected(&self) -> bool {
        let Some(link) = self.links.last() else { return false };
        match link.silent_since {
            Some(since) => since.elapsed() < NOTICE_SILENCE_AFTER,
            None => link.is_admitted && !link.is_over,
        }
    }

    /// Ends the session, which drops whatever the agent holds. An empty reason is a clean end.
    pub fn end(&mut self, reason: &str) {
        self.ended.get_or_insert_with(|| reason.to_owned());
        self.agent.hang_up();
    }

    /// Breaks the link, with all that is on it.
    pub fn cut(&mut self) {
        self.end_link(Err(ProtocolError::ResetWithoutClosingHandshake.into()));
    }

    /// Closes the link, as the gateway does about hourly.
    pub fn close_link(&mut self) {
        self.end_link(Ok(Message::Close(None)));
    }

    /// Makes the link drop everything from now on, with no sign of it.
    pub fn silence_link(&mut self) {
        if let Some(link) = self.links.last_mut()
            && !link.is_over
        {
            link.silent_since.get_or_insert_with(Instant::now);
        }
    }

    pub fn wake(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }

    fn end_link(&mut self, last: Result<Message, Error>) {
        let Some(link) = self.links.last_mut() else { return };
        link.deliver(last);
        link.is_over = true;
        self.in_transit.clear();
    }

    /// Moves everything on to the present, and returns when there will be more to do.
    fn advance(&mut self, cx: &mut Context<'_>, surroundings: &mut Surroundings) -> Option<Instant> {
        let now = Instant::now();
        while let Some(entry) = self.in_transit.first_entry()
            && entry.key().0 <= now
        {
            match entry.remove() {
                Packet::ToAgent(message) => self.agent.receive(message),
                Packet::ToClient { link, message } => self.links[link].deliver(Ok(message)),
            }
        }
        let mut agent_deadline = None;
        if !self.has_ended() {
            let is_backed_up =
                self.links.last().is_some_and(|link| !link.is_over && link.unread.len() >= MAX_UNREAD);
            agent_deadline = self.agent.advance(cx, surroundings, is_backed_up);
            while let Some(frame) = self.agent.poll_transmit() {
                self.send_to_client(frame, surroundings);
            }
            if let Some(reason) = self.agent.poll_end() {
                self.end(&reason);
            }
        }
        self.announce_end(surroundings);
        let arrival = self.in_transit.first_key_value().map(|(&(at, _), _)| at);
        [arrival, agent_deadline].into_iter().flatten().min()
    }

    fn send_to_client(&mut self, frame: Bytes, surroundings: &mut Surroundings) {
        if self.links.last().is_some_and(|link| link.is_admitted) {
            let packet = Packet::ToClient { link: self.links.len() - 1, message: Message::Binary(frame) };
            self.carry(packet, surroundings.to_client, surroundings);
        }
    }

    /// Tells the client that the session has ended, behind all that is on its way there.
    fn announce_end(&mut self, surroundings: &Surroundings) {
        let Some(reason) = &self.ended else { return };
        if self.has_told_client || !self.links.last().is_some_and(|link| link.is_admitted && !link.is_over) {
            return;
        }
        self.has_told_client = true;
        let closed = message::Message::control(CHANNEL_CLOSED, json!({ "Output": reason }).to_string());
        let link = self.links.len() - 1;
        let delay = surroundings.round_trip / 2 + surroundings.to_client.jitter;
        self.arrive_after(delay, Packet::ToClient { link, message: Message::binary(closed.encode()) });
        self.arrive_after(delay, Packet::ToClient { link, message: Message::Close(None) });
    }

    fn receive(&mut self, link: usize, message: Message, surroundings: &mut Surroundings) {
        if self.links[link].is_over || self.links[link].silent_since.is_some() {
            return;
        }
        match message {
            Message::Text(opening) => {
                let opening: Value = serde_json::from_str(&opening).unwrap();
                assert_eq!(
                    opening["TokenValue"].as_str(),
                    self.token.take().as_deref(),
                    "the token is not fresh"
                );
                self.links[link].is_admitted = true;
                self.has_told_client = false;
                self.agent.on_client_connected();
            }
            Message::Ping(payload) => {
                self.links[link].pings += 1;
                self.arrive_after(
                    surroundings.round_trip,
                    Packet::ToClient { link, message: Message::Pong(payload) },
                );
            }
            Message::Binary(frame) => {
                assert!(self.links[link].is_admitted, "a message came before the token");
                let message = message::Message::decode(frame).unwrap();
                if message.kind == INPUT {
                    self.check_limits(&message);
                }
                self.carry(Packet::ToAgent(message), surroundings.to_agent, surroundings);
            }
            other => panic!("the client sent {other:?}"),
        }
        self.wake();
    }

    fn check_limits(&mut self, message: &message::Message) {
        let now = Instant::now();
        self.last_second.push_back(now);
        while self.last_second.pop_front_if(|at| now - *at >= Duration::from_secs(1)).is_some() {}
        assert!(self.last_second.len() <= MAX_PER_SECOND, "the rate limit is broken");
        assert!(message.payload.len() <= MAX_DATA, "a payload is too large");
    }

    fn carry(&mut self, packet: Packet, impairment: Impairment, surroundings: &mut Surroundings) {
        let rng = &mut surroundings.rng;
        if rng.f64() < impairment.loss {
            return;
        }
        let one_way = surroundings.round_trip / 2;
        if rng.f64() < impairment.duplication {
            self.arrive_after(one_way + impairment.jitter.mul_f64(rng.f64()), packet.clone());
        }
        self.arrive_after(one_way + impairment.jitter.mul_f64(rng.f64()), packet);
    }

    fn arrive_after(&mut self, delay: Duration, packet: Packet) {
        self.packets += 1;
        self.in_transit.insert((Instant::now() + delay, self.packets), packet);
    }
}

impl GatewayLink {
    fn deliver(&mut self, message: Result<Message, Error>) {
        if self.is_over || self.silent_since.is_some() {
            return;
        }
        self.unread.push_back(message);
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

/// Runs a session's gateway and agent.
pub async fn run(world: World, index: usize) {
    let mut timer = pin!(sleep(Duration::ZERO));
    poll_fn(|cx| {
        let mut state = world.lock();
        let WorldState { sessions, surroundings, .. } = &mut *state;
        let session = &mut sessions[index];
        session.task = Some(cx.waker().clone());
        if let Some(deadline) = session.advance(cx, surroundings) {
            timer.as_mut().reset(deadline);
            if deadline <= Instant::now() || timer.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        world.changed.notify_waiters();
        Poll::Pending
    })
    .await
}

pub fn open_link(world: &World, session: usize) -> MemoryLink {
    let links = &mut world.lock().sessions[session].links;
    links.push(GatewayLink::default());
    MemoryLink { world: world.clone(), session, link: links.len() - 1 }
}

impl Stream for MemoryLink {
    type Item = Result<Message, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let session = &mut self.world.lock().sessions[self.session];
        let link = &mut session.links[self.link];
        let Some(message) = link.unread.pop_front() else {
            link.reader = Some(cx.waker().clone());
            return Poll::Pending;
        };
        if link.unread.len() + 1 == MAX_UNREAD {
            session.wake();
        }
        Poll::Ready(Some(message))
    }
}

impl Sink<Message> for MemoryLink {
    type Error = Error;

    fn poll_ready(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn start_send(self: Pin<&mut Self>, message: Message) -> Result<(), Error> {
        let WorldState { sessions, surroundings, .. } = &mut *self.world.lock();
        sessions[self.session].receive(self.link, message, surroundings);
        Ok(())
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }
}

impl MessageSocket for MemoryLink {
    fn set_low_water_mark(&mut self, _: u16) -> bool {
        false
    }
}

impl Drop for MemoryLink {
    fn drop(&mut self) {
        let session = &mut self.world.lock().sessions[self.session];
        session.links[self.link].is_over = true;
        session.wake();
    }
}
