//! A port that logs its clients in to a database with IAM.
//!
//! A client first gives the port's own password. Only then is the database dialled, its certificate checked, and a fresh
//! token sent. From there on the relay carries the bytes, through TLS that ends here.

mod caller;
mod cancel_keys;
mod certificate;
mod mysql;
mod password;
mod postgres;
mod secured;
mod upstream;

use std::future::ready;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::connection::Connection;
use super::failures::{Failures, Hangup};
use super::forward::Fixed;
use super::relay::{IDLE_AT_STOP, Relay, Relayed};
use crate::aws::rds::{Authorities, Engine};
use crate::aws::{Aws, Secret, escape};
use crate::base::failure::{Failure, Kind};
use crate::base::scope::{DELIVERY_STALL_TIME, Scope, after_stop};
use crate::protocol::database::Malformed;
use crate::tunnel::traffic::{Metered, Traffic};
use caller::Caller;
pub use certificate::PortCertificate;
use mysql::Mysql;
pub use password::{PasswordLife, PortPassword, StoredPassword};
use postgres::Postgres;
use secured::SecuredStream;
use upstream::Upstream;

/// How long a client may take to give its password.
const PASSWORD_TIME: Duration = Duration::from_secs(30);
/// How long a login that is under way may hold up a stop. It may be to cancel a query, and MySQL counts one that is
/// broken off against the target's address.
const LOGIN_TIME_AT_STOP: Duration = Duration::from_secs(1);

/// A login as plain data.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LoginSpec {
    pub account: DatabaseAccount,
    pub engine: Engine,
    pub password: PasswordLife,
    /// A file of authorities to trust in place of RDS's.
    pub authorities: Option<PathBuf>,
}

/// A user of one database.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DatabaseAccount {
    pub host: String,
    pub port: u16,
    pub user: String,
}

/// A login, with the password and the certificate of its port.
pub struct LoginPort {
    pub spec: LoginSpec,
    pub password: PortPassword,
    pub certificate: PortCertificate,
}

/// The state that a login port's connections share.
pub struct LoginFront {
    pub port: LoginPort,
    aws: Aws,
    authorities: Authorities,
    dialect: AnyDialect,
}

enum AnyDialect {
    Postgres(Postgres),
    Mysql(Mysql),
}

/// All that serving a connection needs.
#[derive(Clone, Copy)]
pub(super) struct Login<'a> {
    pub front: &'a LoginFront,
    pub fixed: &'a Fixed,
    pub traffic: &'a Traffic,
    pub failures: &'a Failures,
    pub scope: &'a Scope,
}

/// The steps of a login in which the engines differ.
trait Dialect {
    /// What a client that has given the password asks for.
    type Request;
    /// What lets other connections cancel this one's query, for as long as it is held.
    type CancelKey;

    /// Returns once a client can be greeted.
    async fn ready(&self) {}

    /// Talks to a client until it has given the password. It never dials.
    async fn admit(&self, caller: &mut Caller<'_>, port: &LoginPort) -> Result<Self::Request, Rejection>;

    /// Logs in to the database. The stream's first output is the end of the client's own login.
    async fn log_in(
        &self,
        request: Self::Request,
        upstream: &Upstream<'_>,
    ) -> Result<(SecuredStream, Self::CancelKey), NoLogin>;

    /// Encodes an error that ends a login.
    fn error(&self, caller: &Caller<'_>, denies_access: bool, text: &str) -> Vec<u8>;
}

/// Why a client was not admitted.
enum Rejection {
    /// It has left, as one does that must ask its user for the password.
    Left,
    Denied(String),
    Malformed(Malformed),
    /// Its login could not go on, as when its time ran out.
    Invalid(String),
}

/// Why a client that was admitted gets no session in the database.
enum NoLogin {
    Failed(Failure),
    /// The exchange is over, and this is the last of it for the client. It may be the database's own error.
    Over(Vec<u8>),
}

impl LoginSpec {
    /// The URL of its port at `address`, to which a client adds the name of a database.
    pub fn url(&self, address: SocketAddr, password: Option<&Secret>) -> String {
        let password = password.map(|password| format!(":{}", password.expose())).unwrap_or_default();
        format!("{}://{}{password}@{address}", self.engine.scheme(), escape(&self.account.user))
    }
}

impl LoginPort {
    /// Gets the password, makes the certificate, and checks any authorities of the user's. `seed` is for a password that is [`PasswordLife::Seeded`].
    pub fn new(spec: LoginSpec, seed: Option<u64>) -> Result<Self, Failure> {
        Authorities::check_users(spec.authorities.clone())?;
        let password = PortPassword::new(&spec, seed)?;
        let certificate = PortCertificate::new(&spec.account.host)?;
        Ok(Self { spec, password, certificate })
    }

    /// Checks what a client has sent. `proof_of` gives what it should have sent for a password.
    async fn check(
        &self,
        user: &[u8],
        proof: &[u8],
        proof_of: impl Fn(&str) -> Vec<u8>,
    ) -> Result<(), Rejection> {
        let password = self.password.current().await.map_err(|failure| {
            warn!("{}", failure.explained());
            Rejection::Invalid("this port can't read its own password, and its log says why".into())
        })?;
        if aws_lc_rs::constant_time::verify_slices_are_equal(proof, &proof_of(password.expose())).is_err() {
            let source = self.spec.password.source();
            return Err(Rejection::Denied(format!("wrong password: this port has one of its own, {source}")));
        }
        let own_user = &self.spec.account.user;
        if user != own_user.as_bytes() {
            return Err(Rejection::Denied(format!("wrong user: this port logs in only as {own_user}")));
        }
        Ok(())
    }
}

impl LoginFront {
    pub fn new(port: LoginPort, aws: &Aws) -> Self {
        let LoginSpec { account, engine, authorities, .. } = &port.spec;
        let authorities = Authorities::new(aws, &account.host, authorities.clone());
        let dialect = match engine {
            Engine::Postgres => AnyDialect::Postgres(Postgres::default()),
            Engine::Mysql => AnyDialect::Mysql(Mysql::default()),
        };
        Self { port, aws: aws.clone(), authorities, dialect }
    }
}

impl Login<'_> {
    /// Learns what has to be known before the first client is greeted.
    pub async fn prepare(self) {
        if let AnyDialect::Mysql(mysql) = &self.front.dialect {
            mysql.learn_greeting(&Upstream::new(self), self.scope.draining()).await;
        }
    }

    /// Serves a client to its end. The client keeps its `wait_permit` until it is logged in.
    pub async fn serve(self, connection: &mut dyn Connection, wait_permit: OwnedSemaphorePermit) -> Hangup {
        let caller = Caller::new(connection);
        match &self.front.dialect {
            AnyDialect::Postgres(postgres) => self.serve_in(postgres, caller, wait_permit).await,
            AnyDialect::Mysql(mysql) => self.serve_in(mysql, caller, wait_permit).await,
        }
    }

    async fn serve_in<D: Dialect>(
        self,
        dialect: &D,
        mut caller: Caller<'_>,
        wait_permit: OwnedSemaphorePermit,
    ) -> Hangup {
        let request = match self.admit(dialect, &mut caller).await {
            Ok(request) => request,
            Err(rejection) => return self.reject(dialect, caller, rejection).await,
        };
        let logged_in = self.log_in(dialect, request, &mut caller).await;
        drop(wait_permit);
        let last_words = match logged_in {
            Ok((stream, _cancel_key)) => return self.relay(caller, stream).await,
            Err(NoLogin::Over(last_words)) => last_words,
            Err(NoLogin::Failed(failure)) => {
                let denies_access = matches!(failure.kind, Kind::Credentials | Kind::Denied);
                let error = dialect.error(&caller, denies_access, &for_client(&failure.explained()));
                self.failures.report_refusal(failure);
                error
            }
        };
        if caller.has_sent_ahead().await {
            let why = format!("its client sent input ahead of a login to {} that failed", self.fixed.route);
            self.failures.record(Relayed::InputLost(Kind::Lost.because(why)));
        }
        caller.turn_away(&last_words).await
    }

    async fn admit<D: Dialect>(self, dialect: &D, caller: &mut Caller<'_>) -> Result<D::Request, Rejection> {
        let admission = async {
            dialect.ready().await;
            timeout(PASSWORD_TIME, dialect.admit(caller, &self.front.port)).await.unwrap_or_else(|_| {
                Err(Rejection::Invalid(format!("no password came in {} s", PASSWORD_TIME.as_secs())))
            })
        };
        // What a client has written is read even after a stop, since it may have left already.
        tokio::select! {
            biased;
            outcome = admission => outcome,
            () = after_stop(self.scope.draining(), IDLE_AT_STOP) => Err(Rejection::Left),
        }
    }

    async fn reject(self, dialect: &impl Dialect, caller: Caller<'_>, rejection: Rejection) -> Hangup {
        let engine = self.front.port.spec.engine.name();
        let denies_access = matches!(rejection, Rejection::Denied(_));
        let why = match rejection {
            Rejection::Denied(why) | Rejection::Invalid(why) => why,
            Rejection::Malformed(malformed) => format!("{malformed}; this port is for clients of {engine}"),
            Rejection::Left => {
                debug!("closed a connection that gave no password");
                return Hangup::Close;
            }
        };
        self.failures.report_stranger(&why);
        let error = dialect.error(&caller, denies_access, &for_client(&why));
        caller.turn_away(&error).await
    }

    /// Logs in. A stop ends that, unless the client has sent input ahead, which only delivery can save.
    async fn log_in<D: Dialect>(
        self,
        dialect: &D,
        request: D::Request,
        caller: &mut Caller<'_>,
    ) -> Result<(SecuredStream, D::CancelKey), NoLogin> {
        let stopped = async {
            after_stop(self.scope.draining(), LOGIN_TIME_AT_STOP).await;
            if caller.has_sent_ahead().await {
                sleep(DELIVERY_STALL_TIME).await;
            }
        };
        let upstream = Upstream::new(self);
        tokio::select! {
            biased;
            outcome = dialect.log_in(request, &upstream) => outcome,
            () = stopped => Err(Kind::Lost.because("the tunnel is stopping").into()),
        }
    }

    async fn relay(self, mut caller: Caller<'_>, stream: SecuredStream) -> Hangup {
        let relay = Relay { route: &self.fixed.route, client: caller.kind, stop: self.scope.draining() };
        let (reader, writer) = caller.split();
        let halves = (Metered(reader, self.traffic), Metered(writer, self.traffic));
        let hangup = self.failures.record(relay.run::<SecuredStream>(halves, ready(Ok(stream))).await);
        if hangup == Hangup::Close {
            caller.shut_down().await;
        }
        hangup
    }
}

/// Words one of our errors for a client, which shows it as the database's.
fn for_client(text: &str) -> String {
    format!("ssm-tunnel: {text}")
}

impl From<Failure> for NoLogin {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}
