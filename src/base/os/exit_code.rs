//! How this process ends.

use std::process::Termination;

/// An exit status. The standard library's holds one byte, and on Windows a child's has four.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExitCode(pub(super) i32);

impl ExitCode {
    pub const SUCCESS: Self = Self(0);
}

impl From<u8> for ExitCode {
    fn from(code: u8) -> Self {
        Self(code.into())
    }
}

impl From<()> for ExitCode {
    fn from((): ()) -> Self {
        Self::SUCCESS
    }
}

impl Termination for ExitCode {
    fn report(self) -> std::process::ExitCode {
        std::process::exit(self.0)
    }
}
