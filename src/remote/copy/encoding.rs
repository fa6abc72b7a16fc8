//! Compression of the bytes in a request or a reply.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::request::ShellRequest;

/// The level of compression. Any higher, and a small target's CPU is slower than its sessions.
const LEVEL: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Gzip,
}

impl Encoding {
    pub fn encode(self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Self::Plain => Ok(bytes),
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::new(LEVEL));
                encoder.write_all(&bytes)?;
                encoder.finish()
            }
        }
    }

    /// Decodes bytes, but stops once there are more than `limit`.
    pub fn decode(self, bytes: Vec<u8>, limit: u64) -> io::Result<Vec<u8>> {
        match self {
            Self::Plain => Ok(bytes),
            Self::Gzip => {
                let mut decoded = Vec::new();
                GzDecoder::new(&*bytes).take(limit + 1).read_to_end(&mut decoded)?;
                Ok(decoded)
            }
        }
    }

    /// Has the target encode a request's output.
    pub fn encode_reply(self, request: ShellRequest) -> ShellRequest {
        match self {
            Self::Plain => request,
            Self::Gzip => request.pipe(&format!("gzip -{LEVEL}")),
        }
    }

    /// The command with which the target decodes a request's input.
    pub fn decoder(self) -> &'static str {
        match self {
            Self::Plain => "cat",
            Self::Gzip => "gzip -d",
        }
    }
}
