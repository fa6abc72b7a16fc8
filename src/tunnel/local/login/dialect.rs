//! What each engine supplies to a login.

use super::caller::Caller;
use super::port::LoginPort;
use super::secured::SecuredStream;
use super::upstream::Upstream;
use crate::base::failure::Failure;
use crate::protocol::database::Malformed;

/// The steps of a login in which the engines differ.
pub trait Dialect {
    /// The state of the talk with one client, on which the form of an error depends.
    type Exchange;
    /// What a client that has given the password asks for.
    type Request;
    /// What lets other connections cancel this one's query, for as long as it is held.
    type CancelKey;

    /// Returns once a client can be greeted.
    async fn begin(&self) -> Self::Exchange;

    /// Talks to a client until it has given the password. It never dials.
    async fn admit(
        &self,
        exchange: &mut Self::Exchange,
        caller: &mut Caller<'_>,
        port: &LoginPort,
    ) -> Result<Self::Request, Rejection>;

    /// Logs in to the database. The stream's first output is the end of the client's own login.
    async fn log_in(
        &self,
        exchange: &Self::Exchange,
        request: Self::Request,
        upstream: &Upstream<'_>,
    ) -> Result<(SecuredStream, Self::CancelKey), NoLogin>;

    /// Encodes an error that ends a login.
    fn error(exchange: &Self::Exchange, denies_access: bool, text: &str) -> Vec<u8>;
}

/// Why a client was not admitted.
pub enum Rejection {
    /// It has left, as one does that must ask its user for the password.
    Left,
    Denied(String),
    Malformed(Malformed),
    /// Its login could not go on, as when its time ran out.
    Invalid(String),
}

/// Why a client that was admitted gets no session in the database.
pub enum NoLogin {
    Failed(Failure),
    /// The exchange is over, and this is the last of it for the client. It may be the database's own error.
    Over(Vec<u8>),
}

impl From<Failure> for NoLogin {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
