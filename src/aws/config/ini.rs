//! The syntax of AWS's config and credentials files, which is that of Python's `configparser`.
//!
//! aws-config's own parser turns down files that the AWS CLI reads: indented keys, `key: value`, text after a
//! section's `]`. And where the CLI gives up on the whole file, a mistake here spoils only its own section.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

/// The section that supplies what the others in its file leave out. Unlike them, it may appear twice.
pub const SHARED: &str = "DEFAULT";

#[derive(Debug, Clone)]
pub struct Section {
    pub header: String,
    pub place: Place,
    /// By key, in lower case.
    pub entries: BTreeMap<String, Entry>,
    pub mistake: Option<(Place, String)>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// Lines indented further than the key continue it, after a line break.
    pub value: String,
    pub place: Place,
}

#[derive(Debug, Clone)]
pub struct Place {
    file: Arc<Path>,
    line: usize,
}

/// Mistakes never quote the line, which may hold a secret.
pub fn parse(file: &Path, content: &[u8]) -> Vec<Section> {
    let file: Arc<Path> = file.into();
    let mut sections: Vec<Section> = Vec::new();
    // The key that a further-indented line would continue, and its own indentation.
    let mut open_key: Option<(String, usize)> = None;

    for (raw, line) in crate::parse::text_file(content).replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let (text, place) = (raw.trim(), Place { file: file.clone(), line });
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
            let mut section = Section::new(rest.rsplit_once(']').map_or(rest, |(header, _)| header), &place);
            if !rest.contains(']') {
                section.spoil(&place, "this section's name has no closing ]");
            } else if section.header != SHARED && sections.iter().any(|it| it.header == section.header) {
                section.spoil(&place, "this section is in the file twice");
            }
            sections.push(section);
            continue;
        }
        if sections.is_empty() {
            sections.push(Section::new("default", &place));
            sections[0].spoil(&place, "this line comes before any section, such as [default]");
        }
        let section = sections.last_mut().expect("there is one by now");
        let Some((key, value)) = text.split_once(['=', ':']).filter(|(key, _)| !key.is_empty()) else {
            section.spoil(&place, "expected `key = value`");
            continue;
        };
        let key = key.trim_end().to_lowercase();
        if section
            .entries
            .insert(key.clone(), Entry { value: value.trim().into(), place: place.clone() })
            .is_some()
        {
            section.spoil(&place, "this key is in its section twice");
        }
        open_key = Some((key, indent));
    }
    sections
}

impl Section {
    fn new(header: &str, place: &Place) -> Self {
        Self { header: header.into(), place: place.clone(), entries: BTreeMap::new(), mistake: None }
    }

    fn spoil(&mut self, place: &Place, why: &str) {
        self.mistake.get_or_insert_with(|| (place.clone(), why.into()));
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file.display(), self.line)
    }
}
