//! Calls to services that we need too little of to be worth their SDK, which would add minutes to a build.

use std::time::SystemTime;

use bytes::Bytes;
use http::{Method, Request, Response};
use serde_json::Value;

use super::sign::Signer;
use super::{Aws, errors};
use crate::backoff::Backoff;
use crate::failure::{Failure, Kind};

const ATTEMPTS: usize = 4;

pub struct Call<'a> {
    /// As in IAM: the service, a colon, and the operation.
    pub action: &'a str,
    /// Overrides every other setting.
    pub endpoint: Option<&'a str>,
    pub path: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    /// With none, it is a GET.
    pub body: Option<String>,
}

impl Aws {
    /// Returns the body of a successful answer. Throttling and network faults are retried.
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
        for &(name, value) in call.headers {
            request = request.header(name, value);
        }
        let body = call.body.as_deref().unwrap_or_default();
        let mut request = request.body(body.into()).map_err(|error| {
            Kind::Usage.because(format!("the endpoint for {service} is not usable: {error}"))
        })?;
        let (credentials, region) = (&self.prepare().await?, self.region()?);
        Signer { credentials, region, service, time: SystemTime::now() }.sign(
            &mut request,
            call.headers,
            body.as_bytes(),
        )?;

        let response = self.inner.network.fetch(request).await?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let (code, message) = read_error(&response);
        let failure =
            errors::from_answer(call.action, response.status().as_u16(), code.as_deref(), message.as_deref());
        Err(self.note_rejection(failure).await)
    }
}

/// The code and message of an error in any of AWS's JSON or XML protocols.
fn read_error(response: &Response<Bytes>) -> (Option<String>, Option<String>) {
    let body = String::from_utf8_lossy(response.body());
    if let Ok(xml) = roxmltree::Document::parse(&body) {
        let text = |name| xml.descendants().find(|node| node.has_tag_name(name))?.text().map(str::to_owned);
        return (text("Code"), text("Message"));
    }
    let json: Value = serde_json::from_str(&body).unwrap_or_default();
    let in_header = response.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
    // A code may come as `namespace#Code:url`.
    let code =
        in_header.or(json["__type"].as_str()).and_then(|code| code.split(':').next()?.rsplit('#').next());
    (code.map(str::to_owned), json["message"].as_str().or(json["Message"].as_str()).map(str::to_owned))
}
