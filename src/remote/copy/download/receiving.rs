//! The bytes of a download: its files, laid end to end.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};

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

struct Part {
    source: BytePath,
    staged: PathBuf,
    is_growing: bool,
}

impl DownloadPayload {
    pub fn new(files: &[RemoteFile], staging: Arc<LocalStaging>) -> Self {
        let mut parts = Concatenation::new();
        for file in files.iter().filter(|file| !matches!(file.content, RemoteContent::Fetched(_))) {
            let entry = &file.measured.entry;
            let is_growing = matches!(file.content, RemoteContent::Growing);
            parts.push(
                entry.size,
                Part { source: file.path.clone(), staged: staging.path_of(entry), is_growing },
            );
        }
        Self { parts, staging, misfits: Mutex::default() }
    }

    /// Whether a range has been a misfit. Each of its files is then read by itself, and padded to the length that is
    /// expected, so that only the one that changed has the wrong digest.
    fn is_misfit(&self, range: &Range<u64>) -> bool {
        self.misfits().iter().any(|misfit| misfit.contains(&range.start))
    }

    fn misfits(&self) -> MutexGuard<'_, Vec<Range<u64>>> {
        self.misfits.lock().unwrap_or_else(PoisonError::into_inner)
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
        let command = |run: &[Slice<Part>]| match run {
            [one] => {
                ShellRequest::new(&format!("{function} {} {}", one.offset, one.len)).arg(&one.part.source)
            }
            whole_files => ShellRequest::new("cat").args(whole_files.iter().map(|slice| &slice.part.source)),
        };
        let slices: Vec<_> = self.parts.slices(range).collect();
        let runs = slices.chunk_by(|a, b| is_plain(a) && is_plain(b)).flat_map(|run| run.chunks(BATCH));
        Ok(encoding.encode_reply(ShellRequest::all(runs.map(command))))
    }

    fn accept(&self, range: Range<u64>, encoding: Encoding, reply: ShellReply) -> Result<RangeOutcome> {
        let len = range.end - range.start;
        let arrived = reply.into_output().map_err(anyhow::Error::from).and_then(|output| {
            let bytes = encoding.decode(output, len).context("what the target sent is damaged")?;
            ensure!(bytes.len() as u64 == len, "the target sent {} bytes in place of {len}", bytes.len());
            Ok(bytes)
        });
        let bytes = match arrived {
            Err(_) if !self.is_misfit(&range) => {
                self.misfits().push(range);
                return Ok(RangeOutcome::Retry);
            }
            arrived => arrived?,
        };
        let mut rest = &bytes[..];
        for Slice { part, offset, len, .. } in self.parts.slices(range.clone()) {
            let content = rest.split_off(..len).unwrap_or_default();
            let written = File::options().write(true).open(&part.staged).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                file.write_all(content)
            });
            written.with_context(|| format!("can't write {}", part.staged.display()))?;
        }
        self.staging.record(range).context("can't record what has arrived")?;
        Ok(RangeOutcome::Whole)
    }
}
