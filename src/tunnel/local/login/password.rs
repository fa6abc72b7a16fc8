//! A login port's own password, which keeps this machine's other users out of the database.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

use super::{DatabaseAccount, LoginSpec};
use crate::aws::Secret;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, Access, Folder};
use crate::base::parse;

/// The random bytes in a password. It has them in hexadecimal, which needs no quoting anywhere.
const PASSWORD_BYTES: usize = 16;

/// How long a port keeps its password.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PasswordLife {
    /// Until the user replaces it.
    Stored,
    /// For one command.
    Temporary,
    /// For the processes that have one seed. OpenTofu may hand the plan's password to the apply.
    Seeded,
}

pub enum PortPassword {
    Stored(StoredPassword),
    Fixed(Secret),
}

/// A file with a password, which only its owner can read.
#[derive(Clone)]
pub struct StoredPassword(PathBuf);

impl PasswordLife {
    /// Where a user finds the password, as a clause for the error that a stranger sees too.
    pub(super) fn source(self) -> &'static str {
        match self {
            Self::Stored => "which `ssm-tunnel rds password` prints",
            Self::Temporary => "which the command has in its SSM_TUNNEL_PASSWORD variables",
            Self::Seeded => "which is its resource's password",
        }
    }
}

impl PortPassword {
    pub(super) fn new(spec: &LoginSpec, seed: Option<u64>) -> Result<Self, Failure> {
        match spec.password {
            PasswordLife::Stored => {
                let stored = StoredPassword::of(&spec.account)?;
                stored.read()?;
                Ok(Self::Stored(stored))
            }
            PasswordLife::Temporary => Ok(Self::Fixed(random())),
            // A runner may have nowhere to keep the key.
            PasswordLife::Seeded => Ok(Self::Fixed(seed.and_then(seeded).unwrap_or_else(random))),
        }
    }

    /// Returns the password. A stored one is read each time, so that replacing it takes effect at once.
    pub async fn current(&self) -> Result<Secret, Failure> {
        match self {
            Self::Stored(stored) => {
                let stored = stored.clone();
                os::off_thread(move || stored.read()).await
            }
            Self::Fixed(password) => Ok(password.clone()),
        }
    }
}

impl StoredPassword {
    /// The password of every port that leads to an account. A client that has one database's is refused by a port that
    /// has come to lead to another.
    pub fn of(DatabaseAccount { host, port, user }: &DatabaseAccount) -> Result<Self, Failure> {
        let account = format!("{}:{port}/{user}", host.to_ascii_lowercase());
        Self::named(&hex::encode(digest(&SHA256, account.as_bytes())))
    }

    fn named(name: &str) -> Result<Self, Failure> {
        let state = Folder::State.ours().ok_or_else(|| {
            Kind::Usage
                .because("there is nowhere to keep the port's password")
                .hint("set HOME or XDG_STATE_HOME")
        })?;
        Ok(Self(state.join("passwords").join(name)))
    }

    /// Reads the password, and makes it first if there is none.
    pub fn read(&self) -> Result<Secret, Failure> {
        self.read_or_make().map_err(|error| self.unusable(&error))
    }

    /// Makes a new password in place of the old. With no old one it fails, since the one that was meant would stay good.
    pub fn replace(&self) -> Result<Secret, Failure> {
        if !self.0.exists() {
            return Err(Kind::Usage
                .because("there is no password to replace for that host, port and user")
                .hint("give them as `ssm-tunnel status --json` has them: the database's own, and not the tunnel's"));
        }
        self.lock().and_then(|_lock| self.write_new()).map_err(|error| self.unusable(&error))
    }

    fn read_or_make(&self) -> io::Result<Secret> {
        if let Some(password) = self.read_existing()? {
            return Ok(password);
        }
        let _lock = self.lock()?;
        match self.read_existing()? {
            Some(password) => Ok(password),
            None => self.write_new(),
        }
    }

    /// Reads the password. An empty file has none.
    fn read_existing(&self) -> io::Result<Option<Secret>> {
        let text = match std::fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            content => parse::text_file(&content?),
        };
        let password = text.trim();
        Ok(if password.is_empty() { None } else { Some(password.into()) })
    }

    /// Makes the folder and waits for its lock, so that two first uses agree on one password.
    fn lock(&self) -> io::Result<Option<std::fs::File>> {
        let folder = self.0.parent().unwrap_or(Path::new("."));
        os::make_private_folder(folder)?;
        Ok(os::lock_folder(folder))
    }

    fn write_new(&self) -> io::Result<Secret> {
        let password = random();
        os::write_atomically(&self.0, format!("{}\n", password.expose()).as_bytes(), Access::Private)?;
        Ok(password)
    }

    fn unusable(&self, error: &io::Error) -> Failure {
        Kind::Other
            .because(format!("can't keep the port's password in {}: {error}", self.0.display()))
            .hint("set XDG_STATE_HOME to a folder that you can write to")
    }
}

fn random() -> Secret {
    hex::encode(random_bytes::<PASSWORD_BYTES>()).into()
}

pub(super) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has random bytes");
    bytes
}

/// Derives a password from a seed, which others can guess, and a stored key, which they can't.
fn seeded(seed: u64) -> Option<Secret> {
    let key = StoredPassword::named("seeded").and_then(|stored| stored.read()).ok()?;
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.expose().as_bytes()), &seed.to_be_bytes());
    Some(hex::encode(&tag.as_ref()[..PASSWORD_BYTES]).into())
}
