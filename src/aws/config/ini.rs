//! The syntax of AWS's config and credentials files, which is that of Python's `configparser`.
//!
//! aws-config's own parser turns down files that the AWS CLI reads: indented keys, `key: value`, text after a
//! section's `]`. And where the CLI gives up on the whole file, a mistake here affects only its own section.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

/// The section that supplies what the others in its file leave out. Unlike them, it may appear twice.
pub const DEFAULT_SECTION: &str = "DEFAULT";

#[derive(Debug, Clone)]
pub struct Section {
    pub header: Arc<str>,
    /// The `NAME` of a header of the form `KIND NAME`, where it may be quoted as in a shell.
    pub name: Option<String>,
    pub location: Location,
    /// The entries, by key in lower case.
    pub entries: BTreeMap<String, Entry>,
    /// The first syntax error in the section.
    pub error: Option<(Location, String)>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// The value. Lines indented further than the key continue it, after a line break.
    pub value: String,
    pub location: Location,
    /// The header of its section.
    pub section: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: usize,
}

/// Splits a file into sections. Errors never quote the line, which may hold a secret.
pub fn parse(file: &Path, content: &[u8]) -> Vec<Section> {
    let file: Arc<Path> = file.into();
    let mut sections: Vec<Section> = Vec::new();
    let mut headers = HashSet::new();
    // The key that a further-indented line would continue, and its own indentation.
    let mut open_key: Option<(String, usize)> = None;

    for (raw, line) in
        crate::base::parse::text_file(content).replace("\r\n", "\n").split(['\n', '\r']).zip(1..)
    {
        let (text, location) = (raw.trim(), Location { file: file.clone(), line });
        if text.is_empty() || text.starts_with(['#', ';']) {
            continue;
        }
        let indent = raw.chars().take_while(|character| character.is_whitespace()).count();
        if let Some((key, _)) = open_key.as_ref().filter(|(_, key_indent)| indent > *key_indent)
            && let Some(entry) = sections.last_mut().and_then(|section| section.entries.get_mut(key))
        {
            entry.value.extend(["\n", text]);
            continue;
        }
        open_key = None;

        if let Some(rest) = text.strip_prefix('[') {
            let mut section =
                Section::new(rest.rsplit_once(']').map_or(rest, |(header, _)| header), &location);
            if !rest.contains(']') {
                section.record_error(&location, "this section's name has no closing ]");
            } else if &*section.header != DEFAULT_SECTION && !headers.insert(section.header.clone()) {
                section.record_error(&location, "this section is in the file twice");
            }
            sections.push(section);
            continue;
        }
        if sections.is_empty() {
            sections.push(Section::new("default", &location));
            sections[0].record_error(&location, "this line comes before any section, such as [default]");
        }
        let section = sections.last_mut().expect("there is one by now");
        let Some((key, value)) = text.split_once(['=', ':']).filter(|(key, _)| !key.is_empty()) else {
            section.record_error(&location, "expected `key = value`");
            continue;
        };
        let key = key.trim_end().to_lowercase();
        let entry =
            Entry { value: value.trim().into(), location: location.clone(), section: section.header.clone() };
        if section.entries.insert(key.clone(), entry).is_some() {
            section.record_error(&location, "this key is in its section twice");
        }
        open_key = Some((key, indent));
    }
    sections
}

impl Section {
    fn new(header: &str, location: &Location) -> Self {
        let name = split_words(header).filter(|words| words.len() == 2).and_then(|mut words| words.pop());
        Self {
            header: header.into(),
            name,
            location: location.clone(),
            entries: BTreeMap::new(),
            error: None,
        }
    }

    /// Whether its header is `KIND NAME`.
    pub fn is_named(&self, kind: &str, name: &str) -> bool {
        self.name.as_deref() == Some(name) && self.header.starts_with(kind)
    }

    pub fn has_header(&self, header: &str) -> bool {
        *self.header == *header
    }

    fn record_error(&mut self, location: &Location, why: &str) {
        self.error.get_or_insert_with(|| (location.clone(), why.into()));
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file.display(), self.line)
    }
}

/// Splits words as Python's `shlex.split` does: like a shell, except that `#` starts no comment.
pub fn split_words(text: &str) -> Option<Vec<String>> {
    let words = shell_words::split(&text.replace('#', "\0")).ok()?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}
