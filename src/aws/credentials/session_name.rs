//! The session name of a role for which the user chose none.
//!
//! A Session Manager session belongs to a role and a session name together, so under a policy for "your own
//! sessions", keys with another name can't resume it. The AWS CLI makes up a new name each time it assumes a role,
//! and shares its cache with us.

use std::fmt::{self, Display};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tracing::warn;

const DEFAULT: &str = "ssm-tunnel";
const CLI_PREFIX: &str = "botocore-session-";

/// A role session name that STS accepts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionName(String);

/// The name that has been used so far, which renewed keys must have too.
#[derive(Debug, Default)]
pub struct PinnedName(Mutex<Option<SessionName>>);

impl SessionName {
    /// The name at the end of an assumed role's ARN.
    pub(super) fn in_arn(arn: &str) -> Option<Self> {
        Self::new(arn.rsplit_once('/')?.1)
    }

    /// The name that begins a session's id, if it is one that the AWS CLI made up.
    pub fn in_session_id(id: &str) -> Option<Self> {
        Self::new(id.rsplit_once('-')?.0).filter(|name| name.0.starts_with(CLI_PREFIX))
    }

    fn new(text: &str) -> Option<Self> {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_+=,.@-".contains(it);
        if !(2..=64).contains(&text.len()) || !text.chars().all(is_allowed) {
            return None;
        }
        Some(Self(text.into()))
    }
}

impl Default for SessionName {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl Display for SessionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl PinnedName {
    pub fn new(name: Option<SessionName>) -> Self {
        Self(Mutex::new(name))
    }

    pub fn get(&self) -> Option<SessionName> {
        self.0.lock().clone()
    }

    /// Stores the name, with a warning if it replaces another.
    pub fn set(&self, name: SessionName) {
        let earlier = self.0.lock().replace(name.clone());
        if let Some(earlier) = earlier
            && earlier != name
        {
            warn!(
                "the role's session name changes from {earlier} to {name}, so sessions that are open may not be \
                 allowed to resume\nhint: set role_session_name in the profile"
            );
        }
    }
}
