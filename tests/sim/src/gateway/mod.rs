//! The gateway, which relays messages between a client's websocket and the agent.

mod control;
mod info;
mod link;
mod loss;
mod rate;
mod rules;
mod session;

use std::sync::Arc;

use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

pub use control::Control;
pub use info::{Ending, SessionInfo, SessionState, Traffic};
pub use session::{Session, Ticket};

use crate::api::{self, ApiError, Dialect};
use crate::server::{Request, Response, header};
use crate::wire::Wire;
use crate::world::World;
use crate::{Action, Rule};

pub const PATH: &str = "/v1/data-channel/";

/// Answers a request for a stream URL.
pub async fn upgrade(world: &World, wire: Wire, request: Request) -> Response {
    let id = request.uri().path().trim_start_matches(PATH);
    let parameters = json!({ "SessionId": id });
    let act = |_: &_| admit(world, &request, id);
    let (session, accept) =
        match api::perform(world, &request, Action::OpenDataChannel, &parameters, act).await {
            Ok(admitted) => admitted,
            Err(error) => return error.response(Dialect::Xml),
        };
    tokio::spawn(async move {
        let Ok(stream) = hyper::upgrade::on(request).await else { return };
        // The whole buffer is zeroed before each read, so the default 128 KiB is slow.
        let config = WebSocketConfig::default().read_buffer_size(8 << 10);
        let socket = WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config)).await;
        link::run(session, wire, socket).await;
    });
    hyper::Response::builder()
        .status(101)
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-accept", accept)
        .body(Default::default())
        .expect("valid headers")
}

fn admit(world: &World, request: &Request, id: &str) -> Result<(Arc<Session>, String), ApiError> {
    let key = header(request, "sec-websocket-key").ok_or(ApiError::invalid("Not a websocket upgrade."))?;
    let dialled = request.uri().path_and_query().map_or("", |path| path.as_str());
    match world.session(id).filter(|session| session.is_at(dialled)) {
        Some(session) => Ok((session, derive_accept_key(key.as_bytes()))),
        None => {
            world.report(Rule::Token.broken(format!("{dialled} is not a session's latest stream URL")));
            Err(ApiError::new(403, "Forbidden", "The stream URL is not valid."))
        }
    }
}
