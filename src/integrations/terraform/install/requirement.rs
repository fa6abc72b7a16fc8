//! The provider's entry in `required_providers`, and where a module needs it.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::{NAME, SOURCE, VERSION};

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

/// The whole block, for a module that has none.
pub fn block() -> String {
    format!("terraform {{\n  required_providers {{\n{}\n  }}\n}}\n", Syntax::Native.entry())
}

/// Looks for the block in a module's files. What can't be read is left for Terraform to report.
pub fn find(module: &Path) -> Option<Existing> {
    let mut files: Vec<_> = fs::read_dir(module).ok()?.flatten().map(|entry| entry.path()).collect();
    files.sort();
    files.into_iter().find_map(|file| {
        let syntax = Syntax::of(file.file_name()?.to_str()?)?;
        let text = String::from_utf8(crate::base::os::read_file(&file).ok()?)
            .ok()
            .filter(|text| !is_our_block(text))?;
        let line = syntax.line_of_block(&text)?;
        Some(Existing { file, line, syntax, has_our_entry: text.contains(SOURCE) })
    })
}

/// Whether a file is what some version of [`block`] gave, which the new block is meant to replace.
fn is_our_block(text: &str) -> bool {
    let is_kept = |line: &&str| !line.trim_start().starts_with("version");
    text.lines().filter(is_kept).eq(block().lines().filter(is_kept))
}

impl Syntax {
    /// The syntax of a configuration file. Terraform skips hidden files, and lets an override repeat the block.
    fn of(name: &str) -> Option<Self> {
        let (name, syntax) = name.strip_suffix(".json").map_or((name, Self::Native), |it| (it, Self::Json));
        let stem = name.strip_suffix(".tf").or(name.strip_suffix(".tofu"))?;
        (!stem.starts_with('.') && stem != "override" && !stem.ends_with("_override")).then_some(syntax)
    }

    fn line_of_block(self, text: &str) -> Option<usize> {
        let index = match self {
            Self::Json => text.lines().position(|line| line.contains(r#""required_providers""#)),
            Self::Native => code_lines(text).position(|line| {
                line.strip_prefix("required_providers").is_some_and(|rest| rest.trim_start().starts_with('{'))
            }),
        };
        Some(index? + 1)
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

/// Each line, trimmed, and empty if it is inside a block comment or a heredoc. A nested block must start a line, so
/// finding one needs no more of a parser than this.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let (mut in_comment, mut heredoc) = (false, None);
    text.lines().map(str::trim).map(move |line| {
        if let Some(end) = heredoc {
            heredoc = Some(end).filter(|&end| end != line);
            return "";
        }
        if in_comment || line.starts_with("/*") {
            in_comment = !line.contains("*/");
            return "";
        }
        if !line.starts_with(['#', '/']) {
            let marker = line.rsplit_once("<<").map(|(_, marker)| marker.trim_start_matches('-'));
            heredoc =
                marker.filter(|it| !it.is_empty() && it.chars().all(|it| it.is_alphanumeric() || it == '_'));
        }
        line
    })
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
