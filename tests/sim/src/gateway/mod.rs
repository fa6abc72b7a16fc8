//! The gateway, which relays messages between a client's websocket and the agent.

mod control;
mod info;
mod link;
mod loss;
mod rate;
mod rules;
mod session;

use std::sync::Arc;

use serde_json::json;

pub use control::Control;
pub use info::{Ending, SessionInfo, SessionState, Traffic};
pub use session::{Session, Ticket};

use crate::api::{self, ApiError, Dialect};
use crate::server::{Request, Response, accept_websocket};
use crate::wire::Wire;
use crate::world::World;
use crate::{Action, Rule};

pub const PATH: &str = "/v1/data-channel/";

/// Answers a request for a stream URL.
pub async fn upgrade(world: &World, wire: Wire, request: Request) -> Response {
    let id = request.uri().path().trim_start_matches(PATH);
    let parameters = json!({ "SessionId": id });
    let act = |_: &_| admit(world, &request, id);
    match api::perform(world, &request, Action::OpenDataChannel, &parameters, act).await {
        Ok(session) => accept_websocket(request, |socket| link::run(session, wire, socket)),
        Err(error) => error.response(Dialect::Xml),
    }
}

fn admit(world: &World, request: &Request, id: &str) -> Result<Arc<Session>, ApiError> {
    let dialled = request.uri().path_and_query().map_or("", |path| path.as_str());
    // A signature in the query has been checked already.
    let dialled = dialled.split_once("&X-Amz-Algorithm=").map_or(dialled, |(unsigned, _)| unsigned);
    match world.session(id).filter(|session| session.is_at(dialled)) {
        Some(session) => Ok(session),
        None => {
            world.report(Rule::Token.broken(format!("{dialled} is not a session's latest stream URL")));
            Err(ApiError::new(403, "Forbidden", "The stream URL is not valid."))
        }
    }
}
