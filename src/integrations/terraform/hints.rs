//! Hints in the provider's own terms.

use crate::aws::{Aws, NO_CREDENTIALS};
use crate::base::failure::{Failure, Kind};

/// Replaces the hints that name flags, which a provider doesn't have.
pub fn reword(failure: Failure, aws: &Aws) -> Failure {
    match failure.kind {
        Kind::Usage if aws.region().is_err() => {
            failure.hint("set region in the provider block, or AWS_REGION")
        }
        Kind::Credentials if failure.message == NO_CREDENTIALS => {
            failure.hint("set profile in the provider block, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        }
        _ => Failure {
            hint: failure.hint.map(|hint| hint.replace("--ca-bundle", "custom_ca_bundle")),
            ..failure
        },
    }
}
