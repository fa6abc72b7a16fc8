//! Smux version 1, which carries many streams in the channel's one.
//!
//! ```text
//! version (1) | command (1) | length (2, little-endian) | stream id (4, little-endian) | data
//! ```
//!
//! It has no flow control and no half-close. Frames may span messages or share one.

use bytes::{Buf, BufMut};

pub const HEADER: usize = 8;
const VERSION: u8 = 1;

// The commands.
const OPEN: u8 = 0;
const CLOSE: u8 = 1;
const DATA: u8 = 2;
const NO_OP: u8 = 3;

/// A frame, with the id of its stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Frame<'a> {
    Open(u32),
    Close(u32),
    Data(u32, &'a [u8]),
    NoOp,
}

impl Frame<'_> {
    pub fn encode(self, out: &mut Vec<u8>) {
        let (command, stream, data): (u8, u32, &[u8]) = match self {
            Self::Open(stream) => (OPEN, stream, &[]),
            Self::Close(stream) => (CLOSE, stream, &[]),
            Self::Data(stream, data) => (DATA, stream, data),
            Self::NoOp => (NO_OP, 0, &[]),
        };
        out.put_slice(&[VERSION, command]);
        out.put_u16_le(data.len().try_into().expect("a frame of ours fits in one message"));
        out.put_u32_le(stream);
        out.put_slice(data);
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad smux frame header {0:02x?}")]
pub struct BadHeader([u8; HEADER]);

/// A frame decoder that hands data on as it arrives, so it never holds more than a part of one header.
#[derive(Debug, Default)]
pub struct Decoder {
    header: [u8; HEADER],
    header_len: usize,
    stream: u32,
    data_left: usize,
}

impl Decoder {
    /// Whether a frame has begun and not ended, so that more is certain to come.
    pub fn is_mid_frame(&self) -> bool {
        self.header_len > 0 || self.data_left > 0
    }

    /// The bytes of the present frame's data that have yet to come.
    pub fn data_left(&self) -> usize {
        self.data_left
    }

    /// Takes the next frame, or piece of a data frame, from the front of `input`.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Frame<'a>>, BadHeader> {
        while !input.is_empty() {
            if self.data_left > 0 {
                let data = take(input, self.data_left);
                self.data_left -= data.len();
                return Ok(Some(Frame::Data(self.stream, data)));
            }
            let part = take(input, HEADER - self.header_len);
            self.header[self.header_len..][..part.len()].copy_from_slice(part);
            self.header_len = (self.header_len + part.len()) % HEADER;
            if self.header_len > 0 {
                break;
            }
            let mut header = &self.header[..];
            let version = header.get_u8();
            let command = header.get_u8();
            let len = header.get_u16_le();
            let stream = header.get_u32_le();
            match (version, command, len) {
                (VERSION, OPEN, 0) => return Ok(Some(Frame::Open(stream))),
                (VERSION, CLOSE, 0) => return Ok(Some(Frame::Close(stream))),
                (VERSION, DATA, _) => {
                    self.stream = stream;
                    self.data_left = len.into();
                }
                (VERSION, NO_OP, 0) => return Ok(Some(Frame::NoOp)),
                _ => return Err(BadHeader(self.header)),
            }
        }
        Ok(None)
    }
}

fn take<'a>(input: &mut &'a [u8], at_most: usize) -> &'a [u8] {
    let (front, rest) = input.split_at(at_most.min(input.len()));
    *input = rest;
    front
}
