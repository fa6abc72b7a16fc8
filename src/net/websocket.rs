//! Opening a websocket.

use http::{Request, StatusCode};
use tokio_tungstenite::tungstenite::Error;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{Io, Network, Server, Step, tcp};
use crate::failure::{Failure, Kind};

pub type WebSocket = WebSocketStream<Box<dyn Io>>;

/// The library clears its whole buffer before each read, so a large one costs more than it saves.
const READ_BUFFER: usize = 16 * 1024;

impl Network {
    pub async fn websocket(&self, request: Request<()>, max_message: usize) -> Result<WebSocket, Failure> {
        let server = Server::of(request.uri())?;
        let io = if server.uses_tls {
            self.connect(&server, self.proxy_for(&server)?.as_ref()).await?
        } else {
            connect_in_the_clear(&server).await?
        };
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .max_message_size(Some(max_message))
            .max_frame_size(Some(max_message));

        let step = Step("opening a websocket to", &server);
        match step.limit(client_async_with_config(request, io, Some(config))).await? {
            Ok((socket, _)) => Ok(socket),
            // The body is left out, because a complaint about a signature repeats the security token.
            Err(Error::Http(response)) => {
                let failure = step.failed(format_args!("it answered {}", response.status()));
                Err(match response.status() {
                    StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                        Failure { kind: Kind::Denied, ..failure }
                    }
                    StatusCode::TOO_MANY_REQUESTS => Failure { kind: Kind::Throttled, ..failure },
                    _ => failure,
                })
            }
            Err(error) => Err(step.failed(error)),
        }
    }
}

/// The token and the user's data would be readable on the way, so there must be no way.
async fn connect_in_the_clear(server: &Server) -> Result<Box<dyn Io>, Failure> {
    let addresses = tcp::resolve(server).await?;
    if !addresses.iter().all(|address| address.ip().is_loopback()) {
        return Err(Kind::Usage
            .because(format!("refusing an unencrypted websocket to {server}"))
            .hint("plain ws:// is allowed only to loopback; check the endpoint settings"));
    }
    Ok(Box::new(tcp::connect(server, addresses).await?))
}
