//! What decides how a file can be replaced, in Unix's terms.

use std::io;
use std::path::Path;

use super::Mode;
use super::platform::file_status;

const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;
const STICKY: u32 = 0o1000;

/// What a path leads to, here or on a target.
#[derive(Debug, Clone, Copy)]
pub struct FileStatus {
    /// The type and the mode, as in `st_mode`.
    pub bits: u32,
    pub size: u64,
    pub owner: Owner,
    pub hard_links: u64,
    /// Whether the path is a symbolic link. The rest describes what it leads to, if it leads anywhere.
    pub is_link: bool,
    /// Whether we may write to the file, or make entries in the folder.
    pub is_writable: bool,
    /// Whether it has an access control list, which says more than its mode does.
    pub has_acl: bool,
    /// The most rights that a folder's default access control list gives to what is made in it, if it has one.
    pub default_rights: Option<Mode>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    Regular,
    Folder,
    Link,
    Other,
}

impl FileStatus {
    pub fn of(path: &Path) -> io::Result<Self> {
        file_status::read(path)
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_bits(self.bits)
    }

    pub fn mode(&self) -> Mode {
        Mode::new(self.bits)
    }

    pub fn has_special_bits(&self) -> bool {
        self.bits & (SETUID | SETGID | STICKY) != 0
    }

    pub fn is_sticky(&self) -> bool {
        self.bits & STICKY != 0
    }

    /// The group that this folder gives to what is made in it.
    pub fn inherited_group(&self) -> Option<u32> {
        if self.bits & SETGID != 0 { Some(self.owner.group) } else { None }
    }

    /// Whether it belongs to the user that this process runs as.
    pub fn is_ours(&self) -> bool {
        self.owner.user == file_status::user_id()
    }
}

impl Owner {
    pub fn apply(self, path: &Path) -> io::Result<()> {
        file_status::set_owner(path, self)
    }
}

impl FileType {
    /// Reads the type in an `st_mode`.
    pub fn from_bits(bits: u32) -> Self {
        match bits & 0o170000 {
            0o100000 => Self::Regular,
            0o040000 => Self::Folder,
            0o120000 => Self::Link,
            _ => Self::Other,
        }
    }
}
