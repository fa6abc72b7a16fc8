//! The head of a request to a proxy: what it asks for, and how it would have looked on a direct connection.

use bytes::{Buf, BytesMut};

use super::body::Body;
use super::head::{Head, UnclearLength, decimal};

const MAX_HEAD: usize = 64 << 10;
const HTTP_PORT: u16 = 80;
const SCHEME: &[u8] = b"http://";
/// The fields that a client sends only to a proxy.
const PROXY_FIELDS: [&str; 2] = ["proxy-authorization", "proxy-connection"];
/// The methods that by themselves change nothing on the server.
const SAFE_METHODS: [&str; 5] = ["CONNECT", "GET", "HEAD", "OPTIONS", "TRACE"];

/// A request whose head has arrived.
pub struct Request {
    pub method: String,
    /// The number of bytes in its head.
    pub len: usize,
    pub wish: Result<Wish, BadRequest>,
}

/// What a request asks of the proxy.
pub enum Wish {
    /// One of the proxy's own pages, by its path.
    Page(String),
    Tunnel(Authority),
    PassOn(Outgoing),
}

/// A request for a whole URL, as its destination is to get it.
pub struct Outgoing {
    pub authority: Authority,
    pub head: Vec<u8>,
    pub body: Body,
    /// Whether it asks to turn the connection over to another protocol.
    pub is_upgrade: bool,
    /// Whether its body waits for the server's consent, and so may never come.
    pub expects_consent: bool,
    /// Whether its client expects the connection to end with the response.
    pub is_last: bool,
}

/// A host, in lower case and not yet checked, and a port.
#[derive(Clone, PartialEq, Eq)]
pub struct Authority {
    pub host: String,
    pub port: u16,
}

/// Why a request can't be served.
#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    #[error("it speaks neither SOCKS nor valid HTTP")]
    NotHttp,
    #[error("the head of its request is over {} KiB long", MAX_HEAD >> 10)]
    TooLong,
    #[error("only http:// URLs can be requested; anything else needs CONNECT HOST:PORT")]
    NotPlainHttp,
    #[error("{0:?} is not a host and a port")]
    BadAuthority(String),
    #[error(transparent)]
    UnclearLength(#[from] UnclearLength),
}

/// The three words that a request starts with.
struct RequestLine<'a> {
    method: &'a [u8],
    target: &'a [u8],
    /// All that follows the target: a space, the version and the line ending.
    ending: &'a [u8],
}

impl Request {
    /// Reads the request at the start of `input`, if all of its head is there. It takes only the empty lines before it.
    pub fn peek(input: &mut BytesMut) -> Result<Option<Self>, BadRequest> {
        let empty_lines = input.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        input.advance(empty_lines);
        let start = &input[..input.len().min(MAX_HEAD)];
        let line = RequestLine::find(start)?;
        let Some((line, head)) = line.zip(Head::find(start)) else {
            return if start.len() == MAX_HEAD { Err(BadRequest::TooLong) } else { Ok(None) };
        };
        let method = String::from_utf8_lossy(line.method).into_owned();
        Ok(Some(Self { method, len: head.len, wish: Wish::of(&line, &head) }))
    }

    /// Whether `bytes` are the start of a request to a proxy, or could become one.
    pub fn may_start(bytes: &[u8]) -> bool {
        let bytes = bytes.trim_ascii_start();
        let method_len = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        match bytes.split_at(method_len) {
            (_, []) | (b"CONNECT", _) => true,
            ([_, ..], [b' ', target @ ..]) => {
                target.iter().zip(SCHEME).all(|(a, b)| a.eq_ignore_ascii_case(b))
            }
            _ => false,
        }
    }

    /// Whether its method may change something, so that its loss matters even if nobody waits for the answer.
    pub fn is_change(&self) -> bool {
        !SAFE_METHODS.contains(&self.method.as_str())
    }
}

impl<'a> RequestLine<'a> {
    /// Reads the first line, if all of it is there. Another protocol is refused as soon as it shows.
    fn find(bytes: &'a [u8]) -> Result<Option<Self>, BadRequest> {
        let method_len = bytes.iter().take_while(|byte| byte.is_ascii_graphic()).count();
        let (method, rest) = bytes.split_at(method_len);
        let rest = match rest {
            [] => return Ok(None),
            [b' ', rest @ ..] if !method.is_empty() => rest,
            _ => return Err(BadRequest::NotHttp),
        };
        let Some(line_feed) = memchr::memchr(b'\n', rest) else { return Ok(None) };
        let line = &rest[..=line_feed];
        let target_len = memchr::memmem::rfind(line, b" HTTP/1.").ok_or(BadRequest::NotHttp)?;
        let (target, ending) = line.split_at(target_len);
        Ok(Some(Self { method, target, ending }))
    }

    fn version(&self) -> &[u8] {
        self.ending[" HTTP/".len()..].trim_ascii_end()
    }
}

impl Wish {
    fn of(line: &RequestLine<'_>, head: &Head<'_>) -> Result<Self, BadRequest> {
        if line.method == b"CONNECT" {
            return Ok(Self::Tunnel(Authority::parse(line.target, None)?));
        }
        if line.target.starts_with(b"/") {
            let (path, _query) = split_before(line.target, b"?");
            return Ok(Self::Page(String::from_utf8_lossy(path).into_owned()));
        }
        let (authority, path) = match line.target.split_at_checked(SCHEME.len()) {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case(SCHEME) => split_before(rest, b"/?#"),
            _ => return Err(BadRequest::NotPlainHttp),
        };
        let without_user = authority.rsplit(|&byte| byte == b'@').next().unwrap_or(authority);
        Ok(Self::PassOn(Outgoing {
            authority: Authority::parse(without_user, Some(HTTP_PORT))?,
            head: direct_head(line, head, without_user, path),
            body: head.body()?.unwrap_or(Body::sized(0)),
            is_upgrade: head.has("upgrade"),
            expects_consent: head.has("expect"),
            is_last: head.is_last(line.version()),
        }))
    }
}

impl Authority {
    fn parse(bytes: &[u8], default_port: Option<u16>) -> Result<Self, BadRequest> {
        let text = String::from_utf8_lossy(bytes);
        let (host, digits) = match text.rsplit_once(':') {
            Some(parts) if !text.ends_with(']') => parts,
            _ => (&*text, ""),
        };
        let port = if digits.is_empty() { default_port } else { decimal(digits.as_bytes()) };
        let port = port.ok_or_else(|| BadRequest::BadAuthority(text.to_string()))?;
        Ok(Self { host: host.to_ascii_lowercase(), port })
    }
}

/// The head with a path in place of its URL, and without what was meant for the proxy. All else stays as it is.
fn direct_head(line: &RequestLine<'_>, head: &Head<'_>, authority: &[u8], path: &[u8]) -> Vec<u8> {
    let root: &[u8] = match path {
        [b'/', ..] => b"",
        [] if line.method == b"OPTIONS" => b"*",
        _ => b"/",
    };
    let mut bytes = [line.method, b" ", root, path, line.ending].concat();
    if !head.has("host") {
        bytes.extend([b"Host: ", authority, b"\r\n"].concat());
    }
    for field in &head.fields {
        if !PROXY_FIELDS.iter().any(|name| field.is(name)) {
            bytes.extend(field.0);
        }
    }
    bytes.extend(head.last_line);
    bytes
}

/// Splits `bytes` before the first of the `delimiters`, or at its end.
fn split_before<'a>(bytes: &'a [u8], delimiters: &[u8]) -> (&'a [u8], &'a [u8]) {
    let at = bytes.iter().position(|byte| delimiters.contains(byte));
    bytes.split_at(at.unwrap_or(bytes.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outgoing(text: &str) -> Result<Outgoing, BadRequest> {
        match Request::peek(&mut text.into())?.expect("the head is whole").wish? {
            Wish::PassOn(outgoing) => Ok(outgoing),
            _ => panic!("{text:?} is not for a whole URL"),
        }
    }

    #[test]
    fn a_url_gives_a_destination_and_the_path_that_it_is_asked_for() {
        for (line, host, port, expected) in [
            ("GET http://a/b%20c?q=load{host=\"a\"}", "a", 80, "GET /b%20c?q=load{host=\"a\"}"),
            ("GET HTTP://jo:p@ss@A:81?to=jo@b/c", "a", 81, "GET /?to=jo@b/c"),
            ("GET http://a:/two words HTTP/1.1", "a", 80, "GET /two words HTTP/1.1"),
            ("GET http://[fd00::1]", "[fd00::1]", 80, "GET /"),
            ("\r\nOPTIONS http://[fd00::1]:81", "[fd00::1]", 81, "OPTIONS *"),
        ] {
            let outgoing = outgoing(&format!("{line} HTTP/1.1\nHost: other\n\n")).unwrap();
            assert_eq!(outgoing.authority.host, host);
            assert_eq!(outgoing.authority.port, port);
            assert_eq!(outgoing.head, format!("{expected} HTTP/1.1\nHost: other\n\n").as_bytes());
        }
    }

    #[test]
    fn only_the_proxys_own_fields_are_dropped_and_only_a_missing_host_is_added() {
        let fields =
            "proxy-authorization : x\r\n y\r\nConnection: X-Hop\r\nX-Hop:1\r\nProxy-Connection: close\r\n";
        let outgoing = outgoing(&format!("GET http://jo:pw@A:81/ HTTP/1.0\r\n{fields}\r\n")).unwrap();
        assert_eq!(outgoing.head, b"GET / HTTP/1.0\r\nHost: A:81\r\nConnection: X-Hop\r\nX-Hop:1\r\n\r\n");
    }

    #[test]
    fn another_protocol_is_refused_before_any_head_could_end() {
        for text in ["\x16\x03\x01", "SSH-2.0-OpenSSH_9.2 Debian\r\n", "PRI * HTTP/2.0\r\n", " GET"] {
            assert!(matches!(Request::peek(&mut text.into()), Err(BadRequest::NotHttp)), "{text:?}");
        }
    }
}
