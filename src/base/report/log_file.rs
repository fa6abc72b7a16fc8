//! A background tunnel's log on disk, which is kept to a size by moving its older half aside.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::base::os;

/// The size at which a log becomes the older half, in place of the one before.
const HALF: u64 = 1 << 20;

/// The path of a log's older half.
pub fn older_half(log: &Path) -> PathBuf {
    log.with_added_extension("1")
}

pub(super) fn append(log: &Path, text: &str) -> io::Result<()> {
    if fs::metadata(log).is_ok_and(|file| file.len() + text.len() as u64 > HALF) {
        fs::rename(log, older_half(log))?;
    }
    os::append_privately(log)?.write_all(text.as_bytes())
}
