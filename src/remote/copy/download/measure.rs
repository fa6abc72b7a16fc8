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

/// How a file's length compared with its listed size, which decides how it is read.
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
            // All the digests come first, and then all the lengths.
            let length = lines.get(batch.len() + index).ok_or_else(malformed)?;
            let length: u64 = length.parse().map_err(|_| malformed())?;
            if length == entry.size {
                let digest = Digest::parse(lines[index])?;
                measured.push(RemoteFile::new(path, entry, length, digest, RemoteContent::Steady));
            } else if let Some(file) = measure_alone(shell, path, entry, skipped).await? {
                measured.push(file);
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
    let lines: Vec<_> = reply.lines().collect();
    let [size, digest] = lines[..] else { return Err(malformed().into()) };
    let size = size.parse().map_err(|_| malformed())?;
    if size == entry.size {
        return fetch_unsized(shell, path, entry, skipped).await;
    }
    let digest = Digest::parse(digest)?;
    Ok(Some(RemoteFile::new(path, entry, size, digest, RemoteContent::Growing)))
}

/// Reads all of a file whose size says nothing of its length.
async fn fetch_unsized(
    shell: &RemoteShell,
    path: &BytePath,
    entry: &ListedEntry,
    skipped: &Skipped,
) -> Result<Option<RemoteFile>> {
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
    let size = bytes.len() as u64;
    let digest = Digest::of(&bytes);
    Ok(Some(RemoteFile::new(path, entry, size, digest, RemoteContent::Fetched(bytes))))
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
