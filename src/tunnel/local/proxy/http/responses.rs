//! Follows one destination's responses as they pass, to learn which requests have been answered. It changes none of them.

use std::collections::VecDeque;

use super::body::Body;
use super::head::{Head, decimal};

/// The limits on what is kept in order to follow the responses. Past them, they still pass.
const MAX_HEAD: usize = 1 << 20;
const MAX_AWAITED: usize = 10_000;

const SWITCHING_PROTOCOLS: u16 = 101;

/// The responses on one connection to a destination.
#[derive(Default)]
pub struct Responses {
    /// The requests that have no final status yet, oldest first.
    awaited: VecDeque<Asked>,
    reading: Reading,
    /// Whether the last status may have accepted a change, as a redirect does too. A server can say so before it has read
    /// the body.
    has_accepted_a_change: bool,
    /// Whether the client is waiting for the destination to close, having asked it to.
    is_close_expected: bool,
    has_begun: bool,
}

/// What matters of a request to its response.
pub struct Asked {
    pub method: String,
    pub is_change: bool,
    /// Whether its client expects the connection to end with the response.
    pub is_last: bool,
}

/// What the destination's next byte is.
enum Reading {
    /// A part of a head, after these.
    Head(Vec<u8>),
    Body(Body),
    /// Only the destination's close will end it, or there is no telling.
    UntilClose,
    /// Another protocol has taken the connection over.
    Switched,
}

impl Responses {
    pub fn expect(&mut self, asked: Asked) {
        self.is_close_expected = asked.is_last;
        if self.awaited.len() < MAX_AWAITED {
            self.awaited.push_back(asked);
        } else {
            self.reading = Reading::UntilClose;
            self.has_accepted_a_change |= asked.is_change;
        }
    }

    /// Moves past the destination's next bytes, and returns how many of them are for the client.
    ///
    /// The rest answer no request, as when a server sends more than its length. The client would take them for the start
    /// of its next response, which may be another host's.
    pub fn follow(&mut self, output: &[u8]) -> usize {
        self.has_begun = true;
        let mut bytes = output;
        while !bytes.is_empty() && !self.are_complete() {
            let len = match &mut self.reading {
                Reading::Head(so_far) => {
                    let line_len = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
                    so_far.extend(&bytes[..line_len]);
                    let so_far = std::mem::take(so_far);
                    self.reading = self.after_line(so_far);
                    line_len
                }
                Reading::Body(body) => {
                    let Ok(len) = body.follow(bytes) else {
                        self.reading = Reading::UntilClose;
                        return output.len();
                    };
                    if body.has_ended() {
                        self.reading = Reading::default();
                    }
                    len
                }
                Reading::UntilClose | Reading::Switched => bytes.len(),
            };
            bytes = &bytes[len..];
        }
        output.len() - bytes.len()
    }

    /// Whether the destination has sent anything.
    pub fn have_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether every request has had its whole response, and the client may use its connection for another.
    pub fn are_complete(&self) -> bool {
        self.awaited.is_empty() && matches!(&self.reading, Reading::Head(so_far) if so_far.is_empty())
    }

    /// Whether every request has had its final status.
    pub fn are_decided(&self) -> bool {
        self.awaited.is_empty()
    }

    pub fn is_close_expected(&self) -> bool {
        self.is_close_expected
    }

    /// Whether the connection now carries another protocol. That is unknown while a status is still to come.
    pub fn have_switched(&self) -> Option<bool> {
        match self.reading {
            Reading::Switched => Some(true),
            Reading::Head(_) | Reading::Body(_) if !self.awaited.is_empty() => None,
            _ => Some(false),
        }
    }

    /// The method of the first request that may change something, and has had no answer.
    pub fn unanswered_change(&self) -> Option<&str> {
        self.awaited.iter().find(|asked| asked.is_change).map(|asked| asked.method.as_str())
    }

    /// Whether it matters if the client's input fails to arrive. It doesn't if that only asked to read, or was refused.
    pub fn is_input_at_stake(&self) -> bool {
        self.has_accepted_a_change || self.unanswered_change().is_some() || self.have_switched() == Some(true)
    }

    /// What follows a head that has just grown by a line, or a part of one.
    fn after_line(&mut self, so_far: Vec<u8>) -> Reading {
        if so_far == b"\n" || so_far == b"\r\n" {
            return Reading::default();
        }
        let has_ended = so_far.ends_with(b"\n\n") || so_far.ends_with(b"\n\r\n");
        if has_ended {
            return Head::find(&so_far)
                .and_then(|head| self.after_head(&head))
                .unwrap_or(Reading::UntilClose);
        }
        if so_far.len() > MAX_HEAD { Reading::UntilClose } else { Reading::Head(so_far) }
    }

    /// What follows a head, unless only a close can end it.
    fn after_head(&mut self, head: &Head<'_>) -> Option<Reading> {
        let mut words = head.start_line.strip_prefix(b"HTTP/")?.split(u8::is_ascii_whitespace);
        let version = words.next()?;
        let status: u16 = decimal(words.find(|word| !word.is_empty())?)?;
        if status < 200 && status != SWITCHING_PROTOCOLS {
            return Some(Reading::default());
        }
        let asked = self.awaited.pop_front()?;
        self.has_accepted_a_change = asked.is_change && status < 400;
        if status == SWITCHING_PROTOCOLS {
            return Some(Reading::Switched);
        }
        if head.is_last(version) {
            return None;
        }
        if asked.method == "HEAD" || matches!(status, 204 | 304) {
            return Some(Reading::default());
        }
        let body = head.body().ok()??;
        Some(if body.has_ended() { Reading::default() } else { Reading::Body(body) })
    }
}

impl Default for Reading {
    fn default() -> Self {
        Self::Head(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows the answer to one request a byte at a time, and checks that it isn't complete too soon.
    fn answered(method: &str, response: &str) -> Responses {
        let mut responses = Responses::default();
        responses.expect(Asked { method: method.into(), is_change: method == "POST", is_last: false });
        for byte in response.bytes() {
            assert!(!responses.are_complete(), "{response:?}");
            responses.follow(&[byte]);
        }
        responses
    }

    #[test]
    fn a_response_is_complete_only_if_its_end_is_known_and_its_connection_goes_on() {
        for (method, response, is_complete) in [
            ("GET", "HTTP/1.1 200 OK\r\nContent-Length : 2\r\n\r\nok", true),
            ("GET", "HTTP/1.1 103 Hints\r\n\r\n\r\nHTTP/1.1 200\nTransfer-Encoding: chunked\n\n0\n\n", true),
            ("GET", "HTTP/1.1 304 Same\r\nContent-Length: 2\r\n\r\n", true),
            ("HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", true),
            ("GET", "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 0\r\n\r\n", true),
            ("GET", "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", false),
            ("GET", "HTTP/1.1 200 OK\r\nConnection: a, close\r\nContent-Length: 0\r\n\r\n", false),
            ("GET", "HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 204 No\r\n\r\n", false),
            ("GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nx\r\n0\r\n\r\n", false),
            ("GET", "HTTP/1.1 101 Switching\r\n\r\n", false),
            ("GET", "SSH-2.0\r\n\r\n", false),
        ] {
            assert_eq!(answered(method, response).are_complete(), is_complete, "{response:?}");
        }
    }

    #[test]
    fn input_is_at_stake_unless_it_only_asked_to_read_or_was_refused() {
        for (method, response, is_at_stake) in [
            ("GET", "", false),
            ("GET", "HTTP/1.1 101 Switching\r\n\r\n", true),
            ("POST", "", true),
            ("POST", "HTTP/1.1 100 Continue\r\n\r\n", true),
            ("POST", "HTTP/1.1 202 Accepted\r\n\r\n", true),
            ("POST", "HTTP/1.1 303 See Other\r\n\r\n", true),
            ("POST", "HTTP/1.1 413 Too Large\r\n\r\n", false),
        ] {
            assert_eq!(answered(method, response).is_input_at_stake(), is_at_stake, "{method} {response:?}");
        }
    }
}
