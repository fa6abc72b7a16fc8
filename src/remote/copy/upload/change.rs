//! Requests that write files at the destination.
//!
//! The target carries out what it has been sent even after we have gone, when it could undo a later copy. So it is sent
//! only a few such requests ahead, and each acts only if its files are still as they were while we were there.

use crate::base::failure::Failure;
use crate::remote::copy::digest::Digest;
use crate::remote::copy::path::BytePath;
use crate::remote::copy::request::ShellRequest;
use crate::remote::copy::shell::{RemoteShell, ShellReply, malformed};

/// The most changes, and about the most bytes, that the target is sent ahead.
const STEP_CHANGES: usize = 8;
const STEP_BYTES: u64 = 4 << 20;

/// A request that writes some files of one folder.
pub struct Change {
    pub folder: BytePath,
    pub names: Vec<BytePath>,
    pub bytes: u64,
    pub request: ShellRequest,
}

/// Makes the changes in order, and returns a reply for each.
pub async fn make(shell: &RemoteShell, changes: Vec<Change>) -> Result<Vec<ShellReply>, Failure> {
    let fingerprints = fingerprints(shell, &changes).await?;
    let mut replies = Vec::with_capacity(changes.len());
    let mut step = Vec::new();
    let mut step_bytes = 0;
    for (change, fingerprint) in changes.into_iter().zip(fingerprints) {
        step.push(ShellRequest::new(&format!("seen={fingerprint}")).and(change.request));
        step_bytes += change.bytes;
        if step.len() == STEP_CHANGES || step_bytes >= STEP_BYTES {
            replies.extend(shell.call_each(step.drain(..)).await?);
            step_bytes = 0;
        }
    }
    replies.extend(shell.call_each(step).await?);
    Ok(replies)
}

/// A digest of the present status of each change's files.
async fn fingerprints(shell: &RemoteShell, changes: &[Change]) -> Result<Vec<Digest>, Failure> {
    let ask = |change: &Change| ShellRequest::new("fingerprint").arg(&change.folder).args(&change.names);
    let mut fingerprints = Vec::with_capacity(changes.len());
    let ask_all = |batch: &[Change]| ShellRequest::all(batch.iter().map(ask));
    for (batch, reply) in shell.call_in_batches(changes, ask_all).await? {
        let output = reply.into_output()?;
        let output = String::from_utf8_lossy(&output);
        let mut lines = output.lines();
        for _ in batch {
            let line = lines.next().ok_or_else(malformed)?;
            let fingerprint = Digest::parse(line).map_err(|_| malformed())?;
            fingerprints.push(fingerprint);
        }
    }
    Ok(fingerprints)
}
