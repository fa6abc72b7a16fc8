//! Hashing the files of a download on the target, before their bytes travel.

use anyhow::{Context, Result};

use crate::base::os::SizeLimit;
use crate::remote::copy::digest::Digest;
use crate::remote::copy::listing::{ListedEntry, MAX_UNSIZED_MIB, Measured};
use crate::remote::copy::path::BytePath;
use crate::remote::copy::request::ShellRequest;
use crate::remote::copy::shell::{RemoteShell, malformed};
use crate::remote::copy::skipped::Skipped;

/// A file on the target, as it was when it was hashed.
pub struct RemoteFile {
    pub path: BytePath,
    pub measured: Measured,
    pub content: RemoteContent,
}

pub enum RemoteContent {
    /// It had its listed size.
    Steady,
    /// Its size has changed, so only its start is copied.
    Growing,
    /// All of a file under `/proc` or `/sys`, whose size says nothing and where each read may differ.
    Fetched(Vec<u8>),
}

/// Hashes each file, and keeps their order. Those that can't be read are skipped.
pub async fn measure(
    shell: &RemoteShell,
    files: &[(BytePath, ListedEntry)],
    skipped: &Skipped,
) -> Result<Vec<RemoteFile>> {
    let request = |batch: &[(BytePath, ListedEntry)]| {
        ShellRequest::new("measure").args(batch.iter().map(|(path, _)| path))
    };
    let mut measured = Vec::with_capacity(files.len());
    for (batch, reply) in shell.call_in_batches(files, request).await? {
        if let Some(reason) = reply.reason() {
            skipped.add(&batch[0].0, reason);
            continue;
        }
        let lines: Vec<_> = reply.lines().collect();
        for (index, (path, entry)) in batch.iter().enumerate() {
            let length = lines.get(batch.len() + index).and_then(|line| line.parse::<u64>().ok());
            if length.ok_or_else(malformed)? == entry.size {
                measured.push(RemoteFile::new(
                    path,
                    entry,
                    entry.size,
                    Digest::parse(lines[index])?,
                    RemoteContent::Steady,
                ));
            } else {
                measured.extend(measure_alone(shell, path, entry, skipped).await?);
            }
        }
    }
    Ok(measured)
}

/// Measures a file whose length is not its listed size.
async fn measure_alone(
    shell: &RemoteShell,
    path: &BytePath,
    entry: &ListedEntry,
    skipped: &Skipped,
) -> Result<Option<RemoteFile>> {
    let reply = shell.ask(ShellRequest::new("measure_start").arg(path)).await?;
    if let Some(reason) = reply.reason() {
        skipped.add(path, reason);
        return Ok(None);
    }
    let [size, digest] = reply.lines().collect::<Vec<_>>()[..] else { return Err(malformed().into()) };
    let size = size.parse().map_err(|_| malformed())?;
    if size != entry.size {
        return Ok(Some(RemoteFile::new(path, entry, size, Digest::parse(digest)?, RemoteContent::Growing)));
    }
    let limit = MAX_UNSIZED_MIB << 20;
    let fetch = ShellRequest::new(&format!("head -c {}", limit + 1)).arg(path);
    let reply = shell.ask(shell.encoding.encode_reply(fetch)).await?;
    if let Some(reason) = reply.reason() {
        skipped.add(path, reason);
        return Ok(None);
    }
    let bytes = shell.encoding.decode(reply.output, limit).context("what the target sent is damaged")?;
    if let Err(error) = SizeLimit::mebibytes(MAX_UNSIZED_MIB).check(bytes.len()) {
        skipped.add(path, error);
        return Ok(None);
    }
    Ok(Some(RemoteFile::new(
        path,
        entry,
        bytes.len() as u64,
        Digest::of(&bytes),
        RemoteContent::Fetched(bytes),
    )))
}

impl RemoteFile {
    fn new(path: &BytePath, entry: &ListedEntry, size: u64, digest: Digest, content: RemoteContent) -> Self {
        Self {
            path: path.clone(),
            measured: Measured { entry: ListedEntry { size, ..entry.clone() }, digest },
            content,
        }
    }
}
