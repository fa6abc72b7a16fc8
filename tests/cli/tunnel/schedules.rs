//! Seeded schedules over the whole path, against one promise: the bytes arrived, or the loss was reported.
//!
//! Each has an agent of some age, a network with some faults, a destination that may be slow or talkative, clients
//! that half-close or leave, and something that happens at a random moment. `SCHEDULES=FIRST..END` plays others.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use harness::{Finished, Process, Rig, Run, Signal, eventually, random_bytes};
use ssm_sim::{Loss, Options, TARGET, Target, servers};

const AGENTS: [&str; 3] = ["3.3.4851.0", "3.1.1927.0", "3.0.196.0"];
/// A request starts with its seed, its length and the length of the reply that it asks for.
const HEADER: usize = 24;

#[test]
fn the_bytes_arrive_or_the_loss_is_reported() {
    let range = std::env::var("SCHEDULES").unwrap_or("0..60".into());
    let (first, end) = range.split_once("..").expect("FIRST..END");
    let (next, end) = (AtomicU64::new(first.parse().unwrap()), end.parse().unwrap());
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                seeds.take_while(|&seed| seed < end).for_each(|seed| Schedule::new(seed).play());
            });
        }
    });
}

#[derive(Debug)]
struct Schedule {
    seed: u64,
    command: Command,
    agent: &'static str,
    round_trip: Duration,
    loss: f64,
    /// The destination's pause after each read.
    pause: Duration,
    is_talkative: bool,
    requests: Vec<Request>,
    event: Event,
    event_after: Duration,
    /// Whether `--linger` ends each reply. Otherwise the destination closes once it has replied.
    lingers: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Command {
    Forward,
    Exec,
    Stdio { smux: bool },
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Event {
    Cut,
    AgentAway,
    Stop,
    /// These two may lose input.
    StopTwice,
    EndSession,
}

#[derive(Debug, Clone, Copy)]
struct Request {
    seed: u64,
    len: usize,
    /// With none, the client closes its socket and leaves. Otherwise it half-closes.
    reply_len: Option<usize>,
}

impl Schedule {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let commands =
            [Command::Forward, Command::Forward, Command::Exec, Command::Stdio { smux: rng.bool() }];
        let command = rng.choice(commands).unwrap();
        let count = if command == Command::Forward { rng.u64(1..5) } else { 1 };
        let requests = (0..count).map(|number| Request {
            seed: seed * 100 + number,
            len: HEADER + (rng.usize(..600_000) >> (rng.u8(..3) * 6)),
            reply_len: (command != Command::Exec && rng.bool()).then(|| rng.usize(..60_000)),
        });
        let events =
            [Event::Cut, Event::AgentAway, Event::Stop, Event::Stop, Event::StopTwice, Event::EndSession];
        let requests: Vec<_> = requests.collect();
        let reads_but_gets_no_reply =
            matches!(command, Command::Stdio { .. }) && requests[0].reply_len.is_none();
        let agent = rng.choice(AGENTS).unwrap();
        // An agent that can't multiplex tells of a destination's close only in an SSH session.
        let hides_the_close = agent == AGENTS[2] && command != Command::Stdio { smux: false };
        Self {
            seed,
            command,
            requests,
            agent,
            round_trip: Duration::from_millis(rng.choice([0, 20, 100]).unwrap()),
            loss: rng.choice([0.0, 0.0, 0.02]).unwrap(),
            pause: Duration::from_millis(rng.choice([0, 0, 30]).unwrap()),
            is_talkative: rng.bool(),
            event: rng.choice(events).unwrap(),
            event_after: Duration::from_millis(rng.u64(..3000) >> rng.u8(..5)),
            lingers: rng.bool() || reads_but_gets_no_reply || hides_the_close,
        }
    }

    fn play(&self) {
        let rig = Rig::with(Options { seed: self.seed, ..Options::default() });
        let loss = Loss { loss: self.loss, duplicate: self.loss, reorder: self.loss, ..Loss::default() };
        rig.sim.set(|it| (it.round_trip, it.to_agent, it.to_client) = (self.round_trip, loss.clone(), loss));
        rig.sim.add_target(Target::new(TARGET).agent(self.agent));
        let (server, arrived) = self.destination();
        let linger = if self.lingers { "--linger 2s" } else { "" };
        let options = format!("--port {} {linger}", server.port());
        let arguments = format!("--target {TARGET} {options}");
        let (finished, replies) = match self.command {
            Command::Forward => self.play_forward(&rig, &options),
            Command::Exec => {
                rig.write("input", self.requests[0].bytes());
                let steps = "connect {host}:{port} send-file input close say written";
                let mut process = rig.tunnel(&format!("exec {arguments} -- stand-in {steps}")).start();
                process.stdout_line();
                (self.interfere(&rig, &mut process, || ()), vec![None])
            }
            Command::Stdio { smux } => {
                let document = if smux { "--document AWS-StartPortForwardingSession" } else { "" };
                let mut process = rig.tunnel(&format!("stdio {arguments} {document}")).start();
                let (mut stdin, input) = (process.take_stdin(), self.requests[0].bytes());
                thread::spawn(move || stdin.write_all(&input));
                rig.sim.wait_for("a session", |view| view.sessions.iter().any(|it| it.from_client.bytes > 0));
                let finished = self.interfere(&rig, &mut process, || ());
                // A signal drops the reply by the user's own wish, and a raw session can't tell its end from a close.
                let is_complete =
                    finished.code == Some(0) && !self.is_stopped() && self.event != Event::EndSession;
                let reply = is_complete.then(|| finished.stdout.clone());
                (finished, vec![reply])
            }
        };
        rig.sim.wait_for("every session to end", |view| view.all_ended());
        eventually("the destination to finish", || (Arc::strong_count(&arrived) == 2).then_some(()));
        self.check(&finished, &arrived.lock().unwrap(), &replies);
    }

    /// Returns also each reply that ended cleanly.
    fn play_forward(&self, rig: &Rig, options: &str) -> (Finished, Vec<Option<Vec<u8>>>) {
        let mut forward = rig.forward(options);
        let send = |request: &Request| {
            let mut client = forward.connect();
            client.write_all(&request.bytes()).unwrap();
            client.shutdown(Shutdown::Write).unwrap();
            let client = request.reply_len.map(|_| client);
            thread::spawn(move || {
                let mut reply = Vec::new();
                client?.read_to_end(&mut reply).ok().map(|_| reply)
            })
        };
        let clients: Vec<_> = self.requests.iter().map(send).collect();
        let all_done =
            || eventually("the clients", || clients.iter().all(|it| it.is_finished()).then_some(()));
        let finished = self.interfere(rig, &mut forward.process, all_done);
        (finished, clients.into_iter().map(|client| client.join().unwrap()).collect())
    }

    /// Lets the event happen, and then waits for the process to end.
    fn interfere(&self, rig: &Rig, process: &mut Process, wait_for_clients: impl Fn()) -> Finished {
        thread::sleep(self.event_after);
        let set_loss = |loss| rig.sim.set(|it| (it.to_agent.loss, it.to_client.loss) = (loss, loss));
        match self.event {
            Event::Cut => rig.sim.all_sessions().cut(),
            Event::AgentAway => {
                set_loss(1.0);
                thread::sleep(Duration::from_millis(2500));
                set_loss(self.loss);
            }
            Event::EndSession => rig.sim.all_sessions().end("The target is rebooting"),
            Event::Stop => process.signal(Signal::SIGTERM),
            Event::StopTwice => {
                [Signal::SIGTERM, Signal::SIGHUP].into_iter().for_each(|it| process.signal(it))
            }
        }
        if self.command == Command::Forward && !self.is_stopped() {
            wait_for_clients();
            process.signal(Signal::SIGTERM);
        }
        process.wait()
    }

    fn check(&self, finished: &Finished, arrived: &[Vec<u8>], replies: &[Option<Vec<u8>>]) {
        let context = format!("{self:#?}\nexit {:?}, and stderr:\n{}", finished.code, finished.stderr);
        let is_reported = finished.code != Some(0);
        // For `exec`, whose command has ended, even one signal cuts the delivery short.
        let may_lose = matches!(
            (self.event, self.command),
            (Event::StopTwice | Event::EndSession, _) | (Event::Stop, Command::Exec)
        );
        for (request, reply) in self.requests.iter().zip(replies) {
            let has_arrived = arrived.contains(&request.bytes());
            assert!(has_arrived || is_reported, "{request:?} was lost in silence in {context}");
            assert!(has_arrived || may_lose, "{request:?} was lost for no reason in {context}");
            let is_whole = reply.as_ref().map(|reply| reply.ends_with(&request.reply()));
            assert_ne!(is_whole, Some(false), "the reply to {request:?} was cut in silence in {context}");
            let is_owed = request.reply_len.is_some() && !may_lose && !self.is_stopped();
            assert!(
                is_whole.is_some() || !is_owed,
                "the reply to {request:?} was lost for no reason in {context}"
            );
        }
    }

    fn is_stopped(&self) -> bool {
        matches!(self.event, Event::Stop | Event::StopTwice)
    }

    /// Starts a server that reads each request, replies, and closes or waits for the end. Its threads each hold the list.
    fn destination(&self) -> (servers::Server, Arc<Mutex<Vec<Vec<u8>>>>) {
        let (arrived, pause, is_talkative) = (Arc::<Mutex<Vec<_>>>::default(), self.pause, self.is_talkative);
        let list = arrived.clone();
        let closes = !self.lingers;
        let server = servers::serve(move |stream| {
            let (list, mut data) = (list.clone(), Vec::new());
            let served = serve(&stream, &mut data, pause, is_talkative, closes);
            list.lock().unwrap().push(data);
            served
        });
        (server, arrived)
    }
}

fn serve(
    mut stream: &TcpStream,
    data: &mut Vec<u8>,
    pause: Duration,
    is_talkative: bool,
    closes: bool,
) -> std::io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    while let len @ 1.. = stream.read(&mut buffer)? {
        data.extend(&buffer[..len]);
        // A destination that is slow to read and says nothing would be silent for longer than the linger period.
        let request = Request::parse(data);
        if is_talkative || (!pause.is_zero() && request.is_some_and(|it| it.reply_len.is_some())) {
            let _ = stream.write_all(b"progress\n");
        }
        if let Some(request) = request.filter(|request| request.len == data.len()) {
            let _ = stream.write_all(&request.reply());
            if closes && request.reply_len.is_some() {
                break;
            }
        }
        thread::sleep(pause);
    }
    Ok(())
}

impl Request {
    fn bytes(&self) -> Vec<u8> {
        let header = [self.seed, self.len as u64, self.reply_len.map_or(u64::MAX, |len| len as u64)];
        [header.map(u64::to_be_bytes).concat(), random_bytes(self.seed, self.len - HEADER)].concat()
    }

    fn parse(data: &[u8]) -> Option<Self> {
        let [seed, len, reply_len] = data.as_chunks().0.first_chunk()?.map(u64::from_be_bytes);
        Some(Self {
            seed,
            len: len as usize,
            reply_len: (reply_len != u64::MAX).then_some(reply_len as usize),
        })
    }

    fn reply(&self) -> Vec<u8> {
        random_bytes(self.seed + 1, self.reply_len.unwrap_or(0))
    }
}
