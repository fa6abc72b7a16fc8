//! Both sides of a login to MySQL or MariaDB.
//!
//! Here the server speaks first, and a client goes by the version and the capabilities in its greeting. A client must not
//! cause a dial before it has given the password, so the port logs in once as it starts, and repeats that greeting.

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::caller::Caller;
use super::cancel_keys::{CancelKeys, OpenKey};
use super::dialect::{Dialect, NoLogin, Rejection};
use super::password::random_bytes;
use super::port::LoginPort;
use super::secured::SecuredStream;
use super::upstream::Upstream;
use crate::aws::Token;
use crate::base::failure::{Failure, Kind};
use crate::protocol::database::Malformed;
use crate::protocol::database::kills::{KillTranslator, MADE_UP_IDS};
use crate::protocol::database::mysql::{self, Greeting, Nonce, Plugin, Reply, Response, ServerError};
use crate::tunnel::transport::stream::RemoteStream;

/// The code of an error that has no other.
const UNKNOWN_ERROR: u16 = 1105;
/// The last of the codes that are set aside for a client's own errors. MariaDB's library takes those that it uses for
/// malformed if a server sends them.
const CLIENT_ERROR: u16 = 2999;
/// How many times a server may ask for a password.
const MAX_CHALLENGES: usize = 4;

/// The state of a port that leads to MySQL.
#[derive(Default)]
pub struct Mysql {
    latest_greeting: Mutex<Option<Greeting>>,
    /// The outcome of the port's own login, from when that has had a greeting or has failed.
    first_contact: SetOnce<Result<(), Failure>>,
    /// The server's id for each connection, by the id that its client was told.
    real_ids: CancelKeys<u32, u32>,
}

/// The state of the talk with one client.
#[derive(Default)]
pub struct Exchange {
    /// The number of the next packet.
    sequence: u8,
    is_with_mysqladmin: bool,
    /// The failure of the port's own login, if the client has waited for that. Its own would fail in the same way.
    awaited_failure: Option<Failure>,
}

/// What a client was told, and what it answered.
pub struct Request {
    greeting: Greeting,
    response: Response,
}

/// A connection on which the server has accepted a login.
struct LoggedIn {
    stream: SecuredStream,
    greeting: Greeting,
    /// The payload with which it said so.
    ok: Bytes,
}

impl Dialect for Mysql {
    type Exchange = Exchange;
    type Request = Request;
    type CancelKey = OpenKey<u32, u32>;

    async fn begin(&self) -> Exchange {
        if self.first_contact.initialized() {
            return Exchange::default();
        }
        Exchange { awaited_failure: self.first_contact.wait().await.clone().err(), ..Exchange::default() }
    }

    async fn admit(
        &self,
        exchange: &mut Exchange,
        caller: &mut Caller<'_>,
        port: &LoginPort,
    ) -> Result<Request, Rejection> {
        let mut greeting = self.latest_greeting.lock().clone().unwrap_or_else(Greeting::provisional);
        greeting.connection_id = self.unused_id();
        greeting.nonce = new_nonce();
        exchange.write(caller, &greeting.encode()).await?;
        let mut payload = exchange.read(caller).await?;
        if mysql::is_ssl_request(&payload) {
            caller.accept_tls(&port.certificate).await?;
            payload = exchange.read(caller).await?;
        }
        let response = Response::parse(&payload)?;
        exchange.is_with_mysqladmin = response.is_from_mysqladmin();
        caller.require_privacy()?;

        let plugin = response.plugin.unwrap_or(greeting.plugin);
        let mut proof = response.proof.clone();
        // A client whose plugin is not the greeting's waits to be asked again.
        if response.can_switch_plugins() && (response.plugin.is_none() || proof.is_empty()) {
            exchange.write(caller, &plugin.switch_request(&greeting.nonce)).await?;
            proof = exchange.read(caller).await?;
        }
        port.check(&response.user, &proof, |password| plugin.proof(password, &greeting.nonce)).await?;
        if plugin == Plugin::CachingSha2 {
            exchange.write(caller, mysql::FAST_AUTH_SUCCESS).await?;
        }
        Ok(Request { greeting, response })
    }

    async fn log_in(
        &self,
        exchange: &Exchange,
        Request { greeting: given, response }: Request,
        upstream: &Upstream<'_>,
    ) -> Result<(SecuredStream, Self::CancelKey), NoLogin> {
        if let Some(failure) = &exchange.awaited_failure {
            return Err(failure.clone().into());
        }
        let minimal = Response::minimal(&upstream.account().user);
        let answer_to = |real: &Greeting| if given.stands_for(real) { &response } else { &minimal };
        let LoggedIn { mut stream, greeting, ok } = match self.authenticate(upstream, answer_to).await {
            Ok(logged_in) => logged_in,
            Err(NoLogin::Over(error)) => return Err(NoLogin::Over(mysql::packet(exchange.sequence, &error))),
            Err(failed) => return Err(failed),
        };
        if !given.stands_for(&greeting) {
            quit(stream, upstream).await;
            let failure =
                Kind::Lost.because("its version has changed, or was not known when this client connected");
            return Err(upstream.failed(failure).hint("connect again").into());
        }

        stream.prepend_output(&mysql::packet(exchange.sequence, &ok));
        let real_ids = self.real_ids.clone();
        let mut translator = KillTranslator::new(response.is_compressed(&greeting));
        stream.filter_input(Box::new(move |input| translator.translate(input, |id| real_ids.get(&id))));
        Ok((stream, self.real_ids.insert(given.connection_id, greeting.connection_id)))
    }

    fn error(exchange: &Exchange, denies_access: bool, text: &str) -> Vec<u8> {
        let (code, state) = if exchange.is_with_mysqladmin {
            // Its `ping` takes any error of a server's for proof that the database is up.
            (CLIENT_ERROR, "HY000")
        } else if denies_access {
            (mysql::ACCESS_DENIED, "28000")
        } else {
            (UNKNOWN_ERROR, "HY000")
        };
        mysql::packet(exchange.sequence, &mysql::error(code, state, text))
    }
}

impl Exchange {
    async fn read(&mut self, caller: &mut Caller<'_>) -> Result<Vec<u8>, Rejection> {
        let (len, sequence) = mysql::parse_header(caller.read().await?);
        self.sequence = sequence.wrapping_add(1);
        mysql::check_login_len(len)?;
        caller.read_onto(Vec::new(), len).await
    }

    async fn write(&mut self, caller: &mut Caller<'_>, payload: &[u8]) -> Result<(), Rejection> {
        let packet = mysql::packet(self.sequence, payload);
        self.sequence = self.sequence.wrapping_add(1);
        caller.write(&packet).await
    }
}

impl Mysql {
    /// Logs in and out, for the sake of the greeting. Only reading that would count towards a ban of the target's address.
    pub async fn learn_greeting(&self, upstream: &Upstream<'_>) {
        let minimal = Response::minimal(&upstream.account().user);
        match self.authenticate(upstream, |_| &minimal).await {
            Ok(logged_in) => quit(logged_in.stream, upstream).await,
            Err(NoLogin::Failed(failure)) => _ = self.first_contact.set(Err(failure)),
            Err(NoLogin::Over(_)) => _ = self.first_contact.set(Ok(())),
        }
    }

    /// Logs in with the response that `answer_to` picks for the server's greeting. An error of the server's that is for the
    /// client comes back as its bare payload.
    async fn authenticate<'r>(
        &self,
        upstream: &Upstream<'_>,
        answer_to: impl Fn(&Greeting) -> &'r Response,
    ) -> Result<LoggedIn, NoLogin> {
        let token = upstream.token().await?;
        let ask_for_tls = |stream: SecuredStream| async {
            let greeting = self.read_greeting(&stream, upstream).await?;
            stream.queue(&mysql::packet(1, &answer_to(&greeting).ssl_request()));
            Ok::<_, NoLogin>((stream, greeting))
        };
        let (stream, greeting) = upstream.connect(ask_for_tls).await?;
        // A server that takes tokens turns any scramble down, and asks for the password in clear text.
        stream.queue(&mysql::packet(2, &answer_to(&greeting).encode_for(&greeting, token.secret.expose())));
        let ok = answer_challenges(&stream, &token, upstream).await?;
        Ok(LoggedIn { stream, greeting, ok })
    }

    async fn read_greeting(
        &self,
        stream: &SecuredStream,
        upstream: &Upstream<'_>,
    ) -> Result<Greeting, NoLogin> {
        let (payload, _) = read_from_database(stream, upstream).await?;
        if let Some(error) = ServerError::parse(&payload) {
            // It has no SQL state, which a client expects once it has answered a greeting.
            return Err(NoLogin::Over(mysql::error(error.code, "08004", &error.message)));
        }
        let greeting = Greeting::parse(&payload).map_err(|it| upstream.malformed(it))?;
        if !greeting.offers_tls() {
            return Err(upstream.no_tls().into());
        }
        *self.latest_greeting.lock() = Some(greeting.clone());
        let _ = self.first_contact.set(Ok(()));
        Ok(greeting)
    }

    fn unused_id(&self) -> u32 {
        let mut candidates = std::iter::repeat_with(|| fastrand::u32(MADE_UP_IDS));
        candidates.find(|id| self.real_ids.get(id).is_none()).expect("they never end")
    }
}

/// Answers the server until it accepts the login, and returns the payload with which it does.
async fn answer_challenges(
    stream: &SecuredStream,
    token: &Token,
    upstream: &Upstream<'_>,
) -> Result<Bytes, NoLogin> {
    for _ in 0..MAX_CHALLENGES {
        let (payload, sequence) = read_from_database(stream, upstream).await?;
        let answer = match Reply::parse(&payload).map_err(|it| upstream.malformed(it))? {
            Reply::Error(error) if error.code == mysql::ACCESS_DENIED || token.is_quoted_in(&payload) => {
                return Err(upstream.denied(&error.message, token).into());
            }
            Reply::Error(_) => return Err(NoLogin::Over(payload.into())),
            Reply::Ok => return Ok(payload),
            Reply::WantsClearPassword => Plugin::Clear.proof(token.secret.expose(), &Nonce::default()),
            // This gets a denial, which unlike leaving doesn't count towards a ban.
            Reply::WantsAnotherMethod => Vec::new(),
        };
        stream.queue(&mysql::packet(sequence.wrapping_add(1), &answer));
    }
    Err(upstream.malformed(Malformed("answer to the login")).into())
}

/// Says goodbye, and waits for the server to close.
async fn quit(stream: SecuredStream, upstream: &Upstream<'_>) {
    stream.queue(&mysql::packet(0, mysql::QUIT));
    let _ = upstream.read(&stream, 1).await;
}

/// Makes a nonce of printable characters, since some drivers read it as text.
fn new_nonce() -> Nonce {
    random_bytes().map(|byte| b'0' + byte % 64)
}

/// Reads a packet, and returns its payload and its number.
async fn read_from_database(stream: &SecuredStream, upstream: &Upstream<'_>) -> Result<(Bytes, u8), Failure> {
    let (len, sequence) = mysql::parse_header(upstream.read_array(stream).await?);
    mysql::check_login_len(len).map_err(|it| upstream.malformed(it))?;
    Ok((upstream.read(stream, len).await?, sequence))
}
