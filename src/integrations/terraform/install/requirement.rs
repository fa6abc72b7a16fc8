//! The provider's entry in `required_providers`, and where a module needs it.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::{NAME, SOURCE, VERSION};
use crate::base::os;

/// A `required_providers` block that a module has already. It displays as what to do about that.
pub struct Existing {
    file: PathBuf,
    line: usize,
    syntax: Syntax,
    has_our_entry: bool,
}

#[derive(Clone, Copy)]
enum Syntax {
    Native,
    Json,
}

/// Returns the whole block, for a module that has none.
pub fn block() -> String {
    format!("terraform {{\n  required_providers {{\n{}\n  }}\n}}\n", Syntax::Native.entry())
}

/// Looks for the block in a module's files. What can't be read is left for Terraform to report.
pub fn find(module: &Path) -> Option<Existing> {
    let mut files: Vec<_> = fs::read_dir(module).ok()?.flatten().map(|entry| entry.path()).collect();
    files.sort();
    files.into_iter().find_map(find_in_file)
}

fn find_in_file(file: PathBuf) -> Option<Existing> {
    let syntax = Syntax::of(file.file_name()?.to_str()?)?;
    let text = String::from_utf8(os::read_file(&file).ok()?).ok()?;
    if is_our_block(&text) {
        return None;
    }
    let line = syntax.line_of_block(&text)?;
    Some(Existing { file, line, syntax, has_our_entry: text.contains(SOURCE) })
}

/// Whether a file is what some version of [`block`] gave, which the new block is meant to replace.
fn is_our_block(text: &str) -> bool {
    let is_kept = |line: &&str| !line.trim_start().starts_with("version");
    text.lines().filter(is_kept).eq(block().lines().filter(is_kept))
}

impl Syntax {
    /// Returns the syntax of a configuration file. Terraform skips hidden files, and lets an override repeat the block.
    fn of(name: &str) -> Option<Self> {
        let (name, syntax) = match name.strip_suffix(".json") {
            Some(rest) => (rest, Self::Json),
            None => (name, Self::Native),
        };
        let stem = name.strip_suffix(".tf").or(name.strip_suffix(".tofu"))?;
        if stem.starts_with('.') || stem == "override" || stem.ends_with("_override") {
            return None;
        }
        Some(syntax)
    }

    fn line_of_block(self, text: &str) -> Option<usize> {
        let index = match self {
            Self::Json => text.lines().position(|line| line.contains(r#""required_providers""#))?,
            Self::Native => native_block_index(text)?,
        };
        Some(index + 1)
    }

    fn entry(self) -> String {
        match self {
            Self::Native => {
                format!(
                    "    {NAME} = {{\n      source  = \"{SOURCE}\"\n      version = \"{VERSION}\"\n    }}"
                )
            }
            Self::Json => format!(r#"    "{NAME}": {{ "source": "{SOURCE}", "version": "{VERSION}" }}"#),
        }
    }
}

/// Returns the index of the line that starts the block, outside any block comment or heredoc. A nested block must start
/// a line, so finding one needs no more of a parser than this.
fn native_block_index(text: &str) -> Option<usize> {
    let mut in_comment = false;
    let mut heredoc_end = None;
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if let Some(end) = heredoc_end {
            if line == end {
                heredoc_end = None;
            }
        } else if in_comment || line.starts_with("/*") {
            in_comment = !line.contains("*/");
        } else if starts_the_block(line) {
            return Some(index);
        } else if !line.starts_with(['#', '/']) {
            heredoc_end = heredoc_marker(line);
        }
    }
    None
}

fn starts_the_block(line: &str) -> bool {
    line.strip_prefix("required_providers").is_some_and(|rest| rest.trim_start().starts_with('{'))
}

/// Returns the word that will end the heredoc, if this line starts one.
fn heredoc_marker(line: &str) -> Option<&str> {
    let (_, marker) = line.rsplit_once("<<")?;
    let marker = marker.trim_start_matches('-');
    let is_word = !marker.is_empty() && marker.chars().all(|it| it.is_alphanumeric() || it == '_');
    if is_word { Some(marker) } else { None }
}

impl fmt::Display for Existing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, line, syntax, has_our_entry } = self;
        let action =
            if *has_our_entry { "Make sure that its entry reads" } else { "Add these lines inside it" };
        write!(
            f,
            "{}:{line} has a required_providers block already, and a module can have only one. {action}:\n{}",
            file.display(),
            syntax.entry()
        )
    }
}
