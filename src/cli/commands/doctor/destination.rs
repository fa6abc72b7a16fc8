//! The last step, which looks for proof that the destination is there.

use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;
use tokio::time::timeout;

use super::checklist::{DESTINATION, FIREWALL};
use crate::aws::rds::{Admission, Database, Engine};
use crate::aws::targets::OPTIONAL_CALL_TIMEOUT;
use crate::aws::{Aws, optional_calls};
use crate::base::failure::{Failure, Kind};
use crate::protocol::StreamEnd;
use crate::protocol::database::{mysql, postgres};
use crate::tunnel::Route;
use crate::tunnel::transport::stream::RemoteStream;
use crate::tunnel::transport::target_stream::TargetStream;

/// How to check a destination.
pub struct Probe {
    pub timeout: Duration,
    /// What RDS says of it, if it was asked.
    pub database: Option<Database>,
    /// The engine that the settings give it.
    pub engine: Option<Engine>,
}

impl Probe {
    /// Waits for a first byte, which with no connector is the only proof of a connection. `node` is the id of the route's
    /// target.
    pub async fn run(&self, stream: TargetStream, route: &Route, node: &str, aws: &Aws) -> Result<()> {
        let engine = self.engine.or(Engine::on_port(route.destination.port));
        if let Err(end) = stream.dialled().await {
            return self.explain(route.check(&end), route, node, aws).await;
        }
        if engine.is_none() && matches!(stream, TargetStream::Connector(_)) {
            stream.close();
            let _ = timeout(self.timeout, stream.ended()).await;
            return DESTINATION.passed(format_args!("{route} accepted a connection"));
        }
        let is_postgres = engine == Some(Engine::Postgres);
        // PostgreSQL waits for its client, and answers this before any login.
        if is_postgres {
            stream.queue(postgres::SSL_REQUEST);
        }
        let time = format_duration(self.timeout);
        match timeout(self.timeout, stream.read()).await {
            Ok(Ok(answer)) => match answer[..] {
                [postgres::ACCEPTED] if is_postgres => {
                    DESTINATION.passed(format_args!("{route} answered as PostgreSQL, and offers TLS"))
                }
                [postgres::DECLINED] if is_postgres => {
                    DESTINATION.passed(format_args!("{route} answered as PostgreSQL, with no TLS"))
                }
                _ if engine == Some(Engine::Mysql)
                    && let Some(error) =
                        answer.get(mysql::HEADER_LEN..).and_then(mysql::ServerError::parse) =>
                {
                    let refusal = Kind::Destination
                        .because(format!("{route} turns the target away: {}", error.message));
                    DESTINATION.require(Err(refusal.hint("that is the database's own error")))
                }
                _ => DESTINATION.passed(format_args!("{route} answered")),
            },
            Ok(Err(StreamEnd::Closed { .. })) => DESTINATION.unsure(format_args!(
                "{route} closed the connection without a word, which is also how some agents report a refusal"
            )),
            Ok(Err(end)) => self.explain(route.check(&end), route, node, aws).await,
            Err(_) if engine.is_some() => {
                let silence = route.unreachable(&format!("the database did not answer in {time}"));
                self.explain(Err(silence), route, node, aws).await
            }
            Err(_) => {
                DESTINATION.unsure(format_args!(
                    "{route} neither spoke nor refused in {time}: it may be waiting for the client, as HTTP does, or a \
                     firewall may be dropping the connection"
                ))?;
                self.check_security_groups(route, node, aws).await
            }
        }
    }

    /// Prints how a connection that got no answer ended, and then what the security groups have to do with it.
    async fn explain(&self, ending: Result<(), Failure>, route: &Route, node: &str, aws: &Aws) -> Result<()> {
        let outcome = DESTINATION.require(ending);
        self.check_security_groups(route, node, aws).await?;
        outcome
    }

    /// Looks for the rule that a node lacks, if the destination is a database that RDS describes.
    async fn check_security_groups(&self, route: &Route, node: &str, aws: &Aws) -> Result<()> {
        let judge = async {
            let database = match &self.database {
                Some(database) => database.clone(),
                None => aws.database_at(route.destination.remote_host()?, route.destination.port).await?,
            };
            Some(optional_calls(aws.admission(node, &database)).await)
        };
        let unread = |failure: Failure| FIREWALL.unsure(failure.context("can't read the security groups"));
        match timeout(OPTIONAL_CALL_TIMEOUT, judge).await {
            Ok(None) => Ok(()),
            Ok(Some(Ok(Admission::Admitted(why)))) => FIREWALL.passed(why),
            Ok(Some(Ok(Admission::Unknown(why)))) => FIREWALL.unsure(why),
            Ok(Some(Ok(Admission::Blocked(why)))) => FIREWALL.require(Err(Kind::Destination.because(why))),
            Ok(Some(Err(failure))) => unread(failure),
            Err(_) => unread(Kind::Unreachable.because("AWS did not answer")),
        }
    }
}
