//! Turns the SDK's errors into failures that say what to do.

use std::error::Error;

use aws_credential_types::Credentials;
use aws_sdk_ssm::error::{ProvideErrorMetadata, SdkError};

use super::Aws;
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind, root_cause};

tokio::task_local! {
    static ON_EXPLICIT_DENY: OnExplicitDeny;
}

/// What becomes of keys that [may have been revoked](may_be_revoked).
#[derive(Clone, Copy, PartialEq)]
enum OnExplicitDeny {
    Keep,
    /// They are replaced if that needs no prompt.
    Replace,
    /// They also leave the caches, so that the next command replaces them even if it has to prompt.
    Evict,
}

/// Runs calls that the command can do without. A policy may well deny just those, so that casts no doubt on the keys.
pub fn optional_calls<T>(calls: impl Future<Output = T>) -> impl Future<Output = T> {
    ON_EXPLICIT_DENY.scope(OnExplicitDeny::Keep, calls)
}

/// Runs calls that are worth new keys, but not another MFA code: those with a fallback, and those that only tidy up.
pub fn without_evicting<T>(calls: impl Future<Output = T>) -> impl Future<Output = T> {
    ON_EXPLICIT_DENY.scope(OnExplicitDeny::Replace, calls)
}

impl Aws {
    /// Converts an error with [`classify`]. If the `keys` of the call were at fault, the next call looks for new ones.
    pub(super) async fn sdk_failure<E>(
        &self,
        keys: &Credentials,
        action: &str,
        error: &SdkError<E>,
    ) -> Failure
    where
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.invalidate_if_rejected(keys, classify(action, error)).await
    }

    pub(super) async fn invalidate_if_rejected(&self, keys: &Credentials, failure: Failure) -> Failure {
        let provider = &self.inner.credentials;
        let on_deny = ON_EXPLICIT_DENY.try_get().unwrap_or(OnExplicitDeny::Evict);
        let is_needed = on_deny == OnExplicitDeny::Evict;
        if failure.kind == Kind::Credentials {
            let failure = Failure { hint: provider.mark_rejected(keys).await, ..failure };
            if is_needed {
                provider.record_refusal(keys, &failure);
            }
            return failure;
        }
        if may_be_revoked(&failure) && on_deny != OnExplicitDeny::Keep {
            if is_needed {
                provider.evict(keys).await;
            }
            provider.mark_doubtful(keys);
        }
        failure
    }
}

/// Whether a failure is the one for a role whose sessions were revoked. IAM does that with a policy that denies
/// everything to older keys, which reads like any other explicit deny.
pub fn may_be_revoked(failure: &Failure) -> bool {
    failure.cause == Some(Cause::ExplicitDeny)
}

/// Converts an SDK error. `action` is the permission that the call needs, such as `ssm:StartSession`.
pub fn classify<E: ProvideErrorMetadata + Error + 'static>(action: &str, error: &SdkError<E>) -> Failure {
    if let Some(failure) = Failure::within(error) {
        return failure.clone();
    }
    match error.raw_response() {
        Some(response) => {
            let description = oauth_description(error);
            let message = description.as_deref().or(error.message());
            classify_response(action, response.status().as_u16(), error.code(), message)
        }
        None => Kind::Usage.because(root_cause(error)).hint("check the region and any endpoint settings"),
    }
}

/// The reason in an error of Identity Center's token service, which has OAuth's shape and no `message`.
pub fn oauth_description<E>(error: &SdkError<E>) -> Option<String> {
    let body: serde_json::Value = serde_json::from_slice(error.raw_response()?.body().bytes()?).ok()?;
    body["error_description"].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Converts an error response, by its code or else its HTTP status.
pub fn classify_response(action: &str, status: u16, code: Option<&str>, message: Option<&str>) -> Failure {
    let said = match (code, message) {
        (Some(code), Some(message)) => format!("{message} ({code})"),
        (Some(code), None) => code.to_owned(),
        (None, _) => format!("the server's answer (HTTP {status}) was not one of AWS's"),
    };
    match code.unwrap_or_default().trim_end_matches("Exception") {
        "AccessDenied" if said.starts_with("MultiFactorAuthentication failed") => Kind::Credentials
            .because("AWS did not accept the MFA code")
            .hint("try again with the next code, since each works once, and check mfa_serial"),
        "AccessDenied" | "UnauthorizedOperation" | "Auth" => {
            let mut failure = Kind::Denied.because(format!("access denied: {said}"));
            if said.contains("explicit deny") && !said.contains("control policy") {
                failure = failure.caused_by(Cause::ExplicitDeny);
            }
            failure.hint(format!("the caller needs permission for {action}"))
        }
        "ExpiredToken" | "RequestExpired" => Kind::Credentials.because("the AWS credentials have expired"),
        "InvalidIdentityToken" | "IDPRejectedClaim" => Kind::Credentials.because(said),
        "UnrecognizedClient" | "InvalidClientTokenId" | "AuthFailure" => {
            Kind::Credentials.because("AWS does not recognise the credentials")
        }
        // AWS's own message is left out, because it quotes the request with its security token.
        "InvalidSignature" | "SignatureDoesNotMatch" | "IncompleteSignature" => Kind::Credentials
            .because("AWS rejected the signature, so the secret key or this machine's clock is wrong"),
        "Throttling" | "TooManyRequests" | "RequestLimitExceeded" | "SlowDown" => {
            Kind::Throttled.because(format!("AWS is throttling requests: {said}")).hint("try again shortly")
        }
        "ClusterNotFound" | "ServiceNotFound" | "TargetNotConnected" => Kind::TargetAbsent.because(said),
        "EC2InstanceNotFound" | "EC2InstanceStateInvalid" | "EC2InstanceUnavailable" => {
            Kind::TargetAbsent.because(said).hint("check the id and the region, and that it is running")
        }
        "DBInstanceNotFound" | "DBClusterNotFoundFault" => Kind::Destination.because(said),
        "ResourceNotFound" => Kind::Other.because(said).hint("check the name, the region and the account"),
        "InvalidDocument" => Kind::Usage.because(said).caused_by(Cause::InvalidDocumentOrReason),
        "Validation" if said.contains("at 'reason'") => {
            Kind::Usage.because(said).caused_by(Cause::InvalidDocumentOrReason)
        }
        "Validation" | "ValidationError" | "InvalidParameters" => Kind::Usage.because(said),
        _ if status == 429 => Kind::Throttled.because(said),
        _ if status >= 500 || code.is_none() => Kind::Unreachable.because(said),
        _ => Kind::Other.because(said),
    }
}
