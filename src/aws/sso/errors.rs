//! Turns Identity Center's errors into failures that say what to do.

use crate::aws::errors::ErrorAnswer;
use crate::base::failure::{Failure, Kind};

pub const SERVICE: &str = "IAM Identity Center";

/// Converts an error in the use of a login. Only what a new login would mend is put down to the credentials.
pub fn classify_use(answer: ErrorAnswer) -> Failure {
    let failure = answer.classify(SERVICE);
    match answer.short_code() {
        "Unauthorized" | "InvalidGrant" | "InvalidClient" | "ExpiredToken" | "AccessDenied" => expired(),
        "Forbidden" => Kind::Denied
            .because(format!("access denied: {failure}"))
            .hint("check sso_account_id and sso_role_name, and that you are assigned to them"),
        _ => failure,
    }
}

/// Converts an error on the way to a new login.
pub fn classify_login(answer: ErrorAnswer) -> Failure {
    let failure = answer.classify(SERVICE);
    match answer.short_code() {
        "AccessDenied" => refused(answer.message.as_deref().unwrap_or("access_denied")),
        "ExpiredToken" => too_late(),
        "InvalidRequest"
        | "InvalidClientMetadata"
        | "InvalidScope"
        | "InvalidRequestRegion"
        | "InvalidRedirectUri" => {
            Kind::Usage.because(failure.message).hint("check the start URL, its region and any scopes")
        }
        _ => failure,
    }
}

pub fn expired() -> Failure {
    Kind::Credentials.because("the login has expired")
}

/// The failure of a login that the user or the portal turned down, with OAuth's word for why.
pub fn refused(reason: &str) -> Failure {
    Kind::Credentials.because(format!("the request was refused ({reason})")).hint("try again, and allow it")
}

pub fn too_late() -> Failure {
    Kind::Credentials.because("the request was not approved in time").hint("try again")
}
