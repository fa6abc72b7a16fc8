//! What a link carries after its greeting. A frame is a 2-byte length, a kind and a body. All numbers are big-endian.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use super::Violation;
use super::piece::MAX_PIECE;

/// The longest frame: a piece, with the headers of its message and its chunk.
const MAX_LEN: usize = MAX_PIECE + 32;

const CHUNK: u8 = 0;
const PROBE: u8 = 1;
const ACKNOWLEDGEMENT: u8 = 2;

/// One frame of a link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame {
    /// One message of the streams. Chunks are numbered across all links, and one may come on several.
    Chunk { sequence: u64, payload: Bytes },
    /// A frame that is only there to be acknowledged.
    Probe,
    /// The count of the chunks and probes that this link has brought. The tunnel also gives the round trip of the link's
    /// session, which the connector could measure only with its own queue in it.
    Acknowledgement { count: u64, round_trip: Duration },
}

impl Frame {
    pub fn encode(&self, out: &mut BytesMut) {
        let start = out.len();
        out.put_u16(0);
        match self {
            Self::Chunk { sequence, payload } => {
                out.put_u8(CHUNK);
                out.put_u64(*sequence);
                out.put_slice(payload);
            }
            Self::Probe => out.put_u8(PROBE),
            Self::Acknowledgement { count, round_trip } => {
                out.put_u8(ACKNOWLEDGEMENT);
                out.put_u64(*count);
                out.put_u16(round_trip.as_millis().try_into().unwrap_or(u16::MAX));
            }
        }
        let len = out.len() - start - size_of::<u16>();
        (&mut out[start..]).put_u16(len as u16);
    }

    /// Takes a frame from the front of `received`, once it is whole.
    pub fn take(received: &mut BytesMut) -> Result<Option<Self>, Violation> {
        let Some((len, rest)) = received.split_first_chunk() else { return Ok(None) };
        let len = usize::from(u16::from_be_bytes(*len));
        if len > MAX_LEN {
            return Err(Violation("it sent a frame that is too long"));
        }
        let Some(mut body) = rest.get(..len) else { return Ok(None) };
        let frame = match body.try_get_u8()? {
            // A copy, so that a short payload that waits doesn't keep a whole buffer.
            CHUNK => Self::Chunk { sequence: body.try_get_u64()?, payload: Bytes::copy_from_slice(body) },
            PROBE => Self::Probe,
            ACKNOWLEDGEMENT => Self::Acknowledgement {
                count: body.try_get_u64()?,
                round_trip: Duration::from_millis(body.try_get_u16()?.into()),
            },
            _ => return Err(Violation("it sent a frame of an unknown kind")),
        };
        received.advance(size_of::<u16>() + len);
        Ok(Some(frame))
    }
}
