//! The settings of a database login, and the look-up of the database.

use clap::Args;
use tracing::warn;

use super::{TunnelSettings, values};
use crate::aws::Aws;
use crate::aws::rds::{Database, Engine};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::{DatabaseAccount, LoginSpec, PasswordLife};

// The login that the first forward makes for its clients.
#[derive(Debug, Clone, Default, Args)]
pub struct LoginArgs {
    /// The database user to log clients in as, with IAM; `forward` also needs --rds-login
    #[arg(long, value_name = "USER", value_parser = values::database_user, help_heading = "Database options")]
    pub rds_user: Option<String>,

    /// Log each client in as --rds-user once it has given the port's own password, as `exec` always does
    #[arg(long, help_heading = "Database options")]
    pub rds_login: bool,

    /// The engine to log in to, where mysql covers MariaDB [default: from --rds, or the usual one for the port]
    #[arg(long, value_name = "ENGINE", ignore_case = true, help_heading = "Database options")]
    pub rds_engine: Option<Engine>,
}

impl TunnelSettings {
    /// Replaces any `rds` with the host, the port and the engine that it stands for, and returns that database.
    pub async fn look_up_rds(&mut self, aws: &Aws) -> Result<Option<Database>, Failure> {
        let Some(name) = self.listen.rds.take() else { return Ok(None) };
        let mut database = aws.find_database(&name).await?;
        self.listen.remote_host = Some(database.host.clone());
        database.port = *self.listen.port.get_or_insert(database.port);
        if self.login.rds_engine.is_some_and(|given| Some(given) != database.engine()) {
            warn!("rds-engine has no effect, because RDS says that {name} is {}", database.engine_name);
        }
        self.login.rds_engine = database.engine();
        Ok(Some(database))
    }

    /// Says if RDS has a database that can't take the login. One whose engine has no such thing gets a plain tunnel.
    pub fn fit_login_to(&mut self, database: &Database) {
        let Database { host, engine_name, .. } = database;
        if !self.login.rds_login {
            return;
        }
        if database.engine().is_none() {
            warn!("the tunnel to {host} is a plain one, since it can't log in to the engine {engine_name}");
            self.login = LoginArgs::default();
        } else if !database.allows_iam {
            warn!("IAM authentication is not enabled for {host}, so it will refuse the token");
        }
    }

    /// Returns the account at the first forward's destination, if that has a host and there is a user.
    fn database_account(&self) -> Option<DatabaseAccount> {
        let destination = self.first_destination()?;
        let user = self.login.rds_user.clone()?;
        Some(DatabaseAccount { host: destination.remote_host()?.into(), port: destination.port, user })
    }

    pub(super) fn login_spec(&self) -> Result<Option<LoginSpec>, Failure> {
        if !self.login.rds_login {
            return Ok(None);
        }
        let Some(account) = self.database_account() else {
            let (why, cause) = match self.login.rds_user {
                Some(_) => ("there is no database to log in to", Cause::LoginNeedsHost),
                None => ("there is no user to log in as", Cause::LoginNeedsUser),
            };
            return Err(Kind::Usage.because(why).caused_by(cause));
        };
        let Some(engine) = self.login.rds_engine.or(Engine::on_port(account.port)) else {
            let why = format!("can't tell which engine is on port {} of {}", account.port, account.host);
            return Err(Kind::Usage.because(why).caused_by(Cause::UnknownEngine));
        };
        Ok(Some(LoginSpec { account, engine, password: PasswordLife::Stored, authorities: None }))
    }
}
