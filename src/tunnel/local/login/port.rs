//! What a login port shows its clients, and asks of them.

use tracing::warn;

use super::certificate::PortCertificate;
use super::dialect::Rejection;
use super::password::PortPassword;
use super::spec::LoginSpec;
use crate::aws::rds::Authorities;
use crate::base::failure::Failure;

/// A login, with the password and the certificate of its port.
pub struct LoginPort {
    pub spec: LoginSpec,
    pub password: PortPassword,
    pub certificate: PortCertificate,
}

impl LoginPort {
    /// Gets the password, makes the certificate, and checks any authorities of the user's.
    /// `seed` is for a password that is [seeded](super::PasswordLife::Seeded).
    pub fn new(spec: LoginSpec, seed: Option<u64>) -> Result<Self, Failure> {
        Authorities::check_users(spec.authorities.clone())?;
        let password = PortPassword::new(&spec, seed)?;
        let certificate = PortCertificate::new(&spec.account.host)?;
        Ok(Self { spec, password, certificate })
    }

    /// Checks what a client has sent. `proof_of` gives what it should have sent for a password.
    pub(super) async fn check(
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
