//! Both sides of a login to MySQL or MariaDB.
//!
//! Here the server speaks first, and a client goes by the version and the capabilities in its greeting. A client must not
//! cause a dial before it has given the password, so the port logs in once as it starts, and repeats that greeting.

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::caller::Caller;
use super::cancel_keys::{CancelKeys, OpenKey};
use super::password::random_bytes;
use super::secured::SecuredStream;
use super::upstream::Upstream;
use super::{Dialect, LOGIN_TIME_AT_STOP, LoginPort, NoLogin, Rejection};
use crate::aws::Token;
use crate::base::failure::{Failure, Kind};
use crate::base::scope::after_stop;
use crate::protocol::database::Malformed;
use crate::protocol::database::kills::{KillTranslator, MADE_UP_IDS};
use crate::protocol::database::mysql::{self, Greeting, Nonce, Plugin, Reply, Response, ServerError};
use crate::tunnel::transport::stream::RemoteStream;

/// The code of an error that has no other.
const UNKNOWN_ERROR: u16 = 1105;
/// How many times a server may ask for a password.
const MAX_CHALLENGES: usize = 4;

/// The state of a port that leads to MySQL.
#[derive(Default)]
pub struct Mysql {
    latest_greeting: Mutex<Option<Greeting>>,
    /// It is set once the first greeting has come, or the attempt to get it has failed.
    is_ready: SetOnce<()>,
    /// The server's id for each connection, by the id that its client was told.
    real_ids: CancelKeys<u32, u32>,
}

/// What a client was told, and what it answered.
pub struct Request {
    greeting: Greeting,
    response: Response,
    /// The number of the packet that is to end its login.
    sequence: u8,
}

/// A connection on which the server has had its last word in a login.
struct Outcome {
    stream: SecuredStream,
    greeting: Greeting,
    /// That last payload, which is an OK or an error.
    verdict: Bytes,
}

impl Dialect for Mysql {
    type Request = Request;
    type CancelKey = OpenKey<u32, u32>;

    async fn ready(&self) {
        self.is_ready.wait().await;
    }

    async fn admit(&self, caller: &mut Caller<'_>, port: &LoginPort) -> Result<Request, Rejection> {
        let mut greeting = self.latest_greeting.lock().clone().unwrap_or_else(Greeting::provisional);
        greeting.connection_id = self.unused_id();
        greeting.nonce = new_nonce();
        write_to_client(caller, &greeting.encode()).await?;
        let mut payload = read_from_client(caller).await?;
        if mysql::is_ssl_request(&payload) {
            caller.accept_tls(&port.certificate).await?;
            payload = read_from_client(caller).await?;
        }
        let response = Response::parse(&payload)?;
        caller.require_privacy()?;

        let plugin = response.plugin.unwrap_or(greeting.plugin);
        let mut proof = response.proof.clone();
        // A client whose plugin is not the greeting's waits to be asked again.
        if response.can_switch_plugins() && (response.plugin.is_none() || proof.is_empty()) {
            write_to_client(caller, &plugin.switch_request(&greeting.nonce)).await?;
            proof = read_from_client(caller).await?;
        }
        port.check(&response.user, &proof, |password| plugin.proof(password, &greeting.nonce)).await?;
        if plugin == Plugin::CachingSha2 {
            write_to_client(caller, mysql::FAST_AUTH_SUCCESS).await?;
        }
        Ok(Request { greeting, response, sequence: caller.sequence })
    }

    async fn log_in(
        &self,
        Request { greeting: given, response, sequence }: Request,
        upstream: &Upstream<'_>,
    ) -> Result<(SecuredStream, Self::CancelKey), NoLogin> {
        let minimal = Response::minimal(&upstream.account().user);
        let answer_to = |real: &Greeting| if given.stands_for(real) { &response } else { &minimal };
        let Outcome { mut stream, greeting, verdict } = self.authenticate(upstream, answer_to).await?;
        if ServerError::parse(&verdict).is_some() {
            return Err(NoLogin::Over(mysql::packet(sequence, &verdict)));
        }
        if !given.stands_for(&greeting) {
            quit(stream, upstream).await;
            let failure =
                Kind::Lost.because("its version has changed, or was not known when this client connected");
            return Err(upstream.failed(failure).hint("connect again").into());
        }

        stream.prepend_output(&mysql::packet(sequence, &verdict));
        if !response.is_compressed(&greeting) {
            let real_ids = self.real_ids.clone();
            let mut translator = KillTranslator::default();
            let real_id = move |id| real_ids.get(&id);
            stream.filter_input(Box::new(move |input| translator.translate(input, &real_id)));
        }
        Ok((stream, self.real_ids.insert(given.connection_id, greeting.connection_id)))
    }

    fn error(&self, caller: &Caller<'_>, denies_access: bool, text: &str) -> Vec<u8> {
        let (code, state) =
            if denies_access { (mysql::ACCESS_DENIED, "28000") } else { (UNKNOWN_ERROR, "HY000") };
        mysql::packet(caller.sequence, &mysql::error(code, state, text))
    }
}

impl Mysql {
    /// Logs in and out, for the sake of the greeting. Only reading that would count towards a ban of the target's address.
    pub async fn learn_greeting(&self, upstream: &Upstream<'_>, stop: &CancellationToken) {
        let minimal = Response::minimal(&upstream.account().user);
        let visit = async {
            match self.authenticate(upstream, |_| &minimal).await {
                Ok(outcome) => quit(outcome.stream, upstream).await,
                // The first client will meet it too, and be told.
                Err(failure) => debug!("{failure}"),
            }
        };
        tokio::select! {
            biased;
            () = visit => {}
            () = after_stop(stop, LOGIN_TIME_AT_STOP) => {}
        }
        let _ = self.is_ready.set(());
    }

    /// Logs in with the response that `answer_to` picks for the server's greeting.
    async fn authenticate<'r>(
        &self,
        upstream: &Upstream<'_>,
        answer_to: impl Fn(&Greeting) -> &'r Response,
    ) -> Result<Outcome, Failure> {
        let token = upstream.token().await?;
        let ask_for_tls = |stream: SecuredStream| async {
            let greeting = self.read_greeting(&stream, upstream).await?;
            stream.queue(&mysql::packet(1, &answer_to(&greeting).ssl_request()));
            Ok((stream, greeting))
        };
        let (stream, greeting) = upstream.connect(ask_for_tls).await?;
        // A server that takes tokens turns any scramble down, and asks for the password in clear text.
        stream.queue(&mysql::packet(2, &answer_to(&greeting).encode_for(&greeting, token.secret.expose())));
        let verdict = answer_challenges(&stream, &token, upstream).await?;
        Ok(Outcome { stream, greeting, verdict })
    }

    async fn read_greeting(
        &self,
        stream: &SecuredStream,
        upstream: &Upstream<'_>,
    ) -> Result<Greeting, Failure> {
        let (payload, _) = read_from_database(stream, upstream).await?;
        if let Some(error) = ServerError::parse(&payload) {
            return Err(upstream.failed(Kind::Destination.because(error.message)));
        }
        let greeting = Greeting::parse(&payload).map_err(|it| upstream.malformed(it))?;
        if !greeting.offers_tls() {
            return Err(upstream.no_tls());
        }
        *self.latest_greeting.lock() = Some(greeting.clone());
        let _ = self.is_ready.set(());
        Ok(greeting)
    }

    fn unused_id(&self) -> u32 {
        let mut candidates = std::iter::repeat_with(|| fastrand::u32(MADE_UP_IDS));
        candidates.find(|id| self.real_ids.get(id).is_none()).expect("they never end")
    }
}

/// Answers the server until it gives its verdict, and returns that unless it denies access.
async fn answer_challenges(
    stream: &SecuredStream,
    token: &Token,
    upstream: &Upstream<'_>,
) -> Result<Bytes, Failure> {
    for _ in 0..MAX_CHALLENGES {
        let (payload, sequence) = read_from_database(stream, upstream).await?;
        let answer = match Reply::parse(&payload).map_err(|it| upstream.malformed(it))? {
            Reply::Error(error) if error.code == mysql::ACCESS_DENIED || token.is_quoted_in(&payload) => {
                return Err(upstream.denied(&error.message, token));
            }
            Reply::Ok | Reply::Error(_) => return Ok(payload),
            Reply::WantsClearPassword => Plugin::Clear.proof(token.secret.expose(), &Nonce::default()),
            // This gets a denial, which unlike leaving doesn't count towards a ban.
            Reply::WantsAnotherMethod => Vec::new(),
        };
        stream.queue(&mysql::packet(sequence.wrapping_add(1), &answer));
    }
    Err(upstream.malformed(Malformed("answer to the login")))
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

async fn read_from_client(caller: &mut Caller<'_>) -> Result<Vec<u8>, Rejection> {
    let (len, sequence) = mysql::parse_header(caller.read().await?);
    caller.sequence = sequence.wrapping_add(1);
    mysql::check_login_len(len)?;
    caller.read_onto(Vec::new(), len).await
}

async fn write_to_client(caller: &mut Caller<'_>, payload: &[u8]) -> Result<(), Rejection> {
    let packet = mysql::packet(caller.sequence, payload);
    caller.sequence = caller.sequence.wrapping_add(1);
    caller.write(&packet).await
}

/// Reads a packet, and returns its payload and its number.
async fn read_from_database(stream: &SecuredStream, upstream: &Upstream<'_>) -> Result<(Bytes, u8), Failure> {
    let (len, sequence) = mysql::parse_header(upstream.read_array(stream).await?);
    mysql::check_login_len(len).map_err(|it| upstream.malformed(it))?;
    Ok((upstream.read(stream, len).await?, sequence))
}
