//! The responses that the proxy makes itself.

use std::net::SocketAddr;

use http::StatusCode;

use crate::tunnel::local::proxy::{PAC_PATH, ProxyFront, pac};
use crate::tunnel::local::router::{RefusalReason, RouteRefusal};

pub const CONNECTED: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";

/// The page at `path`, for a client that reached us at `address`. Without an address, there is no script to serve.
pub fn own_page(proxy: &ProxyFront, path: &str, address: Option<SocketAddr>) -> Vec<u8> {
    if path == PAC_PATH
        && let Some(address) = address
    {
        let script = pac::script(proxy.router.routes(), address);
        return response(StatusCode::OK, "application/x-ns-proxy-autoconfig", &script);
    }
    let text = format!("This is a proxy. Its only page is {PAC_PATH}.\n");
    response(StatusCode::NOT_FOUND, "text/plain", &text)
}

pub fn refusal_page(proxy: &ProxyFront, refusal: &RouteRefusal) -> Vec<u8> {
    let status = match refusal.reason {
        RefusalReason::BadRequest => StatusCode::BAD_REQUEST,
        RefusalReason::NotAllowed => StatusCode::FORBIDDEN,
        RefusalReason::HostUnreachable | RefusalReason::ConnectionRefused => StatusCode::BAD_GATEWAY,
        RefusalReason::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    };
    // AWS's words can name accounts and roles, which are not for other machines to know.
    let message =
        if proxy.is_open_to_others { "the proxy's own log says why" } else { &refusal.failure.message };
    response(status, "text/plain; charset=utf-8", &format!("ssm-tunnel: {message}\n"))
}

/// A response that ends the connection, since the request's body or a refused tunnel's bytes may follow.
fn response(status: StatusCode, content_type: &str, text: &str) -> Vec<u8> {
    let len = text.len();
    let response = format!(
        "HTTP/1.1 {status}\r\n\
         Content-Type: {content_type}\r\n\
         Content-Length: {len}\r\n\
         X-Content-Type-Options: nosniff\r\n\
         Connection: close\r\n\
         \r\n\
         {text}"
    );
    response.into_bytes()
}
