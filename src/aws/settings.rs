//! What the user chose about AWS, as plain data.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{AccountId, Keys, Role, SessionName, WebIdentity};
use crate::base::os::variable;

/// The identity, region and endpoints that the user chose. The environment and AWS's config files fill in the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub profile: Option<String>,
    pub region: Option<String>,
    /// The only account that the credentials may be in.
    pub account: Option<AccountId>,
    /// Explicit keys, which override the environment and any profile.
    pub keys: Option<Keys>,
    /// An explicit web identity, which overrides `keys`.
    pub web_identity: Option<WebIdentity>,
    /// Files to read in place of the usual one, if there are any. A missing one is skipped. The same goes for
    /// `credentials_files`.
    pub config_files: Vec<PathBuf>,
    pub credentials_files: Vec<PathBuf>,
    /// Whether to skip every profile and both files, so that only the rest of the environment counts.
    pub ignores_profiles: bool,
    /// Whether a user at a terminal is asked to renew an SSO login that has expired.
    pub offers_login: bool,
    /// Roles to assume, one after another.
    pub roles: Vec<Role>,
    /// The session name for a role from a profile or a web identity that has none of its own.
    pub session_name: Option<SessionName>,
    /// The endpoint of the service that a command is about, as with the AWS CLI, and not of STS or others.
    pub endpoint_url: Option<String>,
    /// A path. It is not a `PathBuf`, which can be serialised only if it is UTF-8.
    pub ca_bundle: Option<OsString>,
    /// The region of the STS that is asked who the caller is, by us or by an EKS cluster. Each role has its own.
    pub sts_region: Option<String>,
    /// Whether to use FIPS endpoints, whatever the environment and the profile say.
    pub uses_fips: bool,
}

impl Settings {
    /// The profile that a flag or a variable chose.
    pub(super) fn profile_name(&self) -> Option<String> {
        if self.ignores_profiles {
            return None;
        }
        self.profile.clone().or(variable("AWS_PROFILE")).or(variable("AWS_DEFAULT_PROFILE"))
    }
}
