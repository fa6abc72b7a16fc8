//! Both sides of a login to PostgreSQL.

use super::caller::Caller;
use super::cancel_keys::{CancelKeys, OpenKey};
use super::dialect::{Dialect, NoLogin, Rejection};
use super::port::LoginPort;
use super::secured::SecuredStream;
use super::upstream::Upstream;
use crate::base::failure::{Failure, Kind};
use crate::protocol::database::postgres::{self, Opening, Reply};
use crate::protocol::database::{MAX_LOGIN_MESSAGE, Malformed};
use crate::tunnel::transport::stream::RemoteStream;

const INVALID_AUTHORIZATION: &str = "28000";
const CONNECTION_FAILURE: &str = "08006";
/// How many messages may open a connection: a request for each kind of encryption, and the one that counts.
const MAX_OPENINGS: usize = 3;

/// The state of a port that leads to PostgreSQL.
#[derive(Default)]
pub struct Postgres {
    /// The keys of its connections. A request to cancel has no password, so only one with such a key is passed on.
    cancel_keys: CancelKeys<Vec<u8>, ()>,
}

/// A client's first message, which the database gets as it is.
pub enum Request {
    Startup(Vec<u8>),
    Cancel(Vec<u8>),
}

impl Dialect for Postgres {
    type Exchange = ();
    type Request = Request;
    type CancelKey = Option<OpenKey<Vec<u8>, ()>>;

    async fn begin(&self) {}

    async fn admit(
        &self,
        (): &mut (),
        caller: &mut Caller<'_>,
        port: &LoginPort,
    ) -> Result<Request, Rejection> {
        if caller.is_starting_tls().await? {
            caller.accept_tls(&port.certificate).await?;
        }
        for _ in 0..MAX_OPENINGS {
            let message = read_from_client::<4>(caller).await?;
            match Opening::parse(&message)? {
                Opening::SslRequest if !caller.has_tls() => {
                    caller.write(&[postgres::ACCEPTED]).await?;
                    caller.accept_tls(&port.certificate).await?;
                }
                Opening::SslRequest | Opening::GssRequest => caller.write(&[postgres::DECLINED]).await?,
                Opening::Cancel { key } if self.cancel_keys.get(&key.into()).is_some() => {
                    return Ok(Request::Cancel(message));
                }
                // The database would not answer either.
                Opening::Cancel { .. } => return Err(Rejection::Left),
                Opening::Startup { user } => {
                    caller.require_privacy()?;
                    // It is the method of RDS's own IAM login, and the only one that every driver has.
                    caller.write(postgres::PASSWORD_REQUEST).await?;
                    let answer = read_from_client::<5>(caller).await?;
                    port.check(user, postgres::parse_password(&answer)?, |password| password.into()).await?;
                    return Ok(Request::Startup(message));
                }
            }
        }
        Err(Malformed("startup message").into())
    }

    async fn log_in(
        &self,
        (): &(),
        request: Request,
        upstream: &Upstream<'_>,
    ) -> Result<(SecuredStream, Self::CancelKey), NoLogin> {
        match request {
            Request::Startup(startup) => self.start_up(&startup, upstream).await,
            Request::Cancel(message) => {
                let stream = connect(upstream).await?;
                stream.queue(&message);
                // A client sends its next query once this connection has closed, which must not be before the cancel.
                let _ = upstream.read(&stream, 1).await;
                Err(NoLogin::Over(Vec::new()))
            }
        }
    }

    fn error((): &(), denies_access: bool, text: &str) -> Vec<u8> {
        postgres::fatal_error(if denies_access { INVALID_AUTHORIZATION } else { CONNECTION_FAILURE }, text)
    }
}

impl Postgres {
    async fn start_up(
        &self,
        startup: &[u8],
        upstream: &Upstream<'_>,
    ) -> Result<(SecuredStream, Option<OpenKey<Vec<u8>, ()>>), NoLogin> {
        let token = upstream.token().await?;
        let mut stream = connect(upstream).await?;
        stream.queue(startup);
        let mut for_client = Vec::new();
        let mut cancel_key = None;
        while for_client.len() <= MAX_LOGIN_MESSAGE {
            let message = read_from_database(&stream, upstream).await?;
            match Reply::parse(&message).map_err(|it| upstream.malformed(it))? {
                Reply::WantsClearPassword => {
                    stream.queue(&postgres::password_message(token.secret.expose()));
                    continue;
                }
                Reply::WantsAnotherMethod => {
                    let failure = Kind::Denied.because("it asks for a password, and not for an IAM token");
                    let hint = "turn IAM authentication on for the database, and grant rds_iam to the user";
                    return Err(upstream.failed(failure).hint(hint).into());
                }
                Reply::Error(error) if error.denies_access() || token.is_quoted_in(&message) => {
                    return Err(upstream.denied(&error.message, &token).into());
                }
                Reply::Error(_) => return Err(NoLogin::Over([for_client, message].concat())),
                Reply::Ready => {
                    stream.prepend_output(&[for_client, message].concat());
                    return Ok((stream, cancel_key));
                }
                Reply::CancelKey(key) => cancel_key = Some(self.cancel_keys.insert(key.into(), ())),
                Reply::Other if token.is_quoted_in(&message) => continue,
                Reply::Other => {}
            }
            for_client.extend(message);
        }
        Err(upstream.malformed(Malformed("answer to the login")).into())
    }
}

async fn connect(upstream: &Upstream<'_>) -> Result<SecuredStream, Failure> {
    let ask_for_tls = |stream: SecuredStream| async {
        stream.queue(postgres::SSL_REQUEST);
        match upstream.read_array(&stream).await? {
            [postgres::ACCEPTED] => Ok((stream, ())),
            [postgres::DECLINED] => Err(upstream.no_tls()),
            // Its text is not shown, since anyone on the way may have written it.
            [postgres::ERROR_RESPONSE] => {
                Err(upstream.failed(Kind::Destination.because("it could not take another connection")))
            }
            _ => Err(upstream.malformed(Malformed("answer to a request for TLS"))),
        }
    };
    upstream.connect(ask_for_tls).await.map(|(stream, ())| stream)
}

/// Reads a whole message, whose header of `N` bytes ends with its length.
async fn read_from_client<const N: usize>(caller: &mut Caller<'_>) -> Result<Vec<u8>, Rejection> {
    let header = caller.read::<N>().await?;
    caller.read_onto(header.into(), postgres::body_len(&header)?).await
}

async fn read_from_database(stream: &SecuredStream, upstream: &Upstream<'_>) -> Result<Vec<u8>, Failure> {
    let header = upstream.read(stream, 5).await?;
    let len = postgres::body_len(&header).map_err(|it| upstream.malformed(it))?;
    Ok([header, upstream.read(stream, len).await?].concat())
}
