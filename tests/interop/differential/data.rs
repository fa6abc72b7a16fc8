//! Random bytes, of the kinds that a pty, the agent's filter or a compressor treats differently.

use fastrand::Rng;

use super::seeds::Draw;

/// Sequences that something on the way could take for more than data.
const MARKS: &[&[u8]] = &[
    b"\xef\xbf\xbd",
    b"\xef\xbf",
    b"\xef",
    b"\xef.",
    b"\r\n",
    b"\n",
    b"\0",
    b"\x03",
    b"\x04",
    b"\x13",
    b"\n~.",
    b"\xff",
    b"0",
];

/// Some bytes, which are made only when they are needed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Data {
    pub seed: u32,
    pub length: usize,
}

impl Data {
    /// Mostly short, and often just beside the size of a block.
    pub fn draw(rng: &mut Rng) -> Self {
        let length = match rng.u32(..20) {
            0..2 => 0,
            2..6 => rng.pick(&[512, 1024, 4096]) + rng.usize(..3) - 1,
            6 => rng.usize(..80_000),
            _ => rng.usize(1..300),
        };
        Self::of_length(rng, length)
    }

    pub fn of_length(rng: &mut Rng, length: usize) -> Self {
        Self { seed: rng.u32(..), length }
    }

    pub fn bytes(self) -> Vec<u8> {
        let mut rng = Rng::with_seed(self.seed.into());
        let mut bytes = Vec::new();
        match rng.u32(..4) {
            0 => bytes.resize_with(self.length, || rng.alphanumeric() as u8),
            1 => {
                while bytes.len() < self.length {
                    bytes.extend(rng.pick(MARKS));
                }
                bytes.truncate(self.length);
            }
            _ => bytes = harness::random_bytes(rng.u64(..), self.length),
        }
        bytes
    }
}

/// A short form of some bytes, for a message about a difference.
pub fn summary(bytes: &[u8]) -> String {
    let start = bytes[..bytes.len().min(60)].escape_ascii();
    let hash = bytes.iter().fold(0_u32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{} bytes (hash {hash:08x}) \"{start}\"", bytes.len())
}
