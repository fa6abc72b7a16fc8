//! IAM passwords for RDS databases.

use std::time::Duration;

use super::sign::escape;
use super::{Aws, Token};
use crate::failure::Failure;
use crate::net::host_and_port;

const LIFETIME: Duration = Duration::from_secs(15 * 60);

impl Aws {
    /// Signs a password, with no request of its own. `host` and `port` are the database's, never a tunnel's.
    pub async fn rds_token(&self, host: &str, port: u16, user: &str) -> Result<Token, Failure> {
        let signer = self.signer("rds-db").await?;
        // The AWS CLI signs the host in lower case, however it was typed.
        let address = host_and_port(&host.to_ascii_lowercase(), port);
        let url = format!("https://{address}/?Action=connect&DBUser={}", escape(user));
        let secret = signer.presign(&url, &[], LIFETIME)?.expose().trim_start_matches("https://").into();
        Ok(Token { secret, expires_at: signer.expiry(LIFETIME) })
    }
}
