//! Rewrites the heads of the plain HTTP requests and responses that a proxy passes on.

use http::header::{CONNECTION, HOST};
use http::{HeaderMap, HeaderValue, Request, Response, Uri, Version};

/// The headers that are about one connection, besides those that `Connection` names.
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];

/// Turns a request for a whole URL into the only request on a connection to that URL's host.
pub fn for_destination<B>(request: Request<B>) -> Request<B> {
    let (mut head, body) = request.into_parts();
    remove_hop_by_hop(&mut head.headers);
    if let Some(host) = host_header(&head.uri) {
        head.headers.insert(HOST, host);
    }
    head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
    head.uri = path_and_query(&head.uri);
    head.version = Version::HTTP_11;
    Request::from_parts(head, body)
}

/// Removes from a response what was about the connection to its destination.
pub fn for_client<B>(mut response: Response<B>) -> Response<B> {
    remove_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    response
}

/// A URL's host and port, without any user name or password.
fn host_header(url: &Uri) -> Option<HeaderValue> {
    let authority = url.authority()?.as_str();
    let host = authority.rsplit('@').next()?;
    host.parse().ok()
}

/// The part of a URL that follows its host. It starts with a slash even if the URL has a query and no path.
fn path_and_query(url: &Uri) -> Uri {
    let text = match url.query() {
        Some(query) => format!("{}?{query}", url.path()),
        None => url.path().to_owned(),
    };
    Uri::try_from(text).unwrap_or_default()
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists: Vec<_> = headers.get_all(CONNECTION).iter().cloned().collect();
    for list in lists {
        let Ok(list) = list.to_str() else { continue };
        for name in list.split(',') {
            headers.remove(name.trim());
        }
    }
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}
