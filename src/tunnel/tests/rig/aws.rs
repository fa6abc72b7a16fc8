//! Session Manager's API in memory.

use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::gateway::{self, HostedSession};
use super::world::{CallRecord, Fault, Operation, World};
use crate::aws::quota::Quotas;
use crate::aws::ssm::{SessionRequest, Ticket};
use crate::aws::targets::{Candidate, ContainerChoice, Directory, Target};
use crate::base::failure::{Failure, Kind};
use crate::protocol::DataKey;
use crate::tunnel::transport::api::{Advice, Call, MessageSocket, SessionApi};

/// The API of a [`World`], as one process sees it.
pub struct MemoryApi {
    world: World,
    quotas: Quotas,
    pub wake_ups: watch::Sender<()>,
}

impl MemoryApi {
    pub fn new(world: World) -> Self {
        Self { world, quotas: Quotas::new(), wake_ups: watch::Sender::default() }
    }

    /// Records a call and plays its fault, if it has one.
    async fn receive(&self, operation: Operation) -> Result<(), Failure> {
        self.world.change(|world| world.calls.push(CallRecord { operation, at: Instant::now() }));
        let outcome = self.world.wait_for(|world| match world.faults.get(&operation) {
            Some(Fault::Hang) => None,
            Some(Fault::Fail(kind)) => Some(Err(kind.because(format!("{operation:?} failed with {kind:?}")))),
            None => Some(Ok(())),
        });
        outcome.await
    }

    /// Makes a call that takes a round trip, in the middle of which AWS acts.
    async fn call<T>(
        &self,
        operation: Operation,
        act: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let one_way = self.world.lock().surroundings.round_trip / 2;
        sleep(one_way).await;
        let answer = self.receive(operation).await.and_then(|()| act());
        sleep(one_way).await;
        answer
    }
}

impl SessionApi for MemoryApi {
    fn authenticate(&self) -> Call<'_, ()> {
        Box::pin(self.receive(Operation::Authenticate))
    }

    fn start<'a>(&'a self, request: &'a SessionRequest) -> Call<'a, (String, Ticket)> {
        Box::pin(self.call(Operation::Start, || {
            self.world.change(|world| {
                if !world.nodes.contains(&request.target) {
                    return Err(Kind::TargetAbsent.because(format!("{} is not connected", request.target)));
                }
                let index = world.sessions.len();
                let mut session = HostedSession::new(index, request, world.agent);
                let ticket = session.new_ticket();
                world.sessions.push(session);
                tokio::spawn(gateway::run(self.world.clone(), index));
                Ok((index.to_string(), ticket))
            })
        }))
    }

    fn resume<'a>(&'a self, id: &'a str) -> Call<'a, Option<Ticket>> {
        Box::pin(self.call(Operation::Resume, || {
            self.world.change(|world| match &mut world.sessions[index_of(id)] {
                session if session.has_ended() => Ok(None),
                session if session.seems_connected() => Err(Kind::Lost.because("AWS says that it has ended")),
                session => Ok(Some(session.new_ticket())),
            })
        }))
    }

    fn terminate<'a>(&'a self, id: &'a str) -> Call<'a, ()> {
        Box::pin(self.call(Operation::Terminate, || {
            self.world.change(|world| world.sessions[index_of(id)].end(""));
            Ok(())
        }))
    }

    fn open_link<'a>(&'a self, ticket: &'a Ticket) -> Call<'a, Box<dyn MessageSocket>> {
        Box::pin(self.call(Operation::OpenLink, || {
            Ok(Box::new(gateway::open_link(&self.world, index_of(ticket.url.expose())))
                as Box<dyn MessageSocket>)
        }))
    }

    fn data_key<'a>(&'a self, _: &'a str, _: &'a [(&'a str, &'a str)]) -> Call<'a, DataKey> {
        panic!("the agent doesn't encrypt port sessions")
    }

    fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    fn no_answer(&self) -> Failure {
        Kind::Unreachable.because("AWS did not answer")
    }

    fn advise(&self, _: Advice) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn wake_ups(&self) -> watch::Receiver<()> {
        self.wake_ups.subscribe()
    }
}

impl Directory for MemoryApi {
    fn candidates<'a>(&'a self, _: &'a Target, _: ContainerChoice) -> Call<'a, Vec<Candidate>> {
        Box::pin(self.call(Operation::LookUp, || {
            let online = |id: &String| Candidate { id: id.clone(), is_online: true, detail: String::new() };
            Ok(self.world.lock().nodes.iter().map(online).collect())
        }))
    }

    fn location(&self) -> Result<String, Failure> {
        Ok("memory".into())
    }

    fn listing_hint(&self) -> String {
        "look in `nodes`".into()
    }

    fn near_miss<'a>(&'a self, _: &'a Target) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }
}

/// A session's id and its stream URL are both its index.
fn index_of(id: &str) -> usize {
    id.parse().unwrap()
}
