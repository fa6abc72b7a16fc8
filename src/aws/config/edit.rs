//! Changing one value in a config file, and nothing else.

use std::{fs, io};

use super::ini::{self, ConfigEntry, DEFAULT_SECTION};
use crate::base::os;

impl ConfigEntry {
    /// Gives `key` another value, in the section that this entry came from. The file may have changed since.
    pub fn replace(&self, key: &str, value: &str) -> io::Result<()> {
        if *self.section == *DEFAULT_SECTION {
            return Err(io::Error::other("other sections may depend on it"));
        }
        let path = fs::canonicalize(&self.location.file)?;
        let old =
            String::from_utf8(os::read_file(&path)?).map_err(|_| io::Error::other("it is not in UTF-8"))?;
        let sections = ini::parse(&path, old.as_bytes());
        let section = sections.iter().rfind(|section| section.has_header(&self.section));
        let entry = section.and_then(|section| section.entries.get(key));
        let entry = entry.ok_or_else(|| io::Error::other("it is no longer there"))?;

        let start = line_start(&old, entry.location.line);
        let end = start + old[start..line_end(&old, start)].trim_end().len();
        let before = old[..end].strip_suffix(&entry.value);
        let before = before.ok_or_else(|| io::Error::other("it goes on over several lines"))?;
        os::rewrite(&path, [before, value, &old[end..]].concat().as_bytes())
    }
}

/// The offset of the line with this number, where the first has the number 1.
fn line_start(text: &str, number: usize) -> usize {
    let mut start = 0;
    for _earlier_line in 1..number {
        start = line_end(text, start);
        start += if text[start..].starts_with("\r\n") { 2 } else { 1 };
    }
    start
}

fn line_end(text: &str, start: usize) -> usize {
    text[start..].find(['\r', '\n']).map_or(text.len(), |length| start + length)
}
