//! Calls to services that we need too little of to be worth their SDK, which would add minutes to a build.

use bytes::Bytes;
use http::{Method, Request, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Aws, Signer, errors};
use crate::base::backoff::Backoff;
use crate::base::failure::{Failure, Kind};

const ATTEMPTS: usize = 4;

/// One request to an AWS service, before it is signed.
pub struct Call<'a> {
    /// The action as IAM names it: the service, a colon, and the operation.
    action: &'a str,
    /// An endpoint that overrides every other setting.
    endpoint: Option<&'a str>,
    path: &'a str,
    headers: Vec<(&'a str, &'a str)>,
    /// The body of a POST, or `None` for a GET.
    body: Option<String>,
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

/// An error in AWS's JSON protocols, which spell the message's key in two ways.
#[derive(Default, Deserialize)]
struct JsonError {
    #[serde(rename = "__type")]
    code: Option<String>,
    message: Option<String>,
    #[serde(rename = "Message")]
    capitalised_message: Option<String>,
}

impl<'a> Call<'a> {
    /// A GET in the REST protocol, as EKS speaks it.
    pub fn get(action: &'a str, endpoint: Option<&'a str>, path: &'a str) -> Self {
        Self { action, endpoint, path, headers: Vec::new(), body: None }
    }

    /// A POST in the query protocol, which is answered in XML.
    pub fn query(action: &'a str, form: String) -> Self {
        let headers = vec![("content-type", "application/x-www-form-urlencoded")];
        Self { action, endpoint: None, path: "/", headers, body: Some(form) }
    }

    /// A POST in the JSON protocol, to the operation that `target` names.
    pub fn json(action: &'a str, target: &'a str, input: &serde_json::Value) -> Self {
        let headers = vec![("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target)];
        Self { action, endpoint: None, path: "/", headers, body: Some(input.to_string()) }
    }
}

impl Aws {
    /// Makes a call, and returns the body of its successful answer. Throttling and network faults are retried.
    pub(super) async fn call(&self, call: Call<'_>) -> Result<Bytes, Failure> {
        let mut backoff = Backoff::for_waiting_client();
        for _ in 1..ATTEMPTS {
            match self.call_once(&call).await {
                Err(Failure { kind: Kind::Throttled | Kind::Unreachable, .. }) => {
                    tokio::time::sleep(backoff.pause()).await
                }
                outcome => return outcome,
            }
        }
        self.call_once(&call).await
    }

    pub(super) async fn call_once(&self, call: &Call<'_>) -> Result<Bytes, Failure> {
        let (service, _) = call.action.split_once(':').expect("an action names its service");
        let endpoint = match call.endpoint {
            Some(url) => url.to_owned(),
            None => self.endpoint(service).await?,
        };
        let mut request = Request::builder()
            .method(if call.body.is_some() { Method::POST } else { Method::GET })
            .uri(format!("{}{}", endpoint.trim_end_matches('/'), call.path));
        for &(name, value) in &call.headers {
            request = request.header(name, value);
        }
        let body = call.body.as_deref().unwrap_or_default();
        let mut request = request.body(body.into()).map_err(|error| {
            Kind::Usage.because(format!("the endpoint for {service} is not usable: {error}"))
        })?;
        let (region, keys) = (self.region_of(service)?, self.credentials().await?);
        Signer::new(keys.clone(), region, service).sign(&mut request, &call.headers, body.as_bytes())?;

        let response = self.inner.network.fetch(request).await?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let (code, message) = read_error(&response);
        let failure = errors::classify_response(
            call.action,
            response.status().as_u16(),
            code.as_deref(),
            message.as_deref(),
        );
        Err(self.invalidate_if_rejected(&keys, failure).await)
    }
}

/// Parses an answer in XML. The parser's errors are dropped, because they can quote the whole body.
pub fn from_xml<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    quick_xml::de::from_str(str::from_utf8(body).ok()?).ok()
}

/// The code and message of an error in any of AWS's JSON or XML protocols.
fn read_error(response: &Response<Bytes>) -> (Option<String>, Option<String>) {
    if let Some(mut error) = from_xml::<XmlError>(response.body()) {
        while let Some(first) = error.nested.into_iter().next() {
            error = first;
        }
        return (error.code, error.message.filter(|message| !message.is_empty()));
    }
    let error: JsonError = serde_json::from_slice(response.body()).unwrap_or_default();
    let in_header = response.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
    // A code may come as `namespace#Code:url`.
    let code =
        in_header.or(error.code.as_deref()).and_then(|code| code.split(':').next()?.rsplit('#').next());
    (code.map(str::to_owned), error.message.or(error.capitalised_message))
}
