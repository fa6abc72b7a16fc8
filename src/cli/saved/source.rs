//! Finding the files, and deciding whether to read them.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::trust::{self, Trust};
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

const FILE_NAME: &str = "ssm-tunnel.toml";
const MAX_SIZE: os::SizeLimit = os::SizeLimit::mebibytes(1);

/// A file's path and text.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub origin: Origin,
}

/// How a file came to be read, which decides the keys that it may set.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// It was passed with `--config`, which is one way to vouch for it.
    Named,
    /// It is in the user's own config folder.
    Personal,
    /// It is in or above the current folder, and so may have come with a repository.
    Project(Trust),
}

impl Source {
    pub fn named(path: &Path) -> Result<Self, Failure> {
        let file = fs::File::open(path).map_err(|error| unreadable(path, error))?;
        Ok(Self { text: read(&file, path)?, path: path.into(), origin: Origin::Named })
    }

    /// Reads the nearest project's file, if there is one. If it can't be used, going on to the next might start another
    /// project's tunnel of the same name.
    pub fn project() -> Result<Option<Self>, Failure> {
        let here = env::current_dir().map_err(|error| unreadable(Path::new("the current folder"), error))?;
        let personal_folder = config_folder().and_then(|folder| folder.canonicalize().ok());
        let folders = here.ancestors().filter(|folder| folder.canonicalize().ok() != personal_folder);
        let path = folders.map(|folder| folder.join(FILE_NAME)).find(|path| path.symlink_metadata().is_ok());
        path.map(|path| Self::found(path, |path, text| Origin::Project(trust::of(path, text)))).transpose()
    }

    pub fn personal() -> Result<Option<Self>, Failure> {
        let path =
            config_folder().map(|folder| folder.join(FILE_NAME)).filter(|it| it.symlink_metadata().is_ok());
        path.map(|path| Self::found(path, |_, _| Origin::Personal)).transpose()
    }

    fn found(path: PathBuf, origin: fn(&Path, &str) -> Origin) -> Result<Self, Failure> {
        let unreadable = |error| unreadable(&path, error);
        // Opening a pipe would wait for ever.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(Kind::Usage.because(format!("{} is not a file", path.display())));
        }
        let file = fs::File::open(&path).map_err(unreadable)?;
        let text = read(&file, &path);
        let origin = origin(&path, text.as_deref().unwrap_or_default());
        if origin != Origin::Project(Trust::Trusted) && !os::is_ours(&file, &path).map_err(unreadable)? {
            return Err(Kind::Usage
                .because(format!("{} belongs to another user", path.display()))
                .hint("if you trust it, name it with --config"));
        }
        Ok(Self { text: text?, path, origin })
    }

    /// An error that names the line of the byte at `offset`.
    pub fn mistake(&self, offset: usize, why: impl Display) -> Failure {
        let line = self.line_at(offset);
        Kind::Usage.because(format!("{}, line {line}: {why}", self.path.display()))
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    /// Where a path that is written in the file leads.
    pub fn resolve(&self, written: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(os::expand_home(written))
    }
}

/// The error for when no file is found.
pub fn none_found() -> Failure {
    let last = config_folder().map(|it| format!(", or in {}", it.display())).unwrap_or_default();
    Kind::Usage
        .because(format!("there is no {FILE_NAME} in this folder or above it{last}"))
        .hint("write one with a table [tunnels.NAME] for each tunnel, or pass --config")
}

fn config_folder() -> Option<PathBuf> {
    os::Folder::Config.ours()
}

fn read(file: &fs::File, path: &Path) -> Result<String, Failure> {
    Ok(parse::text_file(&MAX_SIZE.read(file).map_err(|error| unreadable(path, error))?))
}

fn unreadable(path: &Path, error: io::Error) -> Failure {
    Kind::Usage.because(format!("can't read {}: {error}", path.display()))
}
