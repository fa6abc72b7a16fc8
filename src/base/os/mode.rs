//! A file's permissions, as Unix numbers them.

use std::fmt::{self, Display};
use std::fs::Metadata;
use std::io;
use std::path::Path;

use super::platform::files::{make_folder, mode_bits, set_mode_bits, umask_bits};

/// The rights to read, write and run a file. It never has setuid and the like, which are not safe to copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mode(u32);

impl Mode {
    pub const OWNER_READ: Self = Self(0o400);
    pub const OWNER_SEARCH: Self = Self(0o100);
    pub const OWNER_ALL: Self = Self(0o700);
    /// What a shell's `>` asks for.
    pub const ALL_READ_WRITE: Self = Self(0o666);

    pub fn new(bits: u32) -> Self {
        Self(bits & 0o777)
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self::new(mode_bits(metadata))
    }

    /// The rights that this process withholds from new files.
    pub fn umask() -> Self {
        Self::new(umask_bits())
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The umask that leaves only these rights.
    pub fn complement(self) -> Self {
        Self::new(!self.0)
    }

    /// An argument with which any `chmod` sets these rights, and leaves a folder's setgid and sticky bits alone.
    pub fn symbolic(self) -> String {
        let mut text = "a-rwx".to_owned();
        for (class, shift) in [('u', 6), ('g', 3), ('o', 0)] {
            for (right, bit) in [('r', 4), ('w', 2), ('x', 1)] {
                if (self.0 >> shift) & bit != 0 {
                    text.extend([',', class, '+', right]);
                }
            }
        }
        text
    }

    /// Gives a file or a folder these rights. A folder keeps its setgid and sticky bits.
    pub fn apply(self, path: &Path) -> io::Result<()> {
        set_mode_bits(path, self.0)
    }

    /// Makes a folder that never has more than these rights. It fails if the name is taken.
    pub fn make_folder(self, path: &Path) -> io::Result<()> {
        make_folder(path, self.0)
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03o}", self.0)
    }
}
