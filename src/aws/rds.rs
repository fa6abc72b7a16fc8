//! IAM passwords for RDS databases.

use std::time::{Duration, SystemTime};

use super::sign::{Signer, escape};
use super::{Aws, Token};
use crate::failure::Failure;
use crate::net::host_and_port;

const LIFETIME: Duration = Duration::from_secs(15 * 60);

impl Aws {
    /// `host` and `port` are the database's own, never a tunnel's. This makes no request of its own.
    pub async fn rds_token(&self, host: &str, port: u16, user: &str) -> Result<Token, Failure> {
        let (credentials, now) = (self.prepare().await?, SystemTime::now());
        // The AWS CLI signs the host in lower case, however it was typed.
        let address = host_and_port(&host.to_ascii_lowercase(), port);
        let url = format!("https://{address}/?Action=connect&DBUser={}", escape(user));
        let signer =
            Signer { credentials: &credentials, region: self.region()?, service: "rds-db", time: now };
        let signed = signer.presign(&url, &[], LIFETIME)?;
        Ok(Token::new(signed.expose().trim_start_matches("https://").into(), now + LIFETIME, &credentials))
    }
}
