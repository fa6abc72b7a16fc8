//! Requests to services that we need too little of to be worth their SDK, which would add minutes to a build.

use aws_credential_types::Credentials;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderValue, Method, Request};
use serde::de::DeserializeOwned;

use super::Aws;
use super::call::Repeat;
use super::errors::ErrorAnswer;
use super::net::Network;
use super::sign::Signer;
use crate::base::failure::{Failure, Kind};

const PRODUCT: &str = concat!("ssm-tunnel/", env!("CARGO_PKG_VERSION"));

/// One request to an AWS service, before it is signed.
pub struct ApiRequest<'a> {
    /// The action as IAM names it: the service, a colon, and the operation.
    action: &'a str,
    /// An endpoint that overrides every other setting.
    endpoint: Option<&'a str>,
    path: &'a str,
    headers: Vec<(&'a str, &'a str)>,
    /// The body of a POST, or `None` for a GET.
    body: Option<String>,
}

impl<'a> ApiRequest<'a> {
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

    fn service(&self) -> &str {
        self.action.split_once(':').expect("an action names its service").0
    }
}

impl Aws {
    /// Signs and [makes](Self::call) a request, and returns the body of its successful answer.
    pub(super) async fn call_api(&self, request: ApiRequest<'_>, repeat: Repeat) -> Result<Bytes, Failure> {
        self.call(request.service(), repeat, |keys| self.sign_and_fetch(&request, keys)).await
    }

    pub(super) async fn sign_and_fetch(
        &self,
        request: &ApiRequest<'_>,
        keys: Credentials,
    ) -> Result<Bytes, Failure> {
        let service = request.service();
        let endpoint = match request.endpoint {
            Some(url) => url.to_owned(),
            None => self.endpoint(service).await?,
        };
        let mut builder = Request::builder()
            .method(if request.body.is_some() { Method::POST } else { Method::GET })
            .uri(format!("{}{}", endpoint.trim_end_matches('/'), request.path));
        for &(name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let body = request.body.as_deref().unwrap_or_default();
        let mut signed = builder.body(body.into()).map_err(|error| unusable_endpoint(service, &error))?;
        let signer = Signer::new(keys, self.region_of(service)?, service);
        signer.sign(&mut signed, &request.headers, body.as_bytes())?;
        fetch(&self.inner.network, signed).await?.map_err(|answer| answer.classify(request.action))
    }
}

/// Sends a request once, and returns the body of its answer. The outer error is a failure to get any answer.
pub async fn fetch(
    network: &Network,
    mut request: Request<SdkBody>,
) -> Result<Result<Bytes, ErrorAnswer>, Failure> {
    request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(PRODUCT));
    let response = network.fetch(request).await?;
    if !response.status().is_success() {
        return Ok(Err(ErrorAnswer::read(&response)));
    }
    Ok(Ok(response.into_body()))
}

pub fn unusable_endpoint(service: &str, error: &http::Error) -> Failure {
    Kind::Usage.because(format!("the endpoint for {service} is not usable: {error}"))
}

/// Parses the answer to `operation` as XML. The parser's errors are dropped, because they can quote the whole body.
pub fn from_xml<T: DeserializeOwned>(operation: &str, body: &[u8]) -> Result<T, Failure> {
    quick_xml::de::from_str(&String::from_utf8_lossy(body))
        .map_err(|_| Kind::Other.because(format!("the answer to {operation} is not the expected XML")))
}

/// Parses the answer to `operation` as JSON. The parser's errors are dropped, because they can quote a token.
pub fn from_json<T: DeserializeOwned>(operation: &str, body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body)
        .map_err(|_| Kind::Other.because(format!("the answer to {operation} is not the expected JSON")))
}
