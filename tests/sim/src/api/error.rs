//! Errors, in the words and shapes of each kind of API.

use serde_json::json;
use uuid::Uuid;

use crate::iam::Refusal;
use crate::server::Response;
use crate::{Action, Identity};

#[derive(Debug)]
pub struct ApiError {
    pub status: u16,
    pub code: String,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Json,
    Xml,
}

impl ApiError {
    pub fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "ValidationException", message)
    }

    pub fn unknown_operation(name: &str) -> Self {
        Self::new(400, "UnknownOperationException", format!("The simulator does not play '{name}'."))
    }

    pub fn throttled(action: Action) -> Self {
        match action.service() {
            "sso" => Self::new(429, "TooManyRequestsException", "HTTP 429 Unknown Code"),
            "sso-oauth" => Self::new(400, "SlowDownException", "Slow down"),
            _ => {
                Self::new(400, action.dialect().choose("ThrottlingException", "Throttling"), "Rate exceeded")
            }
        }
    }

    pub fn denied(action: Action, caller: &Identity) -> Self {
        let why =
            format!("because no identity-based policy allows the {}:{action:?} action", action.service());
        Self::not_authorized(action, caller, &why)
    }

    /// `StartSession` is allowed, but not with the document of this ARN.
    pub fn document_denied(caller: &Identity, arn: &str) -> Self {
        let why = "because no identity-based policy allows the ssm:StartSession action";
        Self::not_authorized(Action::StartSession, caller, &format!("on resource: {arn} {why}"))
    }

    /// An explicit deny, whether of one action or, for a revoked role, of all.
    pub fn denied_explicitly(action: Action, caller: &Identity) -> Self {
        Self::not_authorized(action, caller, "with an explicit deny in an identity-based policy")
    }

    fn not_authorized(action: Action, caller: &Identity, why: &str) -> Self {
        let (user, permission) = (&caller.arn, format!("{}:{action:?}", action.service()));
        let message = format!("User: {user} is not authorized to perform: {permission} {why}");
        let (status, code) = action.dialect().choose((400, "AccessDeniedException"), (403, "AccessDenied"));
        Self::new(status, code, message)
    }

    pub fn refused(dialect: Dialect, refusal: &Refusal) -> Self {
        let (json, xml) = match refusal {
            Refusal::Unsigned => ("MissingAuthenticationTokenException", "MissingAuthenticationToken"),
            Refusal::UnknownKey => ("UnrecognizedClientException", "InvalidClientTokenId"),
            Refusal::UnknownWebToken => return Self::new(400, "InvalidIdentityToken", refusal.to_string()),
            Refusal::ExpiredKey => ("ExpiredTokenException", "ExpiredToken"),
            Refusal::BadSignature(_) => ("InvalidSignatureException", "SignatureDoesNotMatch"),
        };
        let (status, code) = dialect.choose((400, json), (403, xml));
        Self::new(status, code, refusal.to_string())
    }

    pub fn response(&self, dialect: Dialect) -> Response {
        let Self { status, code, message } = self;
        let body = match dialect {
            Dialect::Json => json!({ "__type": code, "Message": message }).to_string(),
            Dialect::Xml => {
                let fields = elements(&[("Type", "Sender"), ("Code", code), ("Message", message)]);
                format!("<ErrorResponse><Error>{fields}</Error></ErrorResponse>")
            }
        };
        dialect.response(*status, body)
    }

    /// The response of Identity Center's token service, which has OAuth's fields and no message.
    pub fn oauth_response(&self) -> Response {
        let mut error = String::new();
        for letter in self.code.trim_end_matches("Exception").chars() {
            if letter.is_uppercase() && !error.is_empty() {
                error.push('_');
            }
            error.push(letter.to_ascii_lowercase());
        }
        let body = json!({ "error": error, "error_description": self.message });
        let mut response = Dialect::Json.response(self.status, body.to_string());
        response.headers_mut().insert("x-amzn-errortype", self.code.parse().expect("a code is a word"));
        response
    }
}

impl Dialect {
    pub fn response(self, status: u16, body: String) -> Response {
        hyper::Response::builder()
            .status(status)
            .header("content-type", self.choose("application/x-amz-json-1.1", "text/xml"))
            .header("x-amzn-requestid", Uuid::new_v4().to_string())
            .body(body.into())
            .expect("a valid HTTP status")
    }

    fn choose<T>(self, json: T, xml: T) -> T {
        if self == Self::Json { json } else { xml }
    }
}

/// XML elements that hold only text.
pub fn elements(fields: &[(&str, &str)]) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    fields.iter().map(|(name, text)| format!("<{name}>{}</{name}>", escape(text))).collect()
}
