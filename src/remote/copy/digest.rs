//! SHA-256, as it is computed here and as the target prints it.
//!
//! Whole files are hashed with aws-lc, because `sha2` has no vector code for processors that lack SHA instructions.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digest([u8; SHA256_OUTPUT_LEN]);

pub struct Hasher(digest::Context);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut hasher = Hasher::new();
        hasher.add(bytes);
        hasher.finish()
    }

    /// Reads to the end, and returns the digest and the number of bytes.
    pub fn read(mut reader: impl Read) -> io::Result<(Self, u64)> {
        let mut hasher = Hasher::new();
        let len = io::copy(&mut reader, &mut hasher)?;
        Ok((hasher.finish(), len))
    }

    /// Whether the file at `path` can be read, and has this digest.
    pub fn is_of_file(self, path: &Path) -> bool {
        let Ok(file) = File::open(path) else { return false };
        Self::read(file).is_ok_and(|(digest, _)| digest == self)
    }

    /// Parses a line from `sha256sum`.
    pub fn parse(line: &str) -> Result<Self> {
        let digits = line.split(' ').next().unwrap_or_default();
        hex::FromHex::from_hex(digits).map(Self).context("the target's sha256sum printed no digest")
    }
}

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Hasher {
    pub fn new() -> Self {
        Self(digest::Context::new(&SHA256))
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finish().as_ref().try_into().expect("SHA-256 has one length"))
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
