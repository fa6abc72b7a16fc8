//! The Elastic Compute Cloud.

use serde_json::Value;

use super::error::elements;
use super::{ApiError, Dialect, perform};
use crate::Action;
use crate::server::{Request, Response};
use crate::world::World;

pub const VERSION: &str = "2016-11-15";

pub async fn answer(world: &World, request: &Request, input: &Value) -> Response {
    let name = input["Action"].as_str().unwrap_or_default();
    let reply = match name {
        "AuthorizeClientVpnIngress" => {
            perform(world, request, Action::AuthorizeClientVpnIngress, input, |_| authorize_ingress(input))
                .await
        }
        _ => Err(ApiError::unknown_operation(name)),
    };
    match reply {
        Ok(output) => {
            let namespace = format!("http://ec2.amazonaws.com/doc/{VERSION}/");
            Dialect::Xml
                .response(200, format!("<{name}Response xmlns=\"{namespace}\">{output}</{name}Response>"))
        }
        // EC2 wraps its errors differently from STS.
        Err(ApiError { status, code, message }) => {
            let error = elements(&[("Code", &code), ("Message", &message)]);
            Dialect::Xml
                .response(status, format!("<Response><Errors><Error>{error}</Error></Errors></Response>"))
        }
    }
}

fn authorize_ingress(input: &Value) -> Result<String, ApiError> {
    match ["ClientVpnEndpointId", "TargetNetworkCidr"].into_iter().find(|name| input[name].is_null()) {
        Some(name) => Err(ApiError::new(400, "MissingParameter", format!("The request must contain {name}"))),
        None => Ok(format!("<status>{}</status>", elements(&[("code", "authorizing")]))),
    }
}
