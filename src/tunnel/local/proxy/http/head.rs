//! The head of a request or a response, read where it lies.
//!
//! Whether a head is valid is for its recipient to judge, so this accepts whatever has lines. A strict parser would
//! refuse messages that a direct connection carries.

use super::body::Body;

/// A start line and its fields.
pub struct Head<'a> {
    /// The start line, with its line ending.
    pub start_line: &'a [u8],
    pub fields: Vec<Field<'a>>,
    /// The empty line that ends it.
    pub last_line: &'a [u8],
    /// The number of bytes in all of it.
    pub len: usize,
}

/// One field, with the lines that it is folded over and its line ending.
pub struct Field<'a>(pub &'a [u8]);

/// The fields of a head don't say where its body ends, or could be read in two ways.
#[derive(Debug, thiserror::Error)]
#[error("its Content-Length or Transfer-Encoding is not valid")]
pub struct UnclearLength;

impl<'a> Head<'a> {
    /// Finds the head at the start of `bytes`, if all of it is there.
    pub fn find(bytes: &'a [u8]) -> Option<Self> {
        let mut line_ends = memchr::memchr_iter(b'\n', bytes).map(|at| at + 1);
        let mut start = line_ends.next()?;
        let start_line = &bytes[..start];
        let mut fields: Vec<Field<'_>> = Vec::new();
        for end in line_ends {
            let line = &bytes[start..end];
            match (line, fields.last_mut()) {
                (b"\n" | b"\r\n", _) => return Some(Self { start_line, fields, last_line: line, len: end }),
                ([b' ' | b'\t', ..], Some(folded)) => folded.0 = &bytes[start - folded.0.len()..end],
                _ => fields.push(Field(line)),
            }
            start = end;
        }
        None
    }

    pub fn has(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.is(name))
    }

    /// Whether it says that its connection ends with this exchange. It is in this `version` of HTTP, such as `1.1`.
    pub fn is_last(&self, version: &[u8]) -> bool {
        let options = [self.list("connection"), self.list("proxy-connection")].concat();
        let has = |option: &[u8]| options.iter().any(|listed| listed.eq_ignore_ascii_case(option));
        has(b"close") || (version == b"1.0" && !has(b"keep-alive"))
    }

    /// The body that the fields announce, if they announce any.
    pub fn body(&self) -> Result<Option<Body>, UnclearLength> {
        let mut codings = self.list("transfer-encoding");
        codings.retain(|coding| !coding.eq_ignore_ascii_case(b"identity"));
        if let Some(last_coding) = codings.last() {
            let is_chunked = last_coding.eq_ignore_ascii_case(b"chunked");
            return if is_chunked { Ok(Some(Body::chunked())) } else { Err(UnclearLength) };
        }
        let mut lengths = self.list("content-length");
        lengths.dedup();
        match lengths[..] {
            [] => Ok(None),
            [digits] => Ok(Some(Body::sized(decimal(digits).ok_or(UnclearLength)?))),
            _ => Err(UnclearLength),
        }
    }

    /// The items of all the fields with this name.
    fn list(&self, name: &str) -> Vec<&'a [u8]> {
        let values = self.fields.iter().filter(|field| field.is(name)).map(Field::value);
        values.flat_map(|value| value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii).collect()
    }
}

impl<'a> Field<'a> {
    pub fn is(&self, name: &str) -> bool {
        self.colon().is_some_and(|at| self.0[..at].trim_ascii_end().eq_ignore_ascii_case(name.as_bytes()))
    }

    fn value(&self) -> &'a [u8] {
        self.colon().map_or(&[], |at| &self.0[at + 1..])
    }

    fn colon(&self) -> Option<usize> {
        memchr::memchr(b':', self.0)
    }
}

/// Parses a number that has only digits.
pub fn decimal<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    if !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_found_however_its_fields_are_spelt_unless_they_disagree() {
        for (fields, expected) in [
            ("", Some(None)),
            ("X-Content-Length: 5\r\n", Some(None)),
            ("content-LENGTH : 5\n", Some(Some(Body::sized(5)))),
            ("Content-Length: 5, 5\r\nContent-Length:\r\n\t5\r\n", Some(Some(Body::sized(5)))),
            ("Content-Length: 5\r\nTransfer-Encoding: gzip, Chunked\r\n", Some(Some(Body::chunked()))),
            ("Content-Length: 5\r\nContent-Length: 6\r\n", None),
            ("Content-Length: 5\r\nTransfer-Encoding: identity\r\n", Some(Some(Body::sized(5)))),
            ("Content-Length: +5\r\n", None),
            ("Content-Length:\r\n", None),
            ("Content-Length: 99999999999999999999\r\n", None),
            ("Transfer-Encoding: chunked, gzip\r\n", None),
        ] {
            let text = format!("POST / HTTP/1.1\r\n{fields}\r\nthe body\r\n\r\n");
            let head = Head::find(text.as_bytes()).unwrap();
            assert_eq!(&text[head.len..], "the body\r\n\r\n");
            assert_eq!(head.body().ok(), expected, "{fields:?}");
        }
    }
}
