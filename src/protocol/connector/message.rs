//! What the two ends say about a stream. A message is the stream's id in 8 bytes, a kind and a body.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::piece::Piece;
use super::{StreamId, Violation};

/// The most bytes of a host's name, or of the words for a failure.
const MAX_TEXT: usize = 512;

const OPEN: u8 = 0;
const DIALLED: u8 = 1;
const PLAIN: u8 = 2;
const COMPRESSED: u8 = 3;
const READ: u8 = 4;
const END: u8 = 5;
const LEAVE: u8 = 6;
const RELEASE: u8 = 7;

/// One message about a stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// The tunnel asks for a connection. Its data may follow at once.
    Open {
        host: String,
        port: u16,
    },
    /// The connector has the connection.
    Dialled,
    Data(Piece),
    /// The sender's reader has taken this much more of the window. With 0, it only says that the data is moving.
    Read(u32),
    /// The sender has no more data: a half-close.
    End,
    /// The tunnel's client has no more input, and wants no more output. With no `End` before it, that is a reset.
    Leave,
    /// The sender has finished with the stream, and holds none of its data. Each end sends one, as its last message.
    Release(Outcome),
}

/// How an end has finished with a stream. Only the connector gives any but the first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Abandoned,
    /// Both sides ended their data, and the destination has all of its input.
    Closed,
    /// The client left, and the destination has all of its input.
    Delivered {
        /// Whether the destination never fell quiet, so it may not have read all of that.
        still_talking: bool,
    },
    /// The destination reset the connection, when it had `taken` this many bytes of input.
    Reset {
        taken: u64,
    },
    NotDialled(DialError),
}

/// Why the connector has no connection for a stream.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DialError {
    pub failure: DialFailure,
    /// The reason in words, for the user.
    pub text: String,
}

/// The class of a [`DialError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DialFailure {
    NotAllowed = 0,
    Refused = 1,
    /// The host has no address, or doesn't answer.
    Unreachable = 2,
    /// The connector has as many connections as it takes.
    Busy = 3,
}

impl Message {
    pub fn encode(&self, id: StreamId) -> Bytes {
        let mut out = BytesMut::new();
        out.put_u64(id.0);
        match self {
            Self::Open { host, port } => {
                out.put_u8(OPEN);
                out.put_u16(*port);
                put_text(&mut out, host);
            }
            Self::Dialled => out.put_u8(DIALLED),
            Self::Data(Piece { bytes, is_compressed }) => {
                out.put_u8(if *is_compressed { COMPRESSED } else { PLAIN });
                out.put_slice(bytes);
            }
            Self::Read(cost) => {
                out.put_u8(READ);
                out.put_u32(*cost);
            }
            Self::End => out.put_u8(END),
            Self::Leave => out.put_u8(LEAVE),
            Self::Release(outcome) => {
                out.put_u8(RELEASE);
                outcome.encode(&mut out);
            }
        }
        out.freeze()
    }

    pub fn decode(mut body: Bytes) -> Result<(StreamId, Self), Violation> {
        let id = StreamId(body.try_get_u64()?);
        let message = match body.try_get_u8()? {
            OPEN => Self::Open { port: body.try_get_u16()?, host: text(&body)? },
            DIALLED => Self::Dialled,
            kind @ (PLAIN | COMPRESSED) => {
                Self::Data(Piece { bytes: body, is_compressed: kind == COMPRESSED })
            }
            READ => Self::Read(body.try_get_u32()?),
            END => Self::End,
            LEAVE => Self::Leave,
            RELEASE => Self::Release(Outcome::decode(body)?),
            _ => return Err(Violation("it sent a message of an unknown kind")),
        };
        Ok((id, message))
    }
}

impl Outcome {
    fn encode(&self, out: &mut BytesMut) {
        match self {
            Self::Abandoned => out.put_u8(0),
            Self::Closed => out.put_u8(1),
            Self::Delivered { still_talking } => out.put_slice(&[2, (*still_talking).into()]),
            Self::Reset { taken } => {
                out.put_u8(3);
                out.put_u64(*taken);
            }
            Self::NotDialled(DialError { failure, text }) => {
                out.put_slice(&[4, *failure as u8]);
                put_text(out, text);
            }
        }
    }

    fn decode(mut body: Bytes) -> Result<Self, Violation> {
        let unknown = Violation("it ended a stream in an unknown way");
        Ok(match body.try_get_u8()? {
            0 => Self::Abandoned,
            1 => Self::Closed,
            2 => Self::Delivered { still_talking: body.try_get_u8()? != 0 },
            3 => Self::Reset { taken: body.try_get_u64()? },
            4 => {
                let failure = match body.try_get_u8()? {
                    0 => DialFailure::NotAllowed,
                    1 => DialFailure::Refused,
                    2 => DialFailure::Unreachable,
                    3 => DialFailure::Busy,
                    _ => return Err(unknown),
                };
                Self::NotDialled(DialError { failure, text: text(&body)? })
            }
            _ => return Err(unknown),
        })
    }
}

impl DialFailure {
    pub fn because(self, text: impl Into<String>) -> DialError {
        DialError { failure: self, text: text.into() }
    }
}

/// Writes text, which is cut at the limit. A name of that length is no host's, whether or not it was cut.
fn put_text(out: &mut BytesMut, text: &str) {
    out.put_slice(&text.as_bytes()[..text.floor_char_boundary(MAX_TEXT)]);
}

fn text(bytes: &[u8]) -> Result<String, Violation> {
    match str::from_utf8(bytes) {
        Ok(text) if text.len() <= MAX_TEXT => Ok(text.to_owned()),
        _ => Err(Violation("it sent text that is too long, or not UTF-8")),
    }
}
