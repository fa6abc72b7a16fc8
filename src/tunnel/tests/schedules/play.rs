//! Plays a schedule, and records what each client and each destination saw.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::debug;

use super::plan::{CHATTER, LINGER, Manner, Mishap, PlannedExchange, Schedule};
use crate::base::failure::{Failure, Kind};
use crate::tunnel::SessionSpec;
use crate::tunnel::local::connection::ClientKind;
use crate::tunnel::tests::rig::log::{self, LoggedLine};
use crate::tunnel::tests::rig::{Fault, HostedSession, Operation, Rig, Socket, SocketRef, World};

/// Longer than any destination takes over what is left in its socket.
const DESTINATIONS_FINISH_TIME: Duration = Duration::from_secs(30);

/// All that came of a schedule.
pub struct Played {
    /// What each client saw, unless the tunnel was stopping before it came.
    pub clients: Vec<Option<ClientView>>,
    /// What each connection to the destination brought it.
    pub arrived: Vec<Vec<u8>>,
    pub exit: Result<(), Failure>,
    /// Whether the stop ended with connections that it had not finished.
    pub was_cut_short: bool,
    pub sessions_left_open: usize,
    pub log: Vec<LoggedLine>,
}

pub struct ClientView {
    /// Whether any of its calls failed, which tells it that something was lost.
    pub saw_error: bool,
    /// Whether it was told, with no error, that there is no more output.
    pub saw_clean_end: bool,
    pub received: Vec<u8>,
    /// What the tunnel logged about this connection.
    pub log: Vec<LoggedLine>,
    socket: SocketRef,
}

type Arrivals = Arc<Mutex<Vec<Vec<u8>>>>;

pub async fn play(schedule: &Schedule, rig: &mut Rig) -> Played {
    configure(schedule, rig);
    let arrived = Arrivals::default();
    tokio::spawn(serve_destinations(rig.world.clone(), schedule.exchanges.clone(), arrived.clone()));
    let mut played = match schedule.client {
        ClientKind::Stdio => play_stdio(schedule, rig).await,
        ClientKind::Tcp | ClientKind::Pipe => play_forward(schedule, rig).await,
    };
    sleep(DESTINATIONS_FINISH_TIME).await;
    played.arrived = arrived.lock().clone();
    played.sessions_left_open = rig.world.lock().open_sessions();
    played.log = log::lines();
    for client in played.clients.iter_mut().flatten() {
        let Some(task) = client.socket.peer_task() else { continue };
        client.log = played.log.iter().filter(|line| line.task == Some(task)).cloned().collect();
    }
    played
}

fn configure(schedule: &Schedule, rig: &mut Rig) {
    rig.world.change(|world| {
        world.agent = schedule.agent;
        world.surroundings.round_trip = schedule.round_trip;
        world.surroundings.to_agent = schedule.impairment;
        world.surroundings.to_client = schedule.impairment;
    });
    if schedule.lingers {
        rig.spec.linger = Some(LINGER);
    }
    if schedule.is_ssh {
        rig.session_spec().document = Some(SessionSpec::SSH_DOCUMENT.into());
    }
    if schedule.client != ClientKind::Stdio {
        rig.session_spec().sessions = schedule.sessions;
    }
    if schedule.has_connector {
        rig.use_connector(schedule.sessions.least());
    }
}

async fn play_forward(schedule: &Schedule, rig: &mut Rig) -> Played {
    let port = rig.serve(schedule.client);
    port.forward.ready(Duration::ZERO).await.unwrap();
    let rig = &*rig;
    let start = Instant::now();
    let client = async |exchange: &PlannedExchange| {
        sleep_until(start + exchange.starts_at).await;
        if rig.scope.draining().is_cancelled() {
            return None;
        }
        Some(run_client(port.connect(), exchange).await)
    };
    let all_ended = async {
        let last_start = schedule.exchanges.iter().map(|exchange| exchange.starts_at).max().unwrap();
        sleep_until(start + last_start + Duration::from_millis(10)).await;
        port.forward.traffic().all_closed().await;
    };
    let process = async {
        until_first_signal(schedule, start, all_ended).await;
        stop(schedule, rig).await
    };
    let clients = join_all(schedule.exchanges.iter().map(client));
    let (clients, exit) = tokio::select! {
        biased;
        both = async { tokio::join!(clients, process) } => both,
        never = interfere(schedule, rig, start) => never,
    };
    Played::new(clients, exit)
}

async fn play_stdio(schedule: &Schedule, rig: &mut Rig) -> Played {
    let (socket, mut relay) = rig.stdio();
    // The command makes its relay before it first looks for a signal.
    tokio::task::yield_now().await;
    let rig = &*rig;
    let start = Instant::now();
    let process = async {
        let mut outcome = None;
        until_first_signal(schedule, start, async { outcome = Some((&mut relay).await.unwrap()) }).await;
        let stopped = stop(schedule, rig).await;
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => relay.await.unwrap(),
        };
        outcome.and(stopped)
    };
    let (client, exit) = tokio::select! {
        biased;
        both = async { tokio::join!(run_client(socket, &schedule.exchanges[0]), process) } => both,
        never = interfere(schedule, rig, start) => never,
    };
    Played::new(vec![Some(client)], exit)
}

async fn until_first_signal(schedule: &Schedule, start: Instant, all_ended: impl Future<Output = ()>) {
    tokio::select! {
        biased;
        () = all_ended => {}
        () = sleep_until(start + schedule.stop_at.unwrap_or_default()), if schedule.stop_at.is_some() => {}
    }
}

async fn stop(schedule: &Schedule, rig: &Rig) -> Result<(), Failure> {
    debug!("SCHEDULE: a signal");
    match schedule.second_signal_after {
        Some(time) => rig.stop_unless(sleep(time)).await,
        None => rig.stop().await,
    }
}

/// Lets each mishap happen, and never returns.
async fn interfere<T>(schedule: &Schedule, rig: &Rig, start: Instant) -> T {
    let happen = async |&(at, mishap): &(Duration, Mishap)| {
        sleep_until(start + at).await;
        debug!("SCHEDULE: {mishap:?}");
        match mishap {
            Mishap::Cut => rig.each_session(|session| session.cut()),
            Mishap::HourlyClose => rig.each_session(|session| session.close_link()),
            Mishap::SilentLink => rig.each_session(|session| session.silence_link()),
            Mishap::CutOne => {
                rig.world.change(|world| world.sessions.iter_mut().take(1).for_each(HostedSession::cut))
            }
            Mishap::SilenceOne => {
                rig.world
                    .change(|world| world.sessions.iter_mut().take(1).for_each(HostedSession::silence_link));
            }
            Mishap::Wake => rig.wake_machine(),
            Mishap::EndSessions => rig.each_session(|session| session.end("The target is rebooting")),
            Mishap::AgentAway(time) => {
                rig.set_loss(1.0);
                sleep(time).await;
                rig.set_loss(schedule.impairment.loss);
            }
            Mishap::Outage(time) => {
                rig.set_fault(Operation::Resume, Some(Fault::Fail(Kind::Unreachable)));
                rig.each_session(|session| session.cut());
                sleep(time).await;
                rig.set_fault(Operation::Resume, None);
            }
        }
    };
    join_all(schedule.mishaps.iter().map(happen)).await;
    pending().await
}

async fn run_client(socket: Socket, exchange: &PlannedExchange) -> ClientView {
    if exchange.is_hidden {
        socket.hide_presence();
    }
    let saw_error = socket.send(&exchange.request()).await.is_err();
    let mut view = ClientView {
        saw_error,
        saw_clean_end: false,
        received: Vec::new(),
        log: Vec::new(),
        socket: socket.handle(),
    };
    match exchange.manner {
        Manner::Leaves => return view,
        Manner::HalfCloses => socket.half_close(),
        Manner::Converses => {}
    }
    while exchange.manner == Manner::HalfCloses || view.reply().len() < exchange.reply_len {
        match view.socket.read_buf(&mut view.received).await {
            Ok(1..) => continue,
            Ok(0) => view.saw_clean_end = true,
            Err(_) => view.saw_error = true,
        }
        break;
    }
    view
}

async fn serve_destinations(world: World, exchanges: Vec<PlannedExchange>, arrived: Arrivals) {
    loop {
        let dialled = world.wait_for(|world| world.surroundings.dialled.pop_front()).await;
        tokio::spawn(serve(dialled.socket, exchanges.clone(), arrived.clone()));
    }
}

/// Reads a request, and replies. It closes after a reply that only a close can end, and otherwise reads on.
async fn serve(socket: Socket, exchanges: Vec<PlannedExchange>, arrived: Arrivals) {
    let mut data = Vec::new();
    let mut buffer = vec![0; 16 << 10];
    while let Ok(len @ 1..) = socket.handle().read(&mut buffer).await {
        data.extend_from_slice(&buffer[..len]);
        let Some(exchange) = exchanges.get(usize::from(data[0])) else { break };
        if exchange.is_talkative {
            let _ = socket.send(CHATTER).await;
        }
        if data.len() == exchange.request_len && exchange.manner != Manner::Leaves {
            sleep(exchange.reply_delay).await;
            let _ = socket.send(&exchange.reply()).await;
            if exchange.manner == Manner::HalfCloses {
                break;
            }
        }
        if !exchange.read_pause.is_zero() {
            sleep(exchange.read_pause).await;
        }
    }
    arrived.lock().push(data);
}

impl Played {
    fn new(clients: Vec<Option<ClientView>>, exit: Result<(), Failure>) -> Self {
        let was_cut_short =
            exit.as_ref().is_err_and(|failure| failure.message.starts_with("stopped before all input"));
        Self { clients, arrived: Vec::new(), exit, was_cut_short, sessions_left_open: 0, log: Vec::new() }
    }

    /// Whether the log or the final error has these words in it.
    pub fn has_said(&self, words: &str) -> bool {
        self.exit.as_ref().is_err_and(|failure| failure.message.contains(words))
            || self.log.iter().any(|line| line.text.contains(words))
    }

    /// All that two runs of one seed must agree on: every line and its time, and every byte.
    pub fn fingerprint(&self) -> impl PartialEq + std::fmt::Debug {
        let lines: Vec<_> = self.log.iter().map(|line| (line.at, line.text.clone())).collect();
        let received: Vec<_> = self.clients.iter().flatten().map(|client| client.received.clone()).collect();
        (lines, received, self.arrived.clone())
    }
}

impl ClientView {
    /// What it received after the chatter.
    pub fn reply(&self) -> &[u8] {
        let start = self.received.iter().position(|byte| !CHATTER.contains(byte));
        &self.received[start.unwrap_or(self.received.len())..]
    }
}
