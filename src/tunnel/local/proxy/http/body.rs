//! Follows a body as it passes, to learn where it ends.

/// What is left of a body.
#[derive(Debug, PartialEq, Eq)]
pub struct Body(Part);

/// A chunk's size is not a number, or its data goes on beyond that size.
#[derive(Debug)]
pub struct BadChunk;

/// The part of a body in which the next byte lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Sized {
        left: u64,
    },
    /// The digits of a chunk's size, with the value of those so far.
    ChunkSize(Option<u64>),
    /// The rest of the line that gives a chunk's size.
    ChunkExtension {
        size: u64,
    },
    ChunkData {
        left: u64,
    },
    /// The line ending after a chunk's data.
    ChunkEnd,
    Trailer {
        is_line_empty: bool,
    },
    End,
}

impl Body {
    pub fn sized(len: u64) -> Self {
        Self(if len == 0 { Part::End } else { Part::Sized { left: len } })
    }

    pub fn chunked() -> Self {
        Self(Part::ChunkSize(None))
    }

    pub fn has_ended(&self) -> bool {
        self.0 == Part::End
    }

    /// Moves past the next bytes, and returns how many of them are the body's.
    pub fn follow(&mut self, bytes: &[u8]) -> Result<usize, BadChunk> {
        let mut rest = bytes;
        while !self.has_ended() && !rest.is_empty() {
            let len = self.0.data_left().clamp(1, rest.len() as u64);
            self.0 = self.0.after(len, rest[0])?;
            rest = &rest[len as usize..];
        }
        Ok(bytes.len() - rest.len())
    }
}

impl Part {
    /// How many bytes can pass unseen.
    fn data_left(self) -> u64 {
        match self {
            Self::Sized { left } | Self::ChunkData { left } => left,
            _ => 0,
        }
    }

    /// The part that follows `len` bytes of data, or else one `byte` of framing.
    fn after(self, len: u64, byte: u8) -> Result<Self, BadChunk> {
        let next = match (self, byte) {
            (Self::Sized { left }, _) => Body::sized(left - len).0,
            (Self::ChunkData { left }, _) if left == len => Self::ChunkEnd,
            (Self::ChunkData { left }, _) => Self::ChunkData { left: left - len },

            (Self::ChunkSize(Some(0)) | Self::ChunkExtension { size: 0 }, b'\n') => {
                Self::Trailer { is_line_empty: true }
            }
            (Self::ChunkSize(Some(size)) | Self::ChunkExtension { size }, b'\n') => {
                Self::ChunkData { left: size }
            }
            (Self::ChunkSize(Some(size)), b';' | b' ' | b'\t' | b'\r') => Self::ChunkExtension { size },
            (Self::ChunkSize(so_far), _) => {
                let digit = char::from(byte).to_digit(16).ok_or(BadChunk)?;
                let shifted = so_far.unwrap_or(0).checked_mul(16).ok_or(BadChunk)?;
                Self::ChunkSize(Some(shifted + u64::from(digit)))
            }

            (Self::ChunkEnd, b'\n') => Self::ChunkSize(None),
            (Self::Trailer { is_line_empty: true }, b'\n') => Self::End,
            (Self::Trailer { .. }, b'\n') => Self::Trailer { is_line_empty: true },
            (Self::ChunkEnd | Self::Trailer { .. }, b'\r') | (Self::ChunkExtension { .. } | Self::End, _) => {
                self
            }
            (Self::Trailer { .. }, _) => Self::Trailer { is_line_empty: false },
            (Self::ChunkEnd, _) => return Err(BadChunk),
        };
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_a_chunked_body_is_found_wherever_it_is_split() {
        for text in
            ["0\r\n\r\n", "0\n\n", "5;a=\"b\"\r\n0\r\n\r\n\r\n0A \r\n0123456789\r\n00\r\nSum: 1\r\n\r\n"]
        {
            let bytes = format!("{text}GET / HTTP/1.1\r\n\r\n").into_bytes();
            for at in 0..bytes.len() {
                let mut body = Body::chunked();
                let len = body.follow(&bytes[..at]).unwrap() + body.follow(&bytes[at..]).unwrap();
                assert_eq!(len, text.len(), "{text:?} split at {at}");
                assert!(body.has_ended());
            }
        }
    }

    #[test]
    fn a_chunk_that_is_not_valid_is_refused() {
        for text in ["\r\n", "x\r\n", "-1\r\n", "1x\r\n", "1\r\nab\r\n", "10000000000000000\r\n"] {
            assert!(Body::chunked().follow(text.as_bytes()).is_err(), "{text:?}");
        }
    }
}
