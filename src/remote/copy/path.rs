//! Paths that mean the same on both sides of a copy.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use crate::base::os;

/// How much of the destination's name goes into a staging folder's, in bytes.
const MAX_STAGING_NAME: usize = 150;

/// A path as the target spells it: any bytes, with a slash between names. An empty one is the folder that relative
/// paths start in.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BytePath(Vec<u8>);

impl BytePath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_absolute(&self) -> bool {
        self.0.starts_with(b"/")
    }

    /// Whether it is the starting folder, or an entry of that.
    pub fn is_top_level(&self) -> bool {
        !self.0.contains(&b'/')
    }

    /// Whether two paths differ only in `.` and in doubled slashes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.is_absolute() == other.is_absolute() && self.names_without_dots().eq(other.names_without_dots())
    }

    pub fn starts_with(&self, folder: &Self) -> bool {
        let mut names = self.names();
        folder.names().all(|name| names.next() == Some(name))
    }

    pub fn join(&self, relative: impl AsRef<[u8]>) -> Self {
        let relative = relative.as_ref();
        let needs_slash = !self.is_empty() && !relative.is_empty() && !self.0.ends_with(b"/");
        let slash: &[u8] = if needs_slash { b"/" } else { b"" };
        Self([&self.0, slash, relative].concat())
    }

    /// What comes before the last name.
    pub fn parent(&self) -> Self {
        match memchr::memrchr(b'/', &self.0) {
            None => Self::default(),
            Some(0) => Self::new("/"),
            Some(slash) => Self::new(&self.0[..slash]),
        }
    }

    /// The last name, whatever slashes follow it. It is empty if that is `.` or `..`, which name nothing.
    pub fn name(&self) -> Self {
        match self.names().next_back() {
            None | Some(b"." | b"..") => Self::default(),
            Some(name) => Self::new(name),
        }
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// The names other than `.`, which leads nowhere else.
    pub fn names_without_dots(&self) -> impl Iterator<Item = &[u8]> {
        self.names().filter(|&name| name != b".")
    }

    /// The relative path in a form that no tool takes for an option.
    pub fn dotted(&self) -> Self {
        Self::new(".").join(self)
    }

    /// The local path that it is under `root`, unless one of its names would mean something else here.
    pub fn under(&self, root: &Path) -> Option<PathBuf> {
        let mut path = root.to_owned();
        for name in self.names() {
            path.push(os::file_name(name)?);
        }
        Some(path)
    }

    /// What the names of the staging folders for this destination start with.
    pub fn staging_prefix(&self) -> String {
        let name = self.name().to_string();
        format!(".{}.ssm-partial", &name[..name.floor_char_boundary(MAX_STAGING_NAME)])
    }
}

impl From<&Path> for BytePath {
    fn from(path: &Path) -> Self {
        let to_slash = |&byte: &u8| if std::path::is_separator(byte.into()) { b'/' } else { byte };
        Self(path.as_os_str().as_encoded_bytes().iter().map(to_slash).collect())
    }
}

impl AsRef<[u8]> for BytePath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Display for BytePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}
