//! The pool's policy on a pretend clock, with pretend sessions.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Sessions;
use super::members::SessionKey;
use super::policy::{Policy, PoolAction, PoolEvent, WaiterId, Want};
use crate::base::clock;
use crate::base::failure::Kind;
use crate::tunnel::transport::session::{Condition, Snapshot};

const SECOND: Duration = Duration::from_secs(1);
const START_TIME: Duration = Duration::from_millis(200);
const HOLD: Duration = Duration::from_secs(60);
const IDLE: Snapshot = Snapshot {
    condition: Condition::Ready,
    streams: 0,
    refusals_in_a_row: 0,
    is_multiplexed: true,
    is_charged: false,
    mending: None,
};

/// How the pretend AWS answers a start.
#[derive(Clone, Copy)]
enum StartOutcome {
    Opens(Snapshot),
    Fails(Kind),
    Hangs,
}

struct DrivenPolicy {
    policy: Policy,
    now: Instant,
    aws: StartOutcome,
    /// When each start in progress is answered.
    starting: Vec<Instant>,
    starts: u64,
    sessions: BTreeMap<SessionKey, Snapshot>,
    waiters: u64,
    answers: BTreeMap<WaiterId, Result<SessionKey, Kind>>,
}

impl DrivenPolicy {
    fn new(plan: Sessions, stays_open: bool) -> Self {
        let now = clock::now();
        Self {
            policy: Policy::new(now, plan, stays_open),
            now,
            aws: StartOutcome::Opens(IDLE),
            starting: Default::default(),
            starts: 0,
            sessions: BTreeMap::new(),
            waiters: 0,
            answers: BTreeMap::new(),
        }
    }

    /// A pool with its sessions open, and a connection on the first.
    fn open(plan: Sessions) -> Self {
        let mut pool = Self::new(plan, true);
        pool.connect();
        pool.run_for(10 * SECOND);
        pool
    }

    fn connect(&mut self) -> WaiterId {
        self.waiters += 1;
        let id = WaiterId(self.waiters);
        let want = Want { needs_stream: true, retry_for: HOLD, limit: Some(HOLD) };
        self.tell(PoolEvent::Wanted(id, want));
        id
    }

    fn tell(&mut self, input: PoolEvent) {
        self.policy.handle(self.now, input);
        while let Some(action) = self.policy.poll_action(self.now) {
            match action {
                PoolAction::Start { count, .. } => self.starting.extend(vec![self.now + START_TIME; count]),
                PoolAction::Assign(id, key) => {
                    assert!(self.answers.insert(id, Ok(key)).is_none(), "{id:?} was answered twice");
                    let session = self.sessions.get_mut(&key).expect("an open session");
                    session.streams += 1;
                    if !session.is_multiplexed {
                        session.condition = Condition::Spent;
                    }
                    self.policy.handle(self.now, PoolEvent::Changed(key, *session));
                }
                PoolAction::Fail(id, failure) => {
                    assert!(self.answers.insert(id, Err(failure.kind)).is_none())
                }
                PoolAction::Retire(key) => assert!(self.sessions.remove(&key).is_some()),
                PoolAction::Notify(_) => {}
            }
        }
        assert!(self.policy.deadline().is_none_or(|at| at > self.now), "the pool would spin");
    }

    fn change(&mut self, key: u64, change: impl FnOnce(&mut Snapshot)) {
        let session = self.sessions.get_mut(&SessionKey(key)).expect("an open session");
        change(session);
        let input = PoolEvent::Changed(SessionKey(key), *session);
        self.tell(input);
    }

    fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            let answer_at =
                if matches!(self.aws, StartOutcome::Hangs) { None } else { self.starting.first().copied() };
            self.now =
                answer_at.into_iter().chain(self.policy.deadline()).fold(end, Instant::min).max(self.now);
            let input = match self.aws {
                _ if answer_at.is_none_or(|at| at > self.now) => PoolEvent::Cancelled(WaiterId(0)),
                StartOutcome::Opens(session) => {
                    self.sessions.insert(SessionKey(self.starts), session);
                    PoolEvent::Started(Ok((SessionKey(self.starts), session)))
                }
                StartOutcome::Fails(kind) => PoolEvent::Started(Err(kind.because("it was told to"))),
                StartOutcome::Hangs => unreachable!("it gives no answer"),
            };
            if matches!(input, PoolEvent::Started(_)) {
                self.starting.remove(0);
                self.starts += 1;
            }
            self.tell(input);
        }
    }

    fn answer(&self, id: WaiterId) -> Option<Result<u64, Kind>> {
        self.answers.get(&id).map(|answer| answer.map(|SessionKey(key)| key))
    }

    fn open_sessions(&self) -> Vec<u64> {
        self.sessions.keys().map(|key| key.0).collect()
    }
}

#[test]
fn connections_that_arrive_together_start_one_session() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
    let ids = [(); 20].map(|()| pool.connect());
    pool.run_for(SECOND);
    assert_eq!((ids.map(|id| pool.answer(id)), pool.starts), ([Some(Ok(0)); 20], 1));
}

#[test]
fn a_query_goes_to_the_spare_which_ends_after_a_minute_unused() {
    let mut pool = DrivenPolicy::open(Sessions::AsNeeded);
    pool.change(0, |session| session.condition = Condition::Saturated);
    pool.run_for(SECOND);
    let query = pool.connect();
    assert_eq!(pool.answer(query), Some(Ok(1)));
    pool.change(1, |session| session.streams = 0);
    pool.run_for(150 * SECOND);
    assert_eq!(pool.open_sessions(), [0, 1], "it is still the only one with room");
    pool.change(0, |session| session.condition = Condition::Ready);
    pool.run_for(29 * SECOND);
    assert_eq!(pool.open_sessions(), [0, 1]);
    pool.run_for(SECOND);
    assert_eq!((pool.open_sessions(), pool.starts), (vec![0], 2));
}

#[test]
fn only_a_pool_that_need_not_stay_open_shrinks_to_nothing() {
    for (stays_open, left) in [(true, 1), (false, 0)] {
        let mut pool = DrivenPolicy::new(Sessions::AsNeeded, stays_open);
        pool.connect();
        pool.run_for(600 * SECOND);
        pool.change(0, |session| session.streams = 0);
        pool.run_for(61 * SECOND);
        assert_eq!((pool.sessions.len(), pool.policy.deadline()), (left, None));
    }
}

#[test]
fn a_charged_session_gets_no_spare_and_is_kept_for_an_hour_unused() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, false);
    pool.aws = StartOutcome::Opens(Snapshot { is_charged: true, ..IDLE });
    pool.connect();
    pool.run_for(SECOND);
    pool.change(0, |session| session.condition = Condition::Saturated);
    let second = pool.connect();
    pool.run_for(600 * SECOND);
    assert_eq!(pool.answer(second), Some(Ok(0)));
    pool.change(0, |session| *session = Snapshot { is_charged: true, ..IDLE });
    pool.run_for(3599 * SECOND);
    assert_eq!(pool.open_sessions(), [0]);
    pool.run_for(SECOND);
    assert_eq!((pool.sessions.len(), pool.starts), (0, 1));
}

#[test]
fn a_day_of_refusals_costs_few_charged_sessions() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
    pool.aws = StartOutcome::Opens(Snapshot { refusals_in_a_row: 3, is_charged: true, ..IDLE });
    for _ in 0..8640 {
        pool.connect();
        pool.run_for(10 * SECOND);
    }
    assert!((24..60).contains(&pool.starts), "{} starts in a day", pool.starts);
}

#[test]
fn a_fixed_number_is_made_up_after_long_throttling_with_no_further_connection() {
    let mut pool = DrivenPolicy::new(Sessions::Exactly(8), true);
    pool.connect();
    pool.starting[1..].iter_mut().for_each(|answered_at| *answered_at += 30 * SECOND);
    pool.run_for(SECOND);
    pool.aws = StartOutcome::Fails(Kind::Throttled);
    pool.run_for(600 * SECOND);
    assert_eq!(pool.sessions.len(), 1);
    pool.aws = StartOutcome::Opens(IDLE);
    pool.run_for(61 * SECOND);
    assert_eq!(pool.sessions.len(), 8);
}

#[test]
fn a_connection_is_held_for_a_minute_whether_starts_fail_or_hang() {
    for (aws, kind) in [
        (StartOutcome::Fails(Kind::TargetAbsent), Kind::TargetAbsent),
        (StartOutcome::Hangs, Kind::Unreachable),
    ] {
        let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
        pool.aws = aws;
        let id = pool.connect();
        pool.run_for(HOLD - Duration::from_millis(1));
        assert_eq!(pool.answer(id), None);
        pool.run_for(Duration::from_millis(1));
        assert_eq!(pool.answer(id), Some(Err(kind)));
        assert!(pool.starts < 45, "{} starts", pool.starts);
    }
}

#[test]
fn a_denial_is_not_retried() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
    pool.aws = StartOutcome::Fails(Kind::Denied);
    let id = pool.connect();
    pool.run_for(600 * SECOND);
    assert_eq!((pool.answer(id), pool.starts), (Some(Err(Kind::Denied)), 1));
}

#[test]
fn one_session_gets_a_second_only_after_five_seconds_of_resuming_or_three_refusals() {
    let mut pool = DrivenPolicy::open(Sessions::Exactly(1));
    for condition in [Condition::Saturated, Condition::Stalled] {
        pool.change(0, |session| session.condition = condition);
        let id = pool.connect();
        pool.run_for(600 * SECOND);
        assert_eq!((pool.answer(id), pool.starts), (Some(Ok(0)), 1));
    }

    let since = pool.now;
    pool.change(0, |session| session.condition = Condition::Resuming { since });
    let id = pool.connect();
    pool.run_for(5 * SECOND);
    assert_eq!(pool.starts, 1);
    pool.run_for(START_TIME);
    assert_eq!(pool.answer(id), Some(Ok(1)));

    let mut pool = DrivenPolicy::open(Sessions::Exactly(1));
    pool.change(0, |session| session.refusals_in_a_row = 3);
    let id = pool.connect();
    pool.run_for(SECOND);
    assert_eq!((pool.answer(id), pool.open_sessions()), (Some(Ok(1)), vec![1]));
}

#[test]
fn endless_refusals_replace_the_session_about_once_a_minute() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
    pool.aws = StartOutcome::Opens(Snapshot { refusals_in_a_row: 3, ..IDLE });
    for _ in 0..3600 {
        pool.connect();
        pool.run_for(SECOND);
    }
    assert!((60..130).contains(&pool.starts), "{} starts in an hour", pool.starts);
}

#[test]
fn full_sessions_take_no_connections_and_are_added_to_only_up_to_the_limit() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
    pool.aws = StartOutcome::Opens(Snapshot { condition: Condition::Full, streams: 512, ..IDLE });
    let id = pool.connect();
    pool.run_for(30 * SECOND);
    assert_eq!((pool.answer(id), pool.starts), (None, 4));
    pool.change(2, |session| session.condition = Condition::Ready);
    assert_eq!(pool.answer(id), Some(Ok(2)));
}

#[test]
fn without_smux_connections_take_turns_for_as_long_as_it_takes() {
    let mut pool = DrivenPolicy::new(Sessions::AsNeeded, true);
    pool.aws = StartOutcome::Opens(Snapshot { is_multiplexed: false, ..IDLE });
    let [first, second] = [pool.connect(), pool.connect()];
    pool.run_for(600 * SECOND);
    assert_eq!([first, second].map(|id| pool.answer(id)), [Some(Ok(0)), None]);
    pool.change(0, |session| session.condition = Condition::Ended { failed: false });
    pool.run_for(SECOND);
    assert_eq!(pool.answer(second), Some(Ok(1)));
}

#[test]
fn in_seeded_schedules_every_connection_is_answered_once_within_its_minute() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let plan = if rng.bool() { Sessions::AsNeeded } else { Sessions::Exactly(rng.usize(1..5)) };
        let mut pool = DrivenPolicy::new(plan, rng.bool());
        for _ in 0..200 {
            let conditions = [
                Condition::Ready,
                Condition::Saturated,
                Condition::Stalled,
                Condition::Full,
                Condition::Resuming { since: pool.now },
                Condition::Ended { failed: rng.bool() },
            ];
            let answers = [
                StartOutcome::Opens(IDLE),
                StartOutcome::Fails(Kind::Unreachable),
                StartOutcome::Fails(Kind::Denied),
                StartOutcome::Hangs,
            ];
            match (rng.u8(..4), rng.choice(pool.open_sessions())) {
                (0, _) => pool.aws = rng.choice(answers).unwrap(),
                (1, Some(key)) => pool.change(key, |session| {
                    session.condition = rng.choice(conditions).unwrap();
                    (session.streams, session.refusals_in_a_row) = (rng.usize(..3), rng.usize(..4));
                }),
                _ => {
                    pool.connect();
                }
            }
            pool.run_for(Duration::from_millis(rng.u64(..3000)));
        }
        pool.run_for(HOLD);
        assert_eq!(pool.answers.len() as u64, pool.waiters, "schedule {seed}");
    }
}
