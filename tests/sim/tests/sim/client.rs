//! A blocking client with no reliability of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hyper::Request;
use serde_json::{Value, json};
use ssm_sim::message::{INPUT, Message, OUTPUT, payload};
use ssm_sim::sigv4::Claim;
use ssm_sim::{ACCESS_KEY, Document, SECRET_KEY, Sim, TARGET};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, Message as Frame, WebSocket};
use uuid::Uuid;

pub struct Client {
    pub socket: WebSocket<TcpStream>,
    pub sequence: u64,
    expected: u64,
}

impl Client {
    /// Starts a session to `port` on the target, and completes the handshake.
    pub fn ready(sim: &Sim, document: Document, port: u16) -> Self {
        Self::shake_hands(sim, &start_session(sim, document, port))
    }

    /// Opens a session that has a handshake, and completes that.
    pub fn shake_hands(sim: &Sim, ticket: &Value) -> Self {
        sim.set(|settings| settings.deaf_after_handshake = Duration::ZERO);
        let mut client = Self::open(sim, ticket).unwrap();
        assert_eq!(client.receive().payload_type, payload::HANDSHAKE_REQUEST);
        let actions = json!([{ "ActionType": "SessionType", "ActionStatus": 1 }]);
        let response = json!({ "ClientVersion": "1.2.764.0", "ProcessedClientActions": actions });
        client.send(payload::HANDSHAKE_RESPONSE, response.to_string().as_bytes());
        assert_eq!(client.receive().payload_type, payload::HANDSHAKE_COMPLETE);
        client
    }

    /// Dials the URL in the output of `StartSession` or `ResumeSession`.
    pub fn open(sim: &Sim, ticket: &Value) -> Option<Self> {
        let request = ticket["StreamUrl"].as_str().unwrap().into_client_request().unwrap();
        let request = sign(request.map(|()| Bytes::new()), "ssmmessages", SECRET_KEY).map(drop);
        let (mut socket, _) = tungstenite::client(request, connect(sim)).ok()?;
        let id = Uuid::new_v4().to_string();
        let token = &ticket["TokenValue"];
        let opening =
            json!({ "MessageSchemaVersion": "1.0", "RequestId": id, "TokenValue": token, "ClientId": id });
        socket.send(Frame::text(opening.to_string())).unwrap();
        Some(Self { socket, sequence: 0, expected: 0 })
    }

    pub fn send(&mut self, payload_type: u32, payload: &[u8]) {
        self.send_frame(Message::data(INPUT, self.sequence, payload_type, payload.to_vec()).encode());
        self.sequence += 1;
    }

    pub fn send_frame(&mut self, frame: Vec<u8>) {
        self.socket.send(Frame::binary(frame)).unwrap();
    }

    /// The agent's next message that is not a resend, acknowledged.
    pub fn receive(&mut self) -> Message {
        loop {
            let message = self.peek();
            self.send_frame(message.acknowledgement().encode());
            if message.sequence == self.expected {
                self.expected += 1;
                return message;
            }
        }
    }

    /// The agent's next message, whatever its number, not acknowledged.
    pub fn peek(&mut self) -> Message {
        loop {
            match Message::decode(self.socket.read().unwrap().into_data()) {
                Ok(message) if message.kind == OUTPUT => return message,
                _ => {}
            }
        }
    }
}

pub fn start_session(sim: &Sim, document: Document, port: u16) -> Value {
    let parameters = json!({ "portNumber": [port.to_string()] });
    ssm(
        sim,
        "StartSession",
        &json!({ "Target": TARGET, "DocumentName": document.name(), "Parameters": parameters }),
    )
}

pub fn resume_session(sim: &Sim) -> Value {
    ssm(sim, "ResumeSession", &json!({ "SessionId": sim.sessions()[0].id }))
}

pub fn ssm(sim: &Sim, operation: &str, input: &Value) -> Value {
    ssm_signed_with(sim, operation, input, SECRET_KEY)
}

pub fn ssm_signed_with(sim: &Sim, operation: &str, input: &Value, secret: &str) -> Value {
    let body = input.to_string();
    let request = Request::post("/")
        .header("host", sim.addr().to_string())
        .header("x-amz-target", format!("AmazonSSM.{operation}"))
        .header("content-length", body.len());
    let request = sign(request.body(body.clone().into()).unwrap(), "ssm", secret);
    let headers =
        request.headers().iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap()));
    let mut stream = connect(sim);
    write!(stream, "POST / HTTP/1.0\r\n{}\r\n{body}", headers.collect::<String>()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

pub fn smux(command: u8, id: u32, data: &[u8]) -> Vec<u8> {
    [&[1, command][..], &(data.len() as u16).to_le_bytes(), &id.to_le_bytes(), data].concat()
}

pub fn timestamp() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "")
}

fn sign(mut request: Request<Bytes>, service: &str, secret: &str) -> Request<Bytes> {
    let now = timestamp();
    request.headers_mut().insert("x-amz-date", now.parse().unwrap());
    let names: Vec<_> = request.headers().keys().map(|name| name.as_str()).collect();
    let mut authorization = format!(
        "AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/{}/us-east-1/{service}/aws4_request, SignedHeaders={}, Signature=",
        &now[..8],
        names.join(";"),
    );
    request.headers_mut().insert("authorization", authorization.parse().unwrap());
    authorization += &Claim::of(&request).unwrap().unwrap().expected_signature(&request, secret);
    request.headers_mut().insert("authorization", authorization.parse().unwrap());
    request
}

fn connect(sim: &Sim) -> TcpStream {
    let stream = TcpStream::connect(sim.addr()).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    stream
}
