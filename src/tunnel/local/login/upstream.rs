//! The steps of a login that every engine takes towards its database, and the words for their failures.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use super::secured::{Broken, SecuredStream};
use super::{DatabaseAccount, Login};
use crate::aws::Token;
use crate::aws::rds::Authorities;
use crate::base::failure::{Failure, Kind};
use crate::protocol::database::Malformed;
use crate::tunnel::transport::pool::Wait;
use crate::tunnel::transport::stream::stalled_for;

/// How long a database may be silent during a login, while the link to AWS is up.
const ANSWER_TIME: Duration = Duration::from_secs(30);

/// The way to a login port's database.
pub struct Upstream<'a>(Login<'a>);

impl<'a> Upstream<'a> {
    pub fn new(login: Login<'a>) -> Self {
        Self(login)
    }

    pub fn account(&self) -> &DatabaseAccount {
        &self.0.front.port.spec.account
    }

    pub async fn token(&self) -> Result<Token, Failure> {
        let DatabaseAccount { host, port, user } = self.account();
        self.0.front.aws.rds_token(host, *port, user).await
    }

    /// Dials the database, lets `ask_for_tls` talk to it in plain text, and starts TLS. It returns only a stream whose
    /// server has a valid certificate for the database's name.
    pub async fn connect<T, E: From<Failure>, Asking>(
        &self,
        ask_for_tls: impl Fn(SecuredStream) -> Asking,
    ) -> Result<(SecuredStream, T), E>
    where
        Asking: Future<Output = Result<(SecuredStream, T), E>>,
    {
        let Login { front, fixed, .. } = self.0;
        let mut may_renew = true;
        loop {
            let config = front.authorities.client_config().await?;
            let stream = fixed.dialer.open(&Wait::for_connection(fixed.connection_wait)).await?;
            let (mut stream, learnt) = ask_for_tls(SecuredStream::new(stream)).await?;
            stream.start_tls(self.tls_client(&config)?).map_err(|broken| self.broken(broken))?;
            let fault = match self.in_time(&stream, stream.handshake()).await? {
                Ok(()) => return Ok((stream, learnt)),
                Err(Broken::Tls(rustls::Error::InvalidCertificate(fault))) => fault,
                Err(broken) => return Err(self.broken(broken).into()),
            };
            let is_renewed =
                may_renew && Authorities::may_lack_issuer(&fault) && front.authorities.renew(&config).await?;
            if !is_renewed {
                return Err(self.failed(front.authorities.explain(&fault).await).into());
            }
            may_renew = false;
        }
    }

    /// Reads exactly `len` bytes from the database.
    pub async fn read(&self, stream: &SecuredStream, len: usize) -> Result<Bytes, Failure> {
        self.in_time(stream, stream.read(len)).await?.map_err(|broken| self.broken(broken))
    }

    pub async fn read_array<const N: usize>(&self, stream: &SecuredStream) -> Result<[u8; N], Failure> {
        let bytes = self.read(stream, N).await?;
        Ok(bytes[..].try_into().expect("it has the length that was asked for"))
    }

    /// Says whose login a failure is of.
    pub fn failed(&self, failure: Failure) -> Failure {
        failure.context(format_args!("can't log in to {} as {}", self.0.fixed.route, self.account().user))
    }

    pub fn no_tls(&self) -> Failure {
        let failure = Kind::Destination.because("it offers no TLS, and the token is never sent without");
        self.failed(failure)
            .hint("check that the host and the port are the database's, and that it has TLS on")
    }

    pub fn malformed(&self, malformed: Malformed) -> Failure {
        let engine = self.0.front.port.spec.engine.name();
        self.failed(Kind::Destination.because(malformed.to_string()))
            .hint(format!("check that the port is the database's, and that its engine is {engine}"))
    }

    /// The failure for a database that turns the login down. Its `message` is left out if it would give the token away.
    pub fn denied(&self, message: &str, token: &Token) -> Failure {
        let message = if token.is_quoted_in(message.as_bytes()) { "it refused the token" } else { message };
        self.failed(Kind::Denied.because(message))
            .hint("the user must exist and be set up for IAM, and the caller needs rds-db:connect for it")
    }

    fn tls_client(&self, config: &Arc<ClientConfig>) -> Result<ClientConnection, Failure> {
        let unusable = |why: String| self.failed(Kind::Usage.because(why));
        let name =
            ServerName::try_from(self.account().host.clone()).map_err(|it| unusable(it.to_string()))?;
        ClientConnection::new(config.clone(), name).map_err(|it| unusable(it.to_string()))
    }

    async fn in_time<T>(&self, stream: &SecuredStream, step: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            outcome = step => Ok(outcome),
            () = stalled_for(stream, ANSWER_TIME, |status| !status.is_link_down) => {
                let silence = Kind::Destination.because(format!("it did not answer in {} s", ANSWER_TIME.as_secs()));
                Err(self.failed(silence).hint("a security group may lack a rule, which `ssm-tunnel doctor` checks"))
            }
        }
    }

    fn broken(&self, broken: Broken) -> Failure {
        let why = match broken {
            Broken::Tls(error) => format!("its TLS failed: {error}"),
            Broken::Ended(end) => match self.0.fixed.route.check(&end) {
                Ok(()) => "it closed the connection".into(),
                Err(failure) => return failure,
            },
        };
        self.failed(Kind::Destination.because(why))
    }
}
