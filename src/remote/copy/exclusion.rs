//! The patterns of `--exclude`.

use glob::{MatchOptions, Pattern};

use super::path::BytePath;

const WITHIN_A_NAME: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// A pattern for entries that are not copied, as rsync and git write them.
#[derive(Debug, Clone)]
pub struct Exclusion {
    pattern: Pattern,
    is_for_folders: bool,
}

impl Exclusion {
    pub fn parse(text: &str) -> Result<Self, String> {
        let trimmed = text.trim_end_matches('/');
        let pattern = match trimmed.strip_prefix("./").or(trimmed.strip_prefix('/')) {
            Some(anchored) => anchored.to_owned(),
            None if trimmed.is_empty() => return Err("a pattern can't be empty".into()),
            None => format!("**/{trimmed}"),
        };
        let pattern = Pattern::new(&pattern.replace("[^", "[!")).map_err(|error| error.msg)?;
        Ok(Self { pattern, is_for_folders: text.ends_with('/') })
    }

    /// Whether it matches the entry at `path` within a source. An anchored pattern may start with the source's name,
    /// as for rsync, or after it, as for git.
    pub fn matches(&self, source_name: &BytePath, path: &BytePath, is_folder: bool) -> bool {
        if self.is_for_folders && !is_folder {
            return false;
        }
        self.matches_path(path) || self.matches_path(&source_name.join(path))
    }

    fn matches_path(&self, path: &BytePath) -> bool {
        !path.is_empty() && self.pattern.matches_with(&path.to_string(), WITHIN_A_NAME)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_end_of_a_path_unless_it_is_anchored() {
        for (pattern, path, expected) in [
            ("*.log", "a/b.log", true),
            ("*.log", "a/.log", true),
            ("*.log", "a/b.logs", false),
            ("site", "", true),
            ("b/c", "a/b/c", true),
            ("a/*", "a/b/c", false),
            ("a/**/c", "a/b/b/c", true),
            ("site/a", "a", true),
            ("/a", "a", true),
            ("./a", "a", true),
            ("/site/a", "a", true),
            ("/b", "a/b", false),
            ("[^a]", "b", true),
            ("a/", "a", false),
        ] {
            let exclusion = Exclusion::parse(pattern).unwrap();
            let found = exclusion.matches(&BytePath::new("site"), &BytePath::new(path), false);
            assert_eq!(found, expected, "{pattern} on {path}");
        }
    }
}
