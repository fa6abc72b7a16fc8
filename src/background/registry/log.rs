//! Reading a background tunnel's log, while it may be growing and being moved aside.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::{Registry, TunnelId, id_of};
use crate::base::report;

/// How much of a log's start tells it from the next, since each line starts with its time.
const START_LEN: u64 = 64;

/// A place in a tunnel's log.
pub struct LogReader {
    path: PathBuf,
    /// The half that is being read, and as much of its start as has been.
    open: Option<(File, Vec<u8>)>,
}

impl Registry {
    /// The tunnels that have logs, whether or not they are still running.
    pub fn ids_with_logs(&self) -> anyhow::Result<Vec<TunnelId>> {
        Ok(self.paths()?.iter().filter_map(|path| id_of(path, ".log")).collect())
    }

    /// Starts to read a tunnel's log from its oldest line. `None` means that it has none.
    pub fn read_log(&self, id: &TunnelId) -> io::Result<Option<LogReader>> {
        let path = self.log_path(id);
        let oldest = open(&report::older_half(&path))?.or(open(&path)?);
        Ok(oldest.map(|file| LogReader { path, open: Some((file, Vec::new())) }))
    }
}

impl LogReader {
    /// Returns all that has been written since the last call.
    pub fn read_new(&mut self) -> io::Result<Vec<u8>> {
        // This comes first, so that a half is known to be complete before its end is read.
        let mut newest_start = Vec::new();
        if let Some(newest) = open(&self.path)? {
            newest.take(START_LEN).read_to_end(&mut newest_start)?;
        }
        let mut text = Vec::new();
        if let Some((file, start)) = &mut self.open {
            file.read_to_end(&mut text)?;
            start.extend(text.iter().take(START_LEN as usize - start.len()));
            if start.starts_with(&newest_start) {
                return Ok(text);
            }
        }
        self.open = open(&self.path)?.map(|file| (file, Vec::new()));
        if self.open.is_some() {
            text.extend(self.read_new()?);
        }
        Ok(text)
    }
}

fn open(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}
