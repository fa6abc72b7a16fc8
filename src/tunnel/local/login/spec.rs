//! What a user says of a login.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::PasswordLife;
use crate::aws::rds::Engine;
use crate::aws::{Secret, escape};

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

impl LoginSpec {
    /// The URL of its port at `address`, to which a client adds the name of a database.
    pub fn url(&self, address: SocketAddr, password: Option<&Secret>) -> String {
        let password = password.map(|password| format!(":{}", password.expose())).unwrap_or_default();
        format!("{}://{}{password}@{address}", self.engine.scheme(), escape(&self.account.user))
    }
}
