//! A port that logs its clients in to a database with IAM.
//!
//! A client first gives the port's own password. Only then is the database dialled, its certificate checked, and a fresh
//! token sent. From there on the relay carries the bytes, through TLS that ends here.

mod caller;
mod cancel_keys;
mod certificate;
mod dialect;
mod mysql;
mod password;
mod port;
mod postgres;
mod secured;
mod spec;
mod upstream;

use std::future::ready;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tracing::debug;

use super::connection::Connection;
use super::failures::{Failures, Hangup};
use super::forward::Fixed;
use super::relay::{Relay, Relayed};
use crate::aws::Aws;
use crate::aws::rds::{Authorities, Engine};
use crate::base::failure::Kind;
use crate::base::scope::{DELIVERY_STALL_TIME, Scope, after_stop};
use crate::tunnel::traffic::{Metered, Traffic};
use caller::Caller;
use dialect::{Dialect, NoLogin, Rejection};
use mysql::Mysql;
pub use password::{PasswordLife, StoredPassword};
pub use port::LoginPort;
use postgres::Postgres;
use secured::SecuredStream;
pub use spec::{DatabaseAccount, LoginSpec};
use upstream::Upstream;

/// How long a client may take to give its password.
const PASSWORD_TIME: Duration = Duration::from_secs(30);
/// How long a login that is under way may hold up a stop. It may be to cancel a query, and MySQL counts one that is
/// broken off against the target's address.
const LOGIN_TIME_AT_STOP: Duration = Duration::from_secs(1);

/// The state that a login port's connections share.
pub struct LoginFront {
    pub port: LoginPort,
    aws: Aws,
    authorities: Authorities,
    dialect: AnyDialect,
}

enum AnyDialect {
    Postgres(Postgres),
    Mysql(Box<Mysql>),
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

impl LoginFront {
    pub fn new(port: LoginPort, aws: &Aws) -> Self {
        let LoginSpec { account, engine, authorities, .. } = &port.spec;
        let authorities = Authorities::new(aws, &account.host, authorities.clone());
        let dialect = match engine {
            Engine::Postgres => AnyDialect::Postgres(Postgres::default()),
            Engine::Mysql => AnyDialect::Mysql(Box::default()),
        };
        Self { port, aws: aws.clone(), authorities, dialect }
    }
}

impl Login<'_> {
    /// Learns what has to be known before the first client is greeted.
    pub async fn prepare(self) {
        if let AnyDialect::Mysql(mysql) = &self.front.dialect {
            self.unless_stopped(mysql.learn_greeting(&Upstream::new(self))).await;
        }
    }

    /// Serves a client to its end. The client keeps its `wait_permit` until it is logged in.
    pub async fn serve(self, connection: &mut dyn Connection, wait_permit: OwnedSemaphorePermit) -> Hangup {
        let caller = Caller::new(connection);
        match &self.front.dialect {
            AnyDialect::Postgres(postgres) => self.serve_in(postgres, caller, wait_permit).await,
            AnyDialect::Mysql(mysql) => self.serve_in(&**mysql, caller, wait_permit).await,
        }
    }

    async fn serve_in<D: Dialect>(
        self,
        dialect: &D,
        mut caller: Caller<'_>,
        wait_permit: OwnedSemaphorePermit,
    ) -> Hangup {
        let Some(mut exchange) = self.unless_stopped(dialect.begin()).await else { return Hangup::Reset };
        let request = match self.admit(dialect, &mut exchange, &mut caller).await {
            Ok(request) => request,
            Err(rejection) => return self.reject::<D>(&exchange, caller, rejection).await,
        };
        let logged_in = self.log_in(dialect, &exchange, request, &mut caller).await;
        drop(wait_permit);
        let last_words = match logged_in {
            Ok((stream, _cancel_key)) => return self.relay(caller, stream).await,
            Err(NoLogin::Over(last_words)) => last_words,
            Err(NoLogin::Failed(failure)) => {
                let denies_access = matches!(failure.kind, Kind::Credentials | Kind::Denied);
                let error = D::error(&exchange, denies_access, &for_client(&failure.explained()));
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

    async fn admit<D: Dialect>(
        self,
        dialect: &D,
        exchange: &mut D::Exchange,
        caller: &mut Caller<'_>,
    ) -> Result<D::Request, Rejection> {
        let admission = timeout(PASSWORD_TIME, dialect.admit(exchange, caller, &self.front.port));
        match self.unless_stopped(admission).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => {
                Err(Rejection::Invalid(format!("no password came in {} s", PASSWORD_TIME.as_secs())))
            }
            None => Err(Rejection::Left),
        }
    }

    /// Takes a step of a login, until a moment after a stop.
    async fn unless_stopped<T>(self, step: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            outcome = step => Some(outcome),
            () = after_stop(self.scope.draining(), LOGIN_TIME_AT_STOP) => None,
        }
    }

    async fn reject<D: Dialect>(
        self,
        exchange: &D::Exchange,
        caller: Caller<'_>,
        rejection: Rejection,
    ) -> Hangup {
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
        let error = D::error(exchange, denies_access, &for_client(&why));
        caller.turn_away(&error).await
    }

    /// Logs in. A stop ends that, unless the client has sent input ahead, which only delivery can save.
    async fn log_in<D: Dialect>(
        self,
        dialect: &D,
        exchange: &D::Exchange,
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
            outcome = dialect.log_in(exchange, request, &upstream) => outcome,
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
