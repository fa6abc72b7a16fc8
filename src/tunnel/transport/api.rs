//! All that a session needs from outside this process.
//!
//! [`Aws`] is the real thing. The tests have another in memory, so that they can run the byte's path on a paused clock.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Sink, Stream};
use tokio::sync::watch;
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::aws::Aws;
use crate::aws::net::WebSocket;
use crate::aws::quota::{self, Quotas};
use crate::aws::ssm::{SessionRequest, Ticket};
use crate::aws::targets::Directory;
use crate::base::failure::Failure;
use crate::base::os;
use crate::protocol::{DataKey, MAX_MESSAGE};

/// A call that is under way.
pub type Call<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// Session Manager, as one identity sees it. No method waits for its turn in a quota, since the caller decides who goes
/// first.
pub trait SessionApi: Directory {
    /// Waits until there are credentials. That may involve the user, so it stays outside the calls' time limits.
    fn authenticate(&self) -> Call<'_, ()>;

    /// Starts a session, and returns its id and the ticket for its first link.
    fn start<'a>(&'a self, request: &'a SessionRequest) -> Call<'a, (String, Ticket)>;

    /// Gets a new ticket, or `None` if the session is over. A failure of the kind `Lost` means that it may be.
    fn resume<'a>(&'a self, id: &'a str) -> Call<'a, Option<Ticket>>;

    /// Ends a session. One that has ended already is no failure.
    fn terminate<'a>(&'a self, id: &'a str) -> Call<'a, ()>;

    fn open_link<'a>(&'a self, ticket: &'a Ticket) -> Call<'a, Box<dyn MessageSocket>>;

    /// Gets the key of an encrypted session, bound to `context`.
    fn data_key<'a>(&'a self, key_id: &'a str, context: &'a [(&'a str, &'a str)]) -> Call<'a, DataKey>;

    fn quotas(&self) -> &Quotas;

    /// The failure of a call that its caller has stopped waiting for.
    fn no_answer(&self) -> Failure;

    /// Acts on a hint about the network, which only ever saves time.
    fn advise(&self, advice: Advice) -> BoxFuture<'_, ()>;

    /// A channel that changes when the machine wakes from sleep, which few links survive.
    fn wake_ups(&self) -> watch::Receiver<()>;
}

/// What a session knows about the connections that its next calls will use.
#[derive(Debug, Clone, Copy)]
pub enum Advice {
    /// A call is coming, and then a link.
    ExpectLink,
    ExpectCall,
    /// A link broke, and whatever broke it may have broken idle connections too.
    DropIdleConnections,
}

/// An open websocket.
pub trait MessageSocket:
    Stream<Item = Result<Message, Error>> + Sink<Message, Error = Error> + Send + Unpin
{
    /// Sets how many bytes must arrive to wake the reader, who needs a timer while that is more than 1. Returns whether
    /// to read once more before waiting.
    fn set_low_water_mark(&mut self, bytes: u16) -> bool;
}

impl MessageSocket for WebSocket {
    fn set_low_water_mark(&mut self, bytes: u16) -> bool {
        self.get_mut().tcp().set_low_water_mark(bytes)
    }
}

impl SessionApi for Aws {
    fn authenticate(&self) -> Call<'_, ()> {
        Box::pin(async {
            self.require_credentials_and_region().await?;
            Ok(())
        })
    }

    fn start<'a>(&'a self, request: &'a SessionRequest) -> Call<'a, (String, Ticket)> {
        self.start_session(request).boxed()
    }

    fn resume<'a>(&'a self, id: &'a str) -> Call<'a, Option<Ticket>> {
        self.resume_session(id).boxed()
    }

    fn terminate<'a>(&'a self, id: &'a str) -> Call<'a, ()> {
        self.terminate_session(id).boxed()
    }

    fn open_link<'a>(&'a self, ticket: &'a Ticket) -> Call<'a, Box<dyn MessageSocket>> {
        Box::pin(async {
            let socket = self.open_data_channel(ticket, MAX_MESSAGE).await?;
            Ok(Box::new(socket) as Box<dyn MessageSocket>)
        })
    }

    fn data_key<'a>(&'a self, key_id: &'a str, context: &'a [(&'a str, &'a str)]) -> Call<'a, DataKey> {
        Box::pin(async {
            let (plaintext, ciphertext) = self.generate_data_key(key_id, context).await?;
            Ok(DataKey { plaintext, ciphertext })
        })
    }

    fn quotas(&self) -> &Quotas {
        &quota::OF_THIS_PROCESS
    }

    fn no_answer(&self) -> Failure {
        Aws::no_answer(self)
    }

    fn advise(&self, advice: Advice) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            match advice {
                Advice::ExpectLink => self.connect_ahead_of_session().await,
                Advice::ExpectCall => {
                    self.connect_ahead_of_call().await;
                }
                Advice::DropIdleConnections => self.drop_kept_connections(),
            }
        })
    }

    fn wake_ups(&self) -> watch::Receiver<()> {
        os::wake_ups()
    }
}
