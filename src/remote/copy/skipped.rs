//! The entries that a copy leaves out, and why.

use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::failure::{Failure, Kind};
use crate::base::report::one_line;

/// Why a file whose digest is not the source's is left out.
pub const CHANGED: &str = "what arrived has a different SHA-256, so it must have changed meanwhile";

/// A list of the entries that were skipped. One bad entry doesn't stop a copy, but it fails it in the end.
#[derive(Clone, Default)]
pub struct Skipped(Arc<Mutex<Vec<String>>>);

impl Skipped {
    pub fn add(&self, path: impl Display, reason: impl Display) {
        self.0.lock().push(one_line(&format!("{path}: {reason}")));
    }

    /// Fails with every entry's name, if there are any. They are not logged one by one, since the log limits repeats.
    pub fn check(&self) -> Result<(), Failure> {
        let lines = self.0.lock();
        let message = match &lines[..] {
            [] => return Ok(()),
            [line] => format!("skipped {line}"),
            _ => format!("skipped {} entries:\n  {}", lines.len(), lines.join("\n  ")),
        };
        Err(Kind::Other.because(message))
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn has_denial(&self) -> bool {
        self.0.lock().iter().any(|line| line.contains("Permission denied"))
    }
}
