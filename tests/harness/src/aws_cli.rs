//! The call that the AWS CLI makes before it runs its plugin.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::SystemTime;

use serde_json::Value;
use ssm_sim::sigv4::Claim;
use ssm_sim::{ACCESS_KEY, SECRET_KEY};

use crate::Rig;

/// Calls `StartSession` with `body`, and returns the response.
pub fn start_session(rig: &Rig, body: String) -> Value {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
    let headers = |signature: &str| {
        let credential = format!("Credential={ACCESS_KEY}/{}/us-east-1/ssm/aws4_request", &now[..8]);
        let signed = format!("SignedHeaders=host;x-amz-date;x-amz-target, Signature={signature}");
        [
            ("host", rig.sim.addr().to_string()),
            ("x-amz-date", now.clone()),
            ("x-amz-target", "AmazonSSM.StartSession".into()),
            ("authorization", format!("AWS4-HMAC-SHA256 {credential}, {signed}")),
        ]
    };
    let draft = headers("0").into_iter().fold(http::Request::post("/"), |it, (k, v)| it.header(k, v));
    let draft = draft.body(body.clone().into()).unwrap();
    let signature = Claim::of(&draft).unwrap().unwrap().expected_signature(&draft, SECRET_KEY);
    let head = headers(&signature).map(|(name, value)| format!("{name}: {value}\r\n")).concat();

    let (mut stream, mut reply) = (TcpStream::connect(rig.sim.addr()).unwrap(), String::new());
    write!(stream, "POST / HTTP/1.0\r\n{head}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}
