//! The syntax of AWS's config and credentials files, which is that of Python's `configparser`.
//!
//! aws-config's own parser turns down files that the AWS CLI reads: indented keys, `key: value`, text after a
//! section's `]`. And where the CLI gives up on the whole file, a mistake here affects only its own section.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use crate::base::parse::text_file;

/// The section that supplies what the others in its file leave out. Unlike them, it may appear twice.
pub const DEFAULT_SECTION: &str = "DEFAULT";

#[derive(Debug, Clone)]
pub struct Section {
    pub header: Arc<str>,
    /// The `NAME` of a header of the form `KIND NAME`, where it may be quoted as in a shell.
    pub name: Option<String>,
    pub location: ConfigLine,
    /// The entries, by key in lower case.
    pub entries: BTreeMap<String, ConfigEntry>,
    /// The first syntax error in the section.
    pub error: Option<(ConfigLine, String)>,
}

#[derive(Debug, Clone)]
pub struct ConfigEntry {
    /// The value. Lines indented further than the key continue it, after a line break.
    pub value: String,
    pub location: ConfigLine,
    /// The header of its section.
    pub section: Arc<str>,
}

#[derive(Debug, Clone)]
pub struct ConfigLine {
    pub file: Arc<Path>,
    pub line: usize,
}

/// The state of [`parse`] between one line and the next.
#[derive(Default)]
struct IniParser {
    sections: Vec<Section>,
    headers: HashSet<Arc<str>>,
    /// The key that a further-indented line would continue, and its own indentation.
    open_key: Option<(String, usize)>,
}

/// Splits a file into sections. Errors never quote the line, which may hold a secret.
pub fn parse(file: &Path, content: &[u8]) -> Vec<Section> {
    let file: Arc<Path> = file.into();
    let content = text_file(content).replace("\r\n", "\n");
    let mut parser = IniParser::default();
    for (index, line) in content.split(['\n', '\r']).enumerate() {
        parser.read_line(line, ConfigLine { file: file.clone(), line: index + 1 });
    }
    parser.sections
}

impl IniParser {
    fn read_line(&mut self, line: &str, location: ConfigLine) {
        let text = line.trim();
        if text.is_empty() || text.starts_with(['#', ';']) {
            return;
        }
        let indent = line.chars().take_while(|character| character.is_whitespace()).count();
        if let Some(entry) = self.continued_entry(indent) {
            entry.value.extend(["\n", text]);
            return;
        }
        self.open_key = None;
        match text.strip_prefix('[') {
            Some(rest) => self.start_section(rest, &location),
            None => self.add_entry(text, indent, location),
        }
    }

    /// The entry that a line with this indentation continues, if any.
    fn continued_entry(&mut self, indent: usize) -> Option<&mut ConfigEntry> {
        let (key, key_indent) = self.open_key.as_ref()?;
        if indent <= *key_indent {
            return None;
        }
        self.sections.last_mut()?.entries.get_mut(key)
    }

    /// Starts the section whose line has `rest` after its `[`.
    fn start_section(&mut self, rest: &str, location: &ConfigLine) {
        let header = rest.rsplit_once(']').map_or(rest, |(header, _)| header);
        let mut section = Section::new(header, location);
        if !rest.contains(']') {
            section.record_error(location, "this section's name has no closing ]");
        } else if header != DEFAULT_SECTION && !self.headers.insert(section.header.clone()) {
            section.record_error(location, "this section is in the file twice");
        }
        self.sections.push(section);
    }

    fn add_entry(&mut self, text: &str, indent: usize, location: ConfigLine) {
        if self.sections.is_empty() {
            let mut section = Section::new("default", &location);
            section.record_error(&location, "this line comes before any section, such as [default]");
            self.sections.push(section);
        }
        let section = self.sections.last_mut().expect("there is one by now");
        let Some((key, value)) = text.split_once(['=', ':']).filter(|(key, _)| !key.is_empty()) else {
            section.record_error(&location, "expected `key = value`");
            return;
        };
        let key = key.trim_end().to_lowercase();
        let entry = ConfigEntry {
            value: value.trim().into(),
            location: location.clone(),
            section: section.header.clone(),
        };
        if section.entries.insert(key.clone(), entry).is_some() {
            section.record_error(&location, "this key is in its section twice");
        }
        self.open_key = Some((key, indent));
    }
}

impl Section {
    fn new(header: &str, location: &ConfigLine) -> Self {
        let name = match split_words(header).as_deref() {
            Some([_kind, name]) => Some(name.clone()),
            _ => None,
        };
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

    fn record_error(&mut self, location: &ConfigLine, why: &str) {
        self.error.get_or_insert_with(|| (location.clone(), why.into()));
    }
}

impl Display for ConfigLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file.display(), self.line)
    }
}

/// Splits words as Python's `shlex.split` does: like a shell, except that `#` starts no comment.
pub fn split_words(text: &str) -> Option<Vec<String>> {
    let words = shell_words::split(&text.replace('#', "\0")).ok()?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}
