//! Turns AWS's errors into failures that say what to do.

use std::error::Error;

use aws_sdk_ssm::error::{ProvideErrorMetadata, SdkError};
use bytes::Bytes;
use http::Response;
use serde::Deserialize;

use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind, root_cause};

/// An answer in which AWS turns a call down.
pub struct ErrorAnswer {
    pub status: u16,
    pub code: Option<String>,
    pub message: Option<String>,
}

/// An error in AWS's XML protocols. Each service nests it at a different depth.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct XmlError {
    code: Option<String>,
    message: Option<String>,
    #[serde(default, rename = "Error", alias = "Errors")]
    nested: Vec<XmlError>,
}

/// An error in AWS's JSON protocols, which have three keys for its message.
#[derive(Default, Deserialize)]
struct JsonError {
    #[serde(rename = "__type")]
    code: Option<String>,
    message: Option<String>,
    #[serde(rename = "Message")]
    capitalised_message: Option<String>,
    /// The key that Identity Center's token service uses, as OAuth does.
    error_description: Option<String>,
}

/// Converts an SDK error. `action` is the permission that the call needs, such as `ssm:StartSession`.
pub fn classify<E: ProvideErrorMetadata + Error + 'static>(action: &str, error: &SdkError<E>) -> Failure {
    if let Some(failure) = Failure::within(error) {
        return failure.clone();
    }
    let Some(response) = error.raw_response() else {
        return Kind::Usage.because(root_cause(error)).hint("check the region and any endpoint settings");
    };
    let answer = ErrorAnswer {
        status: response.status().as_u16(),
        code: error.code().map(str::to_owned),
        message: error.message().map(str::to_owned),
    };
    answer.classify(action)
}

impl ErrorAnswer {
    /// Reads an error in any of AWS's JSON or XML protocols.
    pub fn read(response: &Response<Bytes>) -> Self {
        let status = response.status().as_u16();
        let text = String::from_utf8_lossy(response.body());
        if let Ok(mut error) = quick_xml::de::from_str::<XmlError>(&text) {
            while let Some(first) = error.nested.into_iter().next() {
                error = first;
            }
            let message = error.message.filter(|message| !message.is_empty());
            return Self { status, code: error.code, message };
        }
        let error: JsonError = serde_json::from_str(&text).unwrap_or_default();
        let in_header = response.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
        let code = in_header.or(error.code.as_deref()).map(bare_code);
        let description = error.error_description.filter(|text| !text.is_empty());
        Self { status, code, message: description.or(error.message).or(error.capitalised_message) }
    }

    /// The code without the ending `Exception`, which only some services add.
    pub fn short_code(&self) -> &str {
        self.code.as_deref().unwrap_or_default().trim_end_matches("Exception")
    }

    /// Converts the answer, by its code or else its HTTP status. `action` is the permission that the call needs.
    pub fn classify(&self, action: &str) -> Failure {
        let said = match (&self.code, &self.message) {
            (Some(code), Some(message)) => format!("{message} ({code})"),
            (Some(code), None) => code.to_owned(),
            (None, _) => format!("the server's answer (HTTP {}) was not one of AWS's", self.status),
        };
        match self.short_code() {
            "AccessDenied" if said.starts_with("MultiFactorAuthentication failed") => Kind::Credentials
                .because("AWS did not accept the MFA code")
                .hint("try again with the next code, since each works once, and check mfa_serial"),
            "AccessDenied" | "UnauthorizedOperation" | "Auth" => denial(action, &said),
            "ExpiredToken" | "RequestExpired" => {
                Kind::Credentials.because("the AWS credentials have expired")
            }
            "InvalidIdentityToken" | "IDPRejectedClaim" => Kind::Credentials.because(said),
            "UnrecognizedClient" | "InvalidClientTokenId" | "AuthFailure" => {
                Kind::Credentials.because("AWS does not recognise the credentials")
            }
            // AWS's own message is left out, because it quotes the request with its security token.
            "InvalidSignature" | "SignatureDoesNotMatch" | "IncompleteSignature" => Kind::Credentials
                .because("AWS rejected the signature, so the secret key or this machine's clock is wrong"),
            "Throttling" | "TooManyRequests" | "RequestLimitExceeded" | "SlowDown" => Kind::Throttled
                .because(format!("AWS is throttling requests: {said}"))
                .hint("try again shortly"),
            // STS could not reach the provider of a web identity.
            "IDPCommunicationError" => Kind::Unreachable.because(said),
            "ClusterNotFound" | "ServiceNotFound" | "TargetNotConnected" => Kind::TargetAbsent.because(said),
            "EC2InstanceNotFound" | "EC2InstanceStateInvalid" | "EC2InstanceUnavailable" => {
                Kind::TargetAbsent.because(said).hint("check the id and the region, and that it is running")
            }
            "DBInstanceNotFound" | "DBClusterNotFoundFault" | "DBProxyNotFoundFault" => {
                Kind::Destination.because(said).caused_by(Cause::NoSuchDatabase)
            }
            "ResourceNotFound" => {
                Kind::Other.because(said).hint("check the name, the region and the account")
            }
            "InvalidDocument" => Kind::Usage.because(said).caused_by(Cause::InvalidDocumentOrReason),
            "Validation" if said.contains("at 'reason'") => {
                Kind::Usage.because(said).caused_by(Cause::InvalidDocumentOrReason)
            }
            "Validation" | "ValidationError" | "InvalidParameters" => Kind::Usage.because(said),
            _ if self.status == 429 => Kind::Throttled.because(said),
            _ if self.status >= 500 || self.code.is_none() => Kind::Unreachable.because(said),
            _ => Kind::Other.because(said),
        }
    }
}

/// The failure for a call that IAM denied, where only what AWS `said` tells how.
fn denial(action: &str, said: &str) -> Failure {
    let mut failure = Kind::Denied.because(format!("access denied: {said}"));
    // An organisation's control policies apply to new keys as much as to old ones.
    if said.contains("explicit deny") && !said.contains("control policy") {
        failure = failure.caused_by(Cause::ExplicitDeny);
    }
    failure.hint(format!("the caller needs permission for {action}"))
}

/// The code in a text of the form `namespace#Code:url`, whose first and last parts are optional.
fn bare_code(text: &str) -> String {
    let without_url = text.split_once(':').map_or(text, |(start, _)| start);
    without_url.rsplit_once('#').map_or(without_url, |(_, code)| code).to_owned()
}
