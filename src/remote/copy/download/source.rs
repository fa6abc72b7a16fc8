//! Listing the sources of a download. Nothing that the target says is trusted to stay inside the destination.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use crate::base::os::{FileType, Mode, SizeLimit};
use crate::remote::copy::listing::Listing;
use crate::remote::copy::path::BytePath;
use crate::remote::copy::request::ShellRequest;
use crate::remote::copy::shell::{MAX_REPLY, RemoteShell, ShellReply, malformed};
use crate::remote::copy::skipped::Skipped;
use crate::remote::copy::walk::{SourceFolder, SourceStatus, Walk};
use crate::remote::copy::{CopyJob, without_tilde};

/// What ends a record from the target.
const RECORD_END: &[u8] = b"//\n";

/// A path that a source stands for.
pub struct Match {
    pub path: BytePath,
    /// The name that its copy has in a folder. `folder/.` has none.
    pub name: BytePath,
}

/// Expands the wildcards in `sources`.
pub async fn expand(shell: &RemoteShell, sources: &[String], skipped: &Skipped) -> Result<Vec<Match>> {
    let patterns: Vec<_> = sources.iter().map(|source| without_tilde(source)).collect();
    let request = |pattern: &&str| ShellRequest::new("matches").arg(pattern).arg(unescape(pattern));
    let replies = shell.call_each(patterns.iter().map(request)).await?;
    let mut matches = Vec::new();
    for (pattern, reply) in patterns.into_iter().zip(replies) {
        let asked = BytePath::new(pattern).name();
        let count = matches.len();
        for path in reply.into_output()?.split(|&byte| byte == 0).filter(|path| !path.is_empty()) {
            let path = BytePath::new(path);
            let name = if asked.is_empty() { BytePath::default() } else { path.name() };
            // Some shells match `.*` with the folder itself and its parent.
            if name.is_empty() && !asked.is_empty() {
                continue;
            }
            ensure!(
                name == asked || fits(&name, &asked),
                "the target offered {path}, which was not asked for"
            );
            matches.push(Match { path, name });
        }
        if matches.len() == count {
            skipped.add(pattern, "No such file or directory");
        }
    }
    Ok(matches)
}

/// Removes the backslashes with which scp's users escape spaces and the like.
fn unescape(pattern: &str) -> String {
    pattern.split(r"\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join(r"\")
}

/// Whether a shell might match a name with a pattern. Shells differ on sets and on bytes, so those match anything.
fn fits(name: &BytePath, pattern: &BytePath) -> bool {
    let name = name.to_string();
    let pattern = pattern.to_string();
    let is_wild = |it: char| "*?[]\\".contains(it);
    let (Some(first), Some(last)) = (pattern.find(is_wild), pattern.rfind(is_wild)) else { return false };
    let reveals = name.starts_with('.') && !pattern.starts_with('.');
    !reveals && name.starts_with(&pattern[..first]) && name.ends_with(&pattern[last + 1..])
}

/// Gives each match a name of its own, for a copy that keeps none.
pub fn number(matches: &mut [Match]) {
    for (index, source) in matches.iter_mut().enumerate() {
        source.name = BytePath::new(index.to_string()).join(&source.name);
    }
}

/// Lists the matches and all that is in them. Each level of folders takes a round trip, and another if it has links.
pub async fn list(shell: &RemoteShell, matches: &[Match], job: &CopyJob) -> Result<Listing<BytePath>> {
    let mut walk = Walk::new(matches.len(), &job.options, &job.skipped);
    let paths: Vec<_> = matches.iter().map(|it| it.path.clone()).collect();
    for (source, found) in matches.iter().zip(describe(shell, &paths).await?) {
        walk.add_source(source.path.clone(), source.name.clone(), found)?;
    }
    let mut listed_bytes = 0;
    while let folders @ [_, ..] = &walk.take_unread()[..] {
        if listed_bytes == 0 {
            shell.call(ShellRequest::new("need find")).await?;
        }
        let mut unreadable = HashMap::new();
        let entries = read_folders(shell, folders, job, &mut listed_bytes, &mut unreadable).await?;
        let mut links = Vec::new();
        for folder in folders {
            if let Some(reason) = unreadable.get(&folder.origin.join(".")) {
                walk.skip_folder(folder, reason);
            }
            for (name, found) in entries.get(&folder.origin.join(".")).into_iter().flatten() {
                let path = folder.origin.join(name);
                if found.file_type == FileType::Link {
                    links.push((folder, path));
                } else {
                    walk.add_entry(folder, path, name.as_ref(), Ok(found.clone()));
                }
            }
        }
        let paths: Vec<_> = links.iter().map(|(_, path)| path.clone()).collect();
        for ((folder, path), found) in links.into_iter().zip(describe(shell, &paths).await?) {
            let name = path.name();
            walk.add_entry(folder, path, name.as_ref(), found);
        }
    }
    Ok(walk.finish())
}

/// What each path leads to, or why that is not known.
async fn describe(shell: &RemoteShell, paths: &[BytePath]) -> Result<Vec<Result<SourceStatus, String>>> {
    let mut described = Vec::with_capacity(paths.len());
    for (batch, reply) in
        shell.call_in_batches(paths, |batch| ShellRequest::new("describe").args(batch)).await?
    {
        if let Some(reason) = reply.reason() {
            described.push(Err(reason.to_owned()));
            continue;
        }
        let mut real_paths: Vec<_> = reply.output.split(|&byte| byte == 0).collect();
        let statuses = String::from_utf8_lossy(real_paths.pop().unwrap_or_default());
        ensure!(real_paths.len() == batch.len(), malformed());
        let mut lines = statuses.lines();
        for real_path in real_paths {
            let found = lines.next().and_then(parse_status).ok_or_else(malformed)?;
            let real_path = (!real_path.is_empty()).then(|| BytePath::new(real_path));
            described.push(Ok(SourceStatus { real_path, ..found }));
        }
    }
    Ok(described)
}

/// The names in each folder, and what they are. A folder's path ends in `/.`, so that a link to it is followed.
async fn read_folders(
    shell: &RemoteShell,
    folders: &[SourceFolder<BytePath>],
    job: &CopyJob,
    listed_bytes: &mut usize,
    unreadable: &mut HashMap<BytePath, String>,
) -> Result<HashMap<BytePath, Vec<(BytePath, SourceStatus)>>> {
    let paths: BTreeSet<_> = folders.iter().map(|folder| folder.origin.join(".")).collect();
    let paths: Vec<_> = paths.into_iter().collect();
    let mut entries: HashMap<_, Vec<_>> = paths.iter().map(|path| (path.clone(), Vec::new())).collect();
    let request = |batch: &[BytePath]| shell.encoding.encode_reply(ShellRequest::new("entries").args(batch));
    for (batch, reply) in shell.call_in_batches(&paths, request).await? {
        if let Some(reason) = reply.reason() {
            unreadable.insert(batch[0].clone(), reason.to_owned());
        }
        let records = decode(shell, reply)?;
        *listed_bytes += records.len();
        SizeLimit::mebibytes(MAX_REPLY as u64 >> 20)
            .check(*listed_bytes)
            .context("can't read the list of files")?;
        let mut rest = &records[..];
        while !rest.is_empty() {
            let (path, found) = take_record(&mut rest).ok_or_else(malformed)?;
            let name = path.name();
            let folder = path.parent();
            let siblings = entries.get_mut(&folder);
            match siblings {
                Some(siblings) if !name.is_empty() && folder.join(&name) == path => {
                    siblings.push((name, found))
                }
                _ => job
                    .skipped
                    .add(path, "the target listed it, but it is not in a folder that was asked for"),
            }
        }
    }
    entries.values_mut().for_each(|siblings| siblings.sort_by(|a, b| a.0.cmp(&b.0)));
    Ok(entries)
}

fn decode(shell: &RemoteShell, reply: ShellReply) -> Result<Vec<u8>> {
    shell.encoding.decode(reply.output, MAX_REPLY as u64).context("what the target sent is damaged")
}

/// Takes `STATUS /PATH//` and a line break from `records`.
fn take_record(records: &mut &[u8]) -> Option<(BytePath, SourceStatus)> {
    let (record, rest) = records.split_at(memmem::find(records, RECORD_END)?);
    *records = &rest[RECORD_END.len()..];
    let (status, path) = record.split_at(memchr::memchr(b'/', record)?);
    Some((BytePath::new(path), parse_status(str::from_utf8(status).ok()?.trim_end())?))
}

fn parse_status(line: &str) -> Option<SourceStatus> {
    let [bits, size, seconds] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let bits = u32::from_str_radix(bits, 16).ok()?;
    let seconds = seconds.parse::<i64>().ok()?.try_into().unwrap_or(0);
    Some(SourceStatus {
        file_type: FileType::from_bits(bits),
        size: size.parse().ok()?,
        mode: Mode::new(bits),
        modified: UNIX_EPOCH.checked_add(Duration::from_secs(seconds))?,
        real_path: None,
    })
}
