//! Finding where an upload goes, and what is there.

use std::collections::HashMap;

use crate::base::failure::Failure;
use crate::base::os::{FileStatus, FileType, Mode, Owner};
use crate::remote::copy::claim::{self, FolderClaim};
use crate::remote::copy::digest::Digest;
use crate::remote::copy::path::BytePath;
use crate::remote::copy::plan::Survey;
use crate::remote::copy::request::ShellRequest;
use crate::remote::copy::shell::{RemoteShell, malformed};

/// The line of flags for a place that is free.
const ABSENT: &str = ":";
/// The status of a link that leads nowhere, as `stat` would print it.
const BROKEN_LINK: &str = "a1ff 0 0 0 1";

/// The place on the target that an upload goes to.
pub struct RemoteDestination {
    /// The absolute path that the only source takes, or the folder that several go into.
    pub root: BytePath,
    pub is_folder: bool,
    pub umask: Mode,
    /// The claim on `root`, if a later run would otherwise put the source inside it.
    pub claim: Option<FolderClaim<BytePath>>,
}

impl RemoteDestination {
    /// Finds where a source called `name` goes: inside `path` if that is a folder, and otherwise at `path` itself.
    /// `source` is what its claim would hold, if it is a folder.
    pub async fn locate(
        shell: &RemoteShell,
        path: &BytePath,
        name: &BytePath,
        source: Option<Digest>,
    ) -> Result<Self, Failure> {
        let request = ShellRequest::new("locate").arg(path).arg(name).arg(claim::FILE_NAME);
        let output = shell.call(request.args(source.map(|it| it.to_string()))).await?;
        let fields: Vec<_> = output.split(|&byte| byte == 0).collect();
        let [root, kind, relation, umask, _] = fields[..] else { return Err(malformed()) };
        let umask = u32::from_str_radix(&String::from_utf8_lossy(umask), 8).map_err(|_| malformed())?;
        let root = BytePath::new(root);
        let is_folder = !kind.is_empty();
        let is_claimed = relation == b"claimed";
        if is_claimed {
            claim::mention(&root);
        }
        let needs_claim = relation.is_empty() && !name.is_empty();
        let claim = match source {
            Some(source) if is_claimed || needs_claim => Some(FolderClaim { folder: root.clone(), source }),
            _ => None,
        };
        Ok(Self { root, is_folder, umask: Mode::new(umask), claim })
    }

    /// The folder that the copy's entries are made in.
    pub fn base(&self) -> BytePath {
        if self.is_folder { self.root.clone() } else { self.root.parent() }
    }
}

/// When a survey is made.
#[derive(Clone, Copy)]
pub enum When {
    /// Before the data travels, to find what is refused. It changes nothing.
    Early,
    /// Just before files take their places.
    Late,
}

/// Reads the status of places under `base`. An absolute path among them stands for itself.
pub async fn survey(
    shell: &RemoteShell,
    when: When,
    base: &BytePath,
    places: &[BytePath],
) -> Result<Survey, Failure> {
    let function = match when {
        When::Early => "survey early",
        When::Late => "survey late",
    };
    let spell = |place: &BytePath| if place.is_absolute() { place.clone() } else { base.join(place) };
    let request = |batch: &[BytePath]| ShellRequest::new(function).args(batch.iter().map(spell));
    let mut existing = HashMap::new();
    for (batch, reply) in shell.call_in_batches(places, request).await? {
        let output = reply.into_output()?;
        let output = String::from_utf8_lossy(&output);
        let lines: Vec<_> = output.lines().collect();
        let (flags, statuses) = lines.split_at_checked(batch.len()).ok_or_else(malformed)?;
        let mut statuses = statuses.iter().copied();
        for (place, &flags) in batch.iter().zip(flags) {
            if flags == ABSENT {
                continue;
            }
            let line = if flags.contains('e') { statuses.next().ok_or_else(malformed)? } else { BROKEN_LINK };
            let status = parse_status(flags, line).ok_or_else(malformed)?;
            existing.insert(place.clone(), status);
        }
    }
    Ok(Survey { base: base.clone(), existing })
}

/// Parses the two lines that `survey` in `upload.sh` prints for a path. The flags say whether it is a link (`l`),
/// exists (`e`), may be written (`w`), and has an access list (`a`) or is on a target that can't tell (`u`).
fn parse_status(flags: &str, line: &str) -> Option<FileStatus> {
    let (flags, probed) = flags.split_once(':')?;
    let fields: Vec<_> = line.split(' ').collect();
    let [bits, size, user, group, hard_links] = fields[..] else { return None };
    let bits = u32::from_str_radix(bits, 16).ok()?;
    let default_rights = match u32::from_str_radix(probed, 8).map(Mode::new) {
        Ok(rights) if rights.bits() != 0 => Some(rights),
        _ => None,
    };
    // Where access lists can't be seen, any file may have one. No mode rules out a list that only denies.
    let may_have_acl = flags.contains('u') && FileType::from_bits(bits) == FileType::Regular;
    Some(FileStatus {
        bits,
        size: size.parse().ok()?,
        owner: Owner { user: user.parse().ok()?, group: group.parse().ok()? },
        hard_links: hard_links.parse().ok()?,
        is_link: flags.contains('l'),
        is_writable: flags.contains('w'),
        has_acl: flags.contains('a') || may_have_acl || default_rights.is_some(),
        default_rights,
    })
}
