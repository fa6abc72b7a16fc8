//! RDS databases: where they are, which nodes may reach them, whose certificates they have, and IAM passwords for them.

mod authorities;
mod describe;
mod reach;

use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::sign::{contains_secret, escape};
use super::{Aws, Token};
use crate::aws::net::host_and_port;
use crate::aws::sign::Signer;
use crate::base::failure::Failure;
use crate::protocol::database::{mysql, postgres};
pub use authorities::Authorities;
pub use reach::{Admission, NearbyNode};

const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// An endpoint of an instance, a cluster or a proxy.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Database {
    pub host: String,
    pub port: u16,
    /// RDS's name for its engine, such as `aurora-mysql` or `docdb`.
    pub engine_name: String,
    pub allows_iam: bool,
    security_groups: Vec<String>,
}

/// The protocol of a database that takes IAM tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    #[value(alias = "postgresql")]
    Postgres,
    #[value(alias = "mariadb")]
    Mysql,
}

impl Database {
    pub fn engine(&self) -> Option<Engine> {
        match self.engine_name.as_str() {
            "postgres" | "postgresql" | "aurora-postgresql" => Some(Engine::Postgres),
            "mysql" | "mariadb" | "aurora-mysql" | "aurora" => Some(Engine::Mysql),
            _ => None,
        }
    }
}

impl Engine {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::from_str(text, true).map_err(|_| format!("{text:?} is not postgres or mysql"))
    }

    /// The engine whose usual port this is.
    pub fn on_port(port: u16) -> Option<Self> {
        match port {
            postgres::PORT => Some(Self::Postgres),
            mysql::PORT => Some(Self::Mysql),
            _ => None,
        }
    }

    /// The scheme of its URLs. SQLAlchemy takes only the longer of PostgreSQL's two.
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Postgres => "postgresql",
            Self::Mysql => "mysql",
        }
    }

    /// Its name in settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
        }
    }
}

/// Whether a host is an endpoint of RDS Proxy, such as `NAME.proxy-ID.REGION.rds.amazonaws.com`.
fn is_proxy(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    host.split_once(".proxy-").is_some_and(|(_, rest)| rest.contains(".rds."))
}

impl Token {
    /// Whether a server's message repeats any secret part of the token.
    pub fn is_quoted_in(&self, message: &[u8]) -> bool {
        contains_secret(&String::from_utf8_lossy(message), &self.secret)
    }
}

impl Aws {
    /// Signs a password, with no request of its own. `host` and `port` are the database's, never a tunnel's.
    pub async fn rds_token(&self, host: &str, port: u16, user: &str) -> Result<Token, Failure> {
        let region = self.region()?;
        let signer = Signer::new(self.checked_credentials().await?, region, "rds-db");
        // The AWS CLI signs the host in lower case, however it was typed.
        let address = host_and_port(&host.to_ascii_lowercase(), port);
        let url = format!("https://{address}/?Action=connect&DBUser={}", escape(user));
        let secret = signer.presign(&url, &[], LIFETIME)?.expose().trim_start_matches("https://").into();
        Ok(Token { secret, expires_at: signer.expiry(LIFETIME) })
    }
}
