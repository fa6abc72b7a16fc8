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

/// What the target said of the folders at one depth. Each key ends in `/.`, so that a link to a folder is followed.
struct FolderLevel {
    /// The names in each folder, in order, and what they are.
    entries: HashMap<BytePath, Vec<(BytePath, SourceStatus)>>,
    /// The reason for each folder that could not be read, or not all of it.
    unreadable: HashMap<BytePath, String>,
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
        let output = reply.into_output()?;
        for path in output.split(|&byte| byte == 0).filter(|path| !path.is_empty()) {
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
    let parts: Vec<_> = pattern.split(r"\\").map(|part| part.replace('\\', "")).collect();
    parts.join(r"\")
}

/// Whether a shell might match a name with a pattern. Shells differ on sets and on bytes, so those match anything.
fn fits(name: &BytePath, pattern: &BytePath) -> bool {
    let name = name.to_string();
    let pattern = pattern.to_string();
    let is_wild = |it: char| "*?[]\\".contains(it);
    let Some(first) = pattern.find(is_wild) else { return false };
    let last = pattern.rfind(is_wild).unwrap_or(first);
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
    let mut folders = walk.take_unread();
    if !folders.is_empty() {
        shell.call(ShellRequest::new("need find")).await?;
    }
    while !folders.is_empty() {
        let level = read_folders(shell, &folders, job, &mut listed_bytes).await?;
        add_level(shell, &mut walk, &folders, &level).await?;
        folders = walk.take_unread();
    }
    Ok(walk.finish())
}

/// Adds what one level of folders holds to the walk, and follows the links among it.
async fn add_level(
    shell: &RemoteShell,
    walk: &mut Walk<'_, BytePath>,
    folders: &[SourceFolder<BytePath>],
    level: &FolderLevel,
) -> Result<()> {
    let mut links = Vec::new();
    for folder in folders {
        let key = folder.origin.join(".");
        if let Some(reason) = level.unreadable.get(&key) {
            walk.skip_folder(folder, reason);
        }
        for (name, found) in &level.entries[&key] {
            let path = folder.origin.join(name);
            if found.file_type == FileType::Link {
                links.push((folder, path));
            } else {
                walk.add_entry(folder, path, name.as_ref(), Ok(found.clone()));
            }
        }
    }
    let paths: Vec<_> = links.iter().map(|(_, path)| path.clone()).collect();
    let described = describe(shell, &paths).await?;
    for ((folder, path), found) in links.into_iter().zip(described) {
        let name = path.name();
        walk.add_entry(folder, path, name.as_ref(), found);
    }
    Ok(())
}

/// What each path leads to, or why that is not known.
async fn describe(shell: &RemoteShell, paths: &[BytePath]) -> Result<Vec<Result<SourceStatus, String>>> {
    let mut described = Vec::with_capacity(paths.len());
    let request = |batch: &[BytePath]| ShellRequest::new("describe").args(batch);
    for (batch, reply) in shell.call_in_batches(paths, request).await? {
        if let Some(reason) = reply.reason() {
            described.push(Err(reason.to_owned()));
            continue;
        }
        let mut real_paths: Vec<_> = reply.output.split(|&byte| byte == 0).collect();
        let statuses = String::from_utf8_lossy(real_paths.pop().unwrap_or_default());
        ensure!(real_paths.len() == batch.len(), malformed());
        let mut lines = statuses.lines();
        for real_path in real_paths {
            let mut found = lines.next().and_then(parse_status).ok_or_else(malformed)?;
            if !real_path.is_empty() {
                found.real_path = Some(BytePath::new(real_path));
            }
            described.push(Ok(found));
        }
    }
    Ok(described)
}

/// Reads one level of folders. `listed_bytes` adds up the size of the whole listing, which is limited.
async fn read_folders(
    shell: &RemoteShell,
    folders: &[SourceFolder<BytePath>],
    job: &CopyJob,
    listed_bytes: &mut usize,
) -> Result<FolderLevel> {
    let mut unreadable = HashMap::new();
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
            let is_plain_name = !name.is_empty() && folder.join(&name) == path;
            if is_plain_name && let Some(siblings) = entries.get_mut(&folder) {
                siblings.push((name, found));
            } else {
                job.skipped.add(path, "the target listed it, but it is not in a folder that was asked for");
            }
        }
    }
    for siblings in entries.values_mut() {
        siblings.sort_by(|a, b| a.0.cmp(&b.0));
    }
    Ok(FolderLevel { entries, unreadable })
}

fn decode(shell: &RemoteShell, reply: ShellReply) -> Result<Vec<u8>> {
    shell.encoding.decode(reply.output, MAX_REPLY as u64).context("what the target sent is damaged")
}

/// Takes `STATUS /PATH//` and a line break from `records`.
fn take_record(records: &mut &[u8]) -> Option<(BytePath, SourceStatus)> {
    let end = memmem::find(records, RECORD_END)?;
    let record = &records[..end];
    *records = &records[end + RECORD_END.len()..];
    let (status, path) = record.split_at(memchr::memchr(b'/', record)?);
    let status = parse_status(str::from_utf8(status).ok()?.trim_end())?;
    Some((BytePath::new(path), status))
}

fn parse_status(line: &str) -> Option<SourceStatus> {
    let fields: Vec<_> = line.split(' ').collect();
    let [bits, size, seconds] = fields[..] else { return None };
    let bits = u32::from_str_radix(bits, 16).ok()?;
    let seconds: i64 = seconds.parse().ok()?;
    // A time before 1970 is taken for that year's start.
    let seconds = u64::try_from(seconds).unwrap_or(0);
    Some(SourceStatus {
        file_type: FileType::from_bits(bits),
        size: size.parse().ok()?,
        mode: Mode::new(bits),
        modified: UNIX_EPOCH.checked_add(Duration::from_secs(seconds))?,
        real_path: None,
    })
}
