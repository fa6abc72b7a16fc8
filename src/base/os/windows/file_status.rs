//! A file's status in Unix's terms. Access lists take the place of owners here.

use std::io;
use std::path::Path;

use super::files::mode_bits;
use crate::base::os::{FileStatus, Owner};

pub fn read(path: &Path) -> io::Result<FileStatus> {
    let entry = path.symlink_metadata()?;
    let is_link = entry.is_symlink();
    let metadata = if is_link { path.metadata().unwrap_or(entry) } else { entry };
    let type_bits = match metadata.file_type() {
        it if it.is_symlink() => 0o120000,
        it if it.is_dir() => 0o040000,
        _ => 0o100000,
    };
    Ok(FileStatus {
        bits: type_bits | mode_bits(&metadata),
        size: metadata.len(),
        owner: Owner { user: user_id(), group: 0 },
        hard_links: 1,
        is_link,
        is_writable: metadata.is_dir() || !metadata.permissions().readonly(),
        // Every file has one.
        has_acl: true,
        default_rights: None,
    })
}

pub fn user_id() -> u32 {
    0
}

pub fn set_owner(_: &Path, _: Owner) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
