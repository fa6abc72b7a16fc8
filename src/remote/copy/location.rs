//! The two sides of a copy, as the user writes them.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::{self, Component, Path, PathBuf};

use crate::aws::targets::Target;
use crate::base::parse::unbracket;

/// A source or a destination of a copy.
#[derive(Debug, Clone, PartialEq)]
pub enum CopyLocation {
    Local(PathBuf),
    /// `-`, which is stdin as a source and stdout as a destination.
    Stream,
    /// A path on a target, which `:PATH` leaves to be named elsewhere.
    Remote(Option<Target>, String),
}

impl CopyLocation {
    /// Parses a path as scp does: it is remote if it has a colon before any slash, other than a drive letter's.
    pub fn parse(argument: OsString) -> Result<Self, String> {
        let text = argument.to_string_lossy();
        if text.is_empty() {
            return Err("a path can't be empty".into());
        }
        if text == "-" {
            return Ok(Self::Stream);
        }
        let has_drive = matches!(Path::new(&argument).components().next(), Some(Component::Prefix(_)));
        let first_name = text.split(path::is_separator).next().unwrap_or_default();
        if has_drive || !first_name.contains(':') {
            return Ok(Self::Local(argument.into()));
        }
        let text = argument.to_str().ok_or("a path on a target must be UTF-8")?;
        let (target, path) = split_at_separator(text).ok_or("expected TARGET:PATH")?;
        if target.is_empty() {
            return Ok(Self::Remote(None, path.into()));
        }
        let target = Target::parse(unbracket(target))?;
        Ok(Self::Remote(Some(target), path.into()))
    }
}

/// Splits `TARGET:PATH` at the first colon that is not the target's own.
fn split_at_separator(text: &str) -> Option<(&str, &str)> {
    let start = if text.starts_with('[') {
        text.find(']').unwrap_or(0)
    } else if text.starts_with("tag:") {
        start_of_last_value(text)
    } else if let Some(colons) = Target::colons_in_id(text) {
        text.match_indices(':').nth(colons - 1)?.0 + 1
    } else {
        0
    };
    let colon = start + text[start..].find(':')?;
    Some((&text[..colon], &text[colon + 1..]))
}

/// Finds the `=` of a target's last tag. A key may have colons, and so may the path after the value.
fn start_of_last_value(text: &str) -> usize {
    let mut start = text.find('=').unwrap_or(0);
    while let Some(colon) = text[start..].find(':').map(|offset| start + offset)
        && text[..=colon].ends_with(Target::NEXT_TAG)
        && let Some(offset) = text[colon..].find('=')
    {
        start = colon + offset;
    }
    start
}

impl Display for CopyLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Stream => f.write_str("-"),
            Self::Remote(Some(target), path) => write!(f, "{target}:{path}"),
            Self::Remote(None, path) => write!(f, ":{path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_target_ends_at_the_right_colon() {
        for target in [
            "web",
            "i-0abc",
            "10.0.0.1",
            "[fd00::1]",
            "tag:aws:group=a/b",
            "ecs:c/s/app",
            "ecs:c_t_r",
            "tag:a=1,tag:b:c=2",
            "sagemaker-cluster:c_g-i-0abc",
            "arn:aws:ecs:eu-west-1:123456789012:task/c/t/app",
            "id:a",
            "[id:a:b]",
        ] {
            let expected = CopyLocation::Remote(Target::parse(unbracket(target)).ok(), "/a:b=c".into());
            assert_eq!(CopyLocation::parse(format!("{target}:/a:b=c").into()), Ok(expected));
        }
        assert_eq!(CopyLocation::parse(":a:b".into()), Ok(CopyLocation::Remote(None, "a:b".into())));
    }

    #[test]
    fn a_colon_after_a_slash_or_a_drive_letter_is_local() {
        let is_local = |text: &str| CopyLocation::parse(text.into()) == Ok(CopyLocation::Local(text.into()));
        assert!(["a", "./a:b", "/a:b", "a/b:c"].into_iter().all(is_local));
        let has_drives = Path::new(r"C:\").is_absolute();
        assert_eq!([r"C:\a", "c:/a", "C:a", r".\a:b"].map(is_local), [has_drives; 4]);
    }
}
