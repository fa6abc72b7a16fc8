//! The frames of smux, version 1.

use bytes::{Buf, BufMut, Bytes, BytesMut};

const VERSION: u8 = 1;
const HEADER: usize = 8;

#[derive(Debug)]
pub enum Frame {
    Open(u32),
    Close(u32),
    Data(u32, Bytes),
    NoOp,
}

impl Frame {
    /// Takes one frame from the front of `buffer`, if a whole one is there.
    pub fn take(buffer: &mut BytesMut) -> Result<Option<Self>, String> {
        let Some(mut header) = buffer.get(..HEADER) else { return Ok(None) };
        let (version, command) = (header.get_u8(), header.get_u8());
        let (length, id) = (usize::from(header.get_u16_le()), header.get_u32_le());
        let frame = match (version, command, length) {
            (VERSION, 0, 0) => Self::Open(id),
            (VERSION, 1, 0) => Self::Close(id),
            (VERSION, 2, _) => match buffer.get(HEADER..HEADER + length) {
                Some(data) => Self::Data(id, Bytes::copy_from_slice(data)),
                None => return Ok(None),
            },
            (VERSION, 3, 0) => Self::NoOp,
            _ => {
                return Err(format!("a frame with version {version}, command {command} and length {length}"));
            }
        };
        buffer.advance(HEADER + length);
        Ok(Some(frame))
    }

    pub fn encode(&self) -> Vec<u8> {
        let (command, id, data): (_, _, &[u8]) = match self {
            Self::Open(id) => (0, *id, &[]),
            Self::Close(id) => (1, *id, &[]),
            Self::Data(id, data) => (2, *id, data),
            Self::NoOp => (3, 0, &[]),
        };
        let mut frame = vec![VERSION, command];
        frame.put_u16_le(data.len() as u16);
        frame.put_u32_le(id);
        frame.extend_from_slice(data);
        frame
    }
}
