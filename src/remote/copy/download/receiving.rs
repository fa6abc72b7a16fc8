//! The bytes of a download: its files, laid end to end.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::measure::{RemoteContent, RemoteFile};
use super::staging::LocalStaging;
use crate::remote::copy::concatenation::{Concatenation, Slice};
use crate::remote::copy::encoding::Encoding;
use crate::remote::copy::path::BytePath;
use crate::remote::copy::request::{BATCH, ShellRequest};
use crate::remote::copy::shell::ShellReply;
use crate::remote::copy::workers::{CopyPayload, RangeOutcome};

/// Files on their way into the staging folder.
pub struct DownloadPayload {
    parts: Concatenation<Part>,
    staging: Arc<LocalStaging>,
    /// The ranges that came with the wrong length, because a file in them has changed its size or gone.
    misfits: Mutex<Vec<Range<u64>>>,
}

/// One file of the payload.
struct Part {
    source: BytePath,
    staged: PathBuf,
    is_growing: bool,
}

impl DownloadPayload {
    pub fn new(files: &[RemoteFile], staging: Arc<LocalStaging>) -> Self {
        let mut parts = Concatenation::new();
        for file in files {
            let is_growing = match file.content {
                RemoteContent::Steady => false,
                RemoteContent::Growing => true,
                RemoteContent::Fetched(_) => continue,
            };
            let entry = &file.measured.entry;
            let part = Part { source: file.path.clone(), staged: staging.path_of(entry), is_growing };
            parts.push(entry.size, part);
        }
        Self { parts, staging, misfits: Mutex::default() }
    }

    /// Whether a range has been a misfit. Each of its files is then read by itself, and padded to the length that is
    /// expected, so that only the one that changed has the wrong digest.
    fn is_misfit(&self, range: &Range<u64>) -> bool {
        self.misfits.lock().iter().any(|misfit| misfit.contains(&range.start))
    }
}

impl CopyPayload for DownloadPayload {
    fn size(&self) -> u64 {
        self.parts.size()
    }

    fn request(&self, range: Range<u64>, encoding: Encoding) -> Result<ShellRequest> {
        let is_misfit = self.is_misfit(&range);
        let function = if is_misfit { "padded" } else { "slice" };
        let is_plain = |slice: &Slice<Part>| slice.is_whole && !slice.part.is_growing && !is_misfit;
        let slices = self.parts.slices(range);
        let mut commands = Vec::new();
        for run in slices.chunk_by(|a, b| is_plain(a) && is_plain(b)) {
            for batch in run.chunks(BATCH) {
                commands.push(read_command(function, batch));
            }
        }
        Ok(encoding.encode_reply(ShellRequest::all(commands)))
    }

    fn accept(&self, range: Range<u64>, encoding: Encoding, reply: ShellReply) -> Result<RangeOutcome> {
        let bytes = match decode_range(reply, encoding, range.end - range.start) {
            Err(_) if !self.is_misfit(&range) => {
                self.misfits.lock().push(range);
                return Ok(RangeOutcome::Retry);
            }
            arrived => arrived?,
        };
        let mut rest = &bytes[..];
        for Slice { part, offset, len, .. } in self.parts.slices(range.clone()) {
            let content = rest.split_off(..len).unwrap_or_default();
            let written = write_at(&part.staged, offset, content);
            written.with_context(|| format!("can't write {}", part.staged.display()))?;
        }
        self.staging.record(range).context("can't record what has arrived")?;
        Ok(RangeOutcome::Whole)
    }
}

/// The command that prints one slice with the script's `function`, or else several files that are whole.
fn read_command(function: &str, slices: &[Slice<Part>]) -> ShellRequest {
    match slices {
        [one] => ShellRequest::new(&format!("{function} {} {}", one.offset, one.len)).arg(&one.part.source),
        whole_files => ShellRequest::new("cat").args(whole_files.iter().map(|slice| &slice.part.source)),
    }
}

/// Returns the bytes in a reply, which must be exactly `len` of them.
fn decode_range(reply: ShellReply, encoding: Encoding, len: u64) -> Result<Vec<u8>> {
    let output = reply.into_output()?;
    let bytes = encoding.decode(output, len).context("what the target sent is damaged")?;
    ensure!(bytes.len() as u64 == len, "the target sent {} bytes in place of {len}", bytes.len());
    Ok(bytes)
}

fn write_at(path: &Path, offset: u64, content: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(content)
}
