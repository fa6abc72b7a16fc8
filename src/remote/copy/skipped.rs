//! The entries that a copy leaves out, and why.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::failure::{Failure, Kind};
use crate::base::report::one_line;

/// Why a file whose digest is not the source's is left out.
pub const CHANGED: &str = "what arrived has a different SHA-256, so it must have changed meanwhile";

/// A list of the entries that were skipped. One bad entry doesn't stop a copy, but it fails it in the end.
#[derive(Clone, Default)]
pub struct Skipped(Arc<Mutex<Vec<String>>>);

impl Skipped {
    pub fn add(&self, path: impl Display, reason: impl Display) {
        self.lines().push(one_line(&format!("{path}: {reason}")));
    }

    /// Fails with every entry's name, if there are any. They are not logged one by one, since the log limits repeats.
    pub fn check(&self) -> Result<(), Failure> {
        let lines = self.lines();
        let failure = Kind::Other.because(match &lines[..] {
            [] => return Ok(()),
            [line] => format!("skipped {line}"),
            _ => format!("skipped {} entries:\n  {}", lines.len(), lines.join("\n  ")),
        });
        Err(failure)
    }

    pub fn is_empty(&self) -> bool {
        self.lines().is_empty()
    }

    pub fn has_denial(&self) -> bool {
        self.lines().iter().any(|line| line.contains("Permission denied"))
    }

    fn lines(&self) -> MutexGuard<'_, Vec<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
