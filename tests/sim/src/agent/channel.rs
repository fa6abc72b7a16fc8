//! The agent's end of the data channel: numbering, acknowledging, resending and pacing.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{self, Instant, MissedTickBehavior};

use super::cipher::Cipher;
use crate::gateway::Session;
use crate::message::{Acknowledgement, INPUT, MAX_DATA, Message, OUTPUT, PAUSE_PUBLICATION, payload};
use crate::world::Lock;

const RESEND_INTERVAL: Duration = Duration::from_millis(100);
const LAST_ACKNOWLEDGEMENTS: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(2);

/// Timers fire late, so a sender that has fallen this far behind its pace may catch up.
const PACE_SLACK: Duration = Duration::from_millis(5);

/// The client's messages, in order and once each.
pub struct Input {
    messages: mpsc::Receiver<Delivery>,
    /// Used when the next message is asked for, which shows that the last has been dealt with.
    in_hand: Option<oneshot::Sender<()>>,
}

pub type Delivery = (Message, oneshot::Sender<()>);

impl Input {
    pub fn channel() -> (mpsc::Sender<Delivery>, Self) {
        let (sender, messages) = mpsc::channel(1);
        (sender, Self { messages, in_hand: None })
    }

    pub async fn recv(&mut self) -> Option<Message> {
        self.in_hand.take().map(|in_hand| in_hand.send(()));
        let (message, in_hand) = self.messages.recv().await?;
        self.in_hand = Some(in_hand);
        Some(message)
    }
}

pub struct Channel {
    pub session: Arc<Session>,
    state: Lock<State>,
    cipher: OnceLock<Cipher>,
}

struct State {
    stage: Stage,
    next_sequence: u64,
    /// With when each was last sent. There is no send window, so this has no bound.
    unacknowledged: BTreeMap<u64, (Message, Instant)>,
    /// By the gateway. Any message from the client ends it.
    is_paused: bool,
    rng: Rng,
}

#[derive(Clone, Copy)]
enum Stage {
    /// Anything but the handshake is acknowledged and thrown away.
    Handshaking,
    /// Nothing is there to take input yet, so the next in order is ignored and not acknowledged.
    Starting,
    Listening {
        from: Instant,
    },
}

impl Channel {
    pub fn new(session: Arc<Session>, rng: Rng) -> Self {
        let state = State {
            stage: Stage::Handshaking,
            next_sequence: 0,
            unacknowledged: BTreeMap::new(),
            is_paused: false,
            rng,
        };
        Self { session, state: Lock::new(state), cipher: OnceLock::new() }
    }

    pub fn encrypt_with(&self, cipher: Cipher) -> &Cipher {
        self.cipher.get_or_init(|| cipher)
    }

    /// Gives `None` if the session is encrypted and `data` is not.
    pub fn decrypt(&self, data: &[u8]) -> Option<Vec<u8>> {
        self.cipher.get().map_or_else(|| Some(data.to_vec()), |cipher| cipher.open(data))
    }

    pub fn end_handshake(&self) {
        self.state.lock().stage = Stage::Starting;
    }

    /// Starts to take input, though usually not at once: the real agent missed 32 first messages of 40.
    pub fn listen(&self) {
        let deaf = self.session.world.settings.lock().deaf_after_handshake;
        let mut state = self.state.lock();
        let delay = if state.rng.u8(..40) < 32 { deaf } else { Duration::ZERO };
        state.stage = Stage::Listening { from: Instant::now() + delay };
    }

    pub fn send(&self, payload_type: u32, payload: impl Into<Bytes>) {
        if self.session.is_ended() {
            return;
        }
        let payload = match (self.cipher.get(), payload_type) {
            (Some(cipher), payload::DATA | payload::STDERR | payload::EXIT_CODE) => {
                cipher.seal(&payload.into()).into()
            }
            _ => payload.into(),
        };
        let mut state = self.state.lock();
        let sequence = state.next_sequence;
        let flags = u64::from(sequence == 0);
        let message = Message { flags, ..Message::data(OUTPUT, sequence, payload_type, payload) };
        state.next_sequence += 1;
        state.unacknowledged.insert(sequence, (message.clone(), Instant::now()));
        self.session.note(|info| info.unacknowledged = state.unacknowledged.len());
        if !state.is_paused {
            self.session.relay_to_client(message);
        }
    }

    pub fn is_paused(&self) -> bool {
        self.state.lock().is_paused
    }

    /// Sends all that `source` gives, at the agent's pace, whether or not the client is there to receive it.
    pub async fn pump(&self, source: impl AsyncRead + Unpin) {
        self.pump_through(source, <[u8]>::to_vec).await;
    }

    /// Does the same, but sends what `filter` makes of each read, if that is anything.
    pub async fn pump_through(
        &self,
        mut source: impl AsyncRead + Unpin,
        mut filter: impl FnMut(&[u8]) -> Vec<u8>,
    ) {
        let mut buffer = [0; MAX_DATA];
        let mut due = Instant::now();
        while let Ok(length @ 1..) = source.read(&mut buffer).await {
            self.await_room().await;
            let data = filter(&buffer[..length]);
            if !data.is_empty() {
                self.send(payload::DATA, data);
            }
            let now = Instant::now();
            due = due.max(now - PACE_SLACK) + self.session.world.settings.lock().agent_pace;
            if due > now {
                time::sleep_until(due).await;
            }
        }
    }

    pub async fn await_room(&self) {
        while self.session.is_backed_up() || self.is_paused() {
            time::sleep(POLL).await;
        }
    }

    /// Waits while the client is not reading, but not for a pause.
    pub async fn await_reader(&self) {
        while self.session.is_backed_up() {
            time::sleep(POLL).await;
        }
    }

    /// One loop takes data and acknowledgements alike, so both stop while nothing reads `in_order`.
    ///
    /// Data that comes in order is acknowledged once it is passed on, and data that comes early at once.
    pub async fn receive(
        &self,
        mut inbox: mpsc::UnboundedReceiver<Message>,
        in_order: mpsc::Sender<Delivery>,
        repeats_acknowledgements: bool,
    ) -> Infallible {
        let (mut expected, mut early) = (0, BTreeMap::new());
        while let Some(message) = inbox.recv().await {
            self.state.lock().is_paused = message.kind == PAUSE_PUBLICATION;
            if message.kind != INPUT {
                self.take_acknowledgement(&message);
                continue;
            }
            let (stage, acknowledgement) = (self.state.lock().stage, message.acknowledgement());
            match message.sequence.cmp(&expected) {
                Ordering::Less if !repeats_acknowledgements => continue,
                Ordering::Less => {}
                Ordering::Equal if stage.is_deaf() => continue,
                Ordering::Equal if pass_on(message.clone(), stage, &in_order).await => expected += 1,
                Ordering::Equal => continue,
                Ordering::Greater => drop(early.insert(message.sequence, message)),
            }
            self.session.relay_to_client(acknowledgement);
            while let Some(message) = early.remove(&expected) {
                expected += 1;
                pass_on(message, stage, &in_order).await;
            }
        }
        future::pending().await
    }

    fn take_acknowledgement(&self, message: &Message) {
        if let Ok(Acknowledgement { sequence, .. }) = serde_json::from_slice(&message.payload) {
            let mut state = self.state.lock();
            state.unacknowledged.remove(&sequence);
            self.session.note(|info| info.unacknowledged = state.unacknowledged.len());
        }
    }

    /// Resends only the oldest message, which is why a gap takes so long to mend.
    pub async fn resend(&self) -> Infallible {
        let mut ticks = time::interval(RESEND_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let timeout = self.session.world.settings.lock().round_trip + RESEND_INTERVAL / 2;
            if let State { is_paused: false, unacknowledged, .. } = &mut *self.state.lock()
                && let Some((oldest, sent)) = unacknowledged.values_mut().next()
                && sent.elapsed() > timeout
                && !self.session.is_backed_up()
            {
                *sent = Instant::now();
                self.session.relay_to_client(oldest.clone());
            }
        }
    }

    pub async fn await_last_acknowledgements(&self) {
        let deadline = Instant::now() + LAST_ACKNOWLEDGEMENTS;
        while !self.state.lock().unacknowledged.is_empty() && Instant::now() < deadline {
            time::sleep(POLL).await;
        }
    }
}

/// Returns false for data that nothing took.
async fn pass_on(message: Message, stage: Stage, in_order: &mpsc::Sender<Delivery>) -> bool {
    let (kind, (in_hand, dealt_with)) = (message.payload_type, oneshot::channel());
    let is_answer = matches!(kind, payload::HANDSHAKE_RESPONSE | payload::CHALLENGE_RESPONSE);
    if matches!(stage, Stage::Handshaking) && !is_answer {
        return true;
    }
    in_order.send((message, in_hand)).await.ok();
    kind != payload::DATA || dealt_with.await.is_ok()
}

impl Stage {
    fn is_deaf(self) -> bool {
        match self {
            Self::Handshaking => false,
            Self::Starting => true,
            Self::Listening { from } => Instant::now() < from,
        }
    }
}
