//! A stream's data as it travels: in pieces, each of which is compressed alone if that makes it shorter.
//!
//! No piece refers to another, so the size of one connection's data says nothing about another's.

use bytes::{Buf, Bytes, BytesMut};
use zstd::bulk::{Compressor, Decompressor};

use super::Violation;
use super::window::cost;

/// The size that pieces are meant to have. A session takes 10 ms over it, which is what a query may wait for its turn.
pub const USUAL_PIECE: usize = 8 << 10;
/// The most bytes in a piece, and the most that it may stand for.
pub const MAX_PIECE: usize = 16 << 10;
pub const MAX_PLAIN: usize = 64 << 10;

/// The least data that is worth compressing. Less fits in one of the session's messages anyway, and is not given away
/// by its size.
const LEAST_TO_COMPRESS: usize = 1 << 10;
/// The level of zstd. It gains a tenth over the default on a dump, and one core still keeps up with 16 sessions.
const LEVEL: i32 = 7;

/// Some of a stream's data.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub bytes: Bytes,
    pub is_compressed: bool,
}

/// The data that one stream has yet to send.
#[derive(Debug)]
pub struct Unsent {
    data: BytesMut,
    /// How much of it is likely to make a piece of the usual size, if it shrinks as the last did.
    next_len: usize,
}

/// The working memory for compression, which holds nothing from one piece to the next.
pub struct Codec {
    compressor: Compressor<'static>,
    decompressor: Decompressor<'static>,
}

impl Piece {
    /// What it takes of a window.
    pub fn cost(&self) -> usize {
        cost(self.bytes.len())
    }
}

impl Default for Unsent {
    fn default() -> Self {
        Self { data: BytesMut::new(), next_len: USUAL_PIECE }
    }
}

impl Unsent {
    pub fn len(&self) -> usize {
        self.data.len()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// How much more is wanted, to have the next pieces ready.
    pub fn room(&self) -> usize {
        MAX_PLAIN.saturating_sub(self.len())
    }

    pub fn push(&mut self, data: &[u8]) {
        self.data.extend_from_slice(data);
    }

    pub fn take_piece(&mut self, codec: &mut Codec) -> Piece {
        let mut len = self.len().min(self.next_len);
        let mut compressed = codec.compress(&self.data[..len]);
        if compressed.is_none() && len > USUAL_PIECE {
            len = USUAL_PIECE;
            compressed = codec.compress(&self.data[..len]);
        }
        let piece = match compressed {
            Some(bytes) => Piece { bytes, is_compressed: true },
            None => Piece { bytes: Bytes::copy_from_slice(&self.data[..len]), is_compressed: false },
        };
        self.next_len = (USUAL_PIECE * len / piece.bytes.len()).min(MAX_PLAIN);
        self.data.advance(len);
        // An idle connection keeps no buffer.
        if self.is_empty() {
            self.data = BytesMut::new();
        }
        piece
    }
}

impl Default for Codec {
    fn default() -> Self {
        let compressor = Compressor::new(LEVEL).expect("the level is valid");
        Self { compressor, decompressor: Decompressor::default() }
    }
}

impl Codec {
    /// Returns the data that a piece stands for.
    pub fn unpack(&mut self, piece: Piece) -> Result<Bytes, Violation> {
        if !piece.is_compressed {
            return Ok(piece.bytes);
        }
        match self.decompressor.decompress(&piece.bytes, MAX_PLAIN) {
            Ok(data) => Ok(data.into()),
            Err(_) => Err(Violation("it sent data that does not decompress")),
        }
    }

    /// Compresses data, if that makes it shorter and fit for a piece.
    fn compress(&mut self, data: &[u8]) -> Option<Bytes> {
        if data.len() < LEAST_TO_COMPRESS {
            return None;
        }
        let compressed = self.compressor.compress(data).ok()?;
        if compressed.len() < data.len().min(MAX_PIECE) { Some(compressed.into()) } else { None }
    }
}
