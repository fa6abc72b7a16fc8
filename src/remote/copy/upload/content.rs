//! The bytes of the files in an upload.

use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use tokio::io::AsyncReadExt;

use crate::base::os::{self, SizeLimit};
use crate::remote::copy::digest::Digest;
use crate::remote::copy::listing::{ListedEntry, MAX_UNSIZED_MIB, Measured};
use crate::remote::copy::skipped::Skipped;

const SPOOL_BLOCK: usize = 1 << 20;

/// Where the bytes of a file are read from.
pub enum LocalContent {
    Path(PathBuf),
    Bytes(Vec<u8>),
    /// A temporary file with no name, which holds what came on stdin.
    Spooled(Mutex<File>),
}

impl LocalContent {
    /// Reads stdin to its end, and returns it with its size. Ranges are read in any order, and again after a loss.
    pub async fn from_stdin() -> Result<(Self, u64)> {
        let unwritable = || format!("can't keep stdin in {}", std::env::temp_dir().display());
        let mut file = os::off_thread(tempfile::tempfile).await.with_context(unwritable)?;
        let mut stdin = os::stdin();
        let mut size = 0;
        loop {
            let mut block = Vec::with_capacity(SPOOL_BLOCK);
            let len = stdin.read_buf(&mut block).await.context("can't read stdin")?;
            if len == 0 {
                return Ok((Self::Spooled(Mutex::new(file)), size));
            }
            size += len as u64;
            let written = os::off_thread(move || file.write_all(&block).map(|()| file)).await;
            file = written.with_context(unwritable)?;
        }
    }

    /// Reads as much as it can into `room`. A file that has shrunk or gone is caught by its digest, and spoils no other.
    pub fn read_at(&self, offset: u64, mut room: &mut [u8]) {
        if let Self::Bytes(bytes) = self {
            let _ = room.write(&bytes[offset as usize..]);
            return;
        }
        let _ = self.with_file(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(room)
        });
    }

    /// Hashes the file as far as it goes when it is opened, so a log that grows is copied up to there.
    fn measure(&mut self) -> io::Result<(Digest, u64)> {
        let (size, digest, len) = self.with_file(|file| {
            let size = file.metadata()?.len();
            let (digest, len) = Digest::read(file.take(size))?;
            Ok((size, digest, len))
        })?;
        if size > 0 && len == size {
            return Ok((digest, len));
        }
        // The size of a file under /proc or /sys says nothing, and each read of it may differ.
        let bytes = self.with_file(|file| SizeLimit::mebibytes(MAX_UNSIZED_MIB).read(file))?;
        let digest = Digest::of(&bytes);
        let len = bytes.len() as u64;
        *self = Self::Bytes(bytes);
        Ok((digest, len))
    }

    fn with_file<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match self {
            Self::Path(path) => read(&File::open(path)?),
            Self::Spooled(file) => {
                let mut file = file.lock();
                file.rewind()?;
                read(&file)
            }
            Self::Bytes(_) => unreachable!("only what has been measured is held in memory"),
        }
    }
}

impl Display for LocalContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            _ => f.write_str("stdin"),
        }
    }
}

/// Hashes each file. Those that can't be read are skipped.
pub fn measure(
    files: Vec<(LocalContent, ListedEntry)>,
    skipped: &Skipped,
) -> (Vec<LocalContent>, Vec<Measured>) {
    let mut contents = Vec::with_capacity(files.len());
    let mut measured = Vec::with_capacity(files.len());
    for (mut content, entry) in files {
        match content.measure() {
            Ok((digest, size)) => {
                contents.push(content);
                measured.push(Measured { entry: ListedEntry { size, ..entry }, digest });
            }
            Err(error) => skipped.add(content, error),
        }
    }
    (contents, measured)
}
