//! Finding the files, and deciding whether to read them.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::trust::{self, Trust};
use crate::background::registry::Project;
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

const FILE_NAME: &str = "ssm-tunnel.toml";
const MAX_SIZE: os::SizeLimit = os::SizeLimit::mebibytes(1);

/// A file's path and text.
pub struct FileText {
    pub path: PathBuf,
    pub text: String,
    pub discovery: Discovery,
}

/// How a file came to be read, which decides the keys that it may set.
#[derive(Clone, Copy, PartialEq)]
pub enum Discovery {
    /// It was passed with `--config`, which is one way to vouch for it.
    Named,
    /// It is in the user's own config folder.
    Personal,
    /// It is in or above the current folder, and so may have come with a repository.
    Project(Trust),
}

impl FileText {
    pub fn named(path: &Path) -> Result<Self, Failure> {
        let file = fs::File::open(path).map_err(|error| unreadable(path, error))?;
        Ok(Self { text: read(&file, path)?, path: path.into(), discovery: Discovery::Named })
    }

    /// Reads the nearest project's file, if there is one. If it can't be used, going on to the next might start another
    /// project's tunnel of the same name.
    pub fn project() -> Result<Option<Self>, Failure> {
        let discovery = |path: &Path, text: &str| Discovery::Project(trust::of(path, text));
        project_path()?.map(|path| Self::found(path, discovery)).transpose()
    }

    /// Reads the user's own file, if there is one.
    pub fn personal() -> Result<Option<Self>, Failure> {
        let Some(folder) = config_folder() else { return Ok(None) };
        let path = folder.join(FILE_NAME);
        let has_broken_link = folder.is_symlink() && !folder.exists();
        if path.symlink_metadata().is_err() && !has_broken_link {
            return Ok(None);
        }
        Self::found(path, |_, _| Discovery::Personal).map(Some)
    }

    fn found(path: PathBuf, discovery: fn(&Path, &str) -> Discovery) -> Result<Self, Failure> {
        let unreadable = |error| unreadable(&path, error);
        // Opening a pipe would wait for ever.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(Kind::Usage.because(format!("{} is not a file", path.display())));
        }
        let file = fs::File::open(&path).map_err(unreadable)?;
        let text = read(&file, &path);
        let discovery = discovery(&path, text.as_deref().unwrap_or_default());
        if discovery != Discovery::Project(Trust::Trusted)
            && !os::is_ours(&file, &path).map_err(unreadable)?
        {
            return Err(Kind::Usage
                .because(format!("{} belongs to another user", path.display()))
                .hint("if you trust it, name it with --config"));
        }
        Ok(Self { text: text?, path, discovery })
    }

    /// Makes an error that names the line of the byte at `offset`.
    pub fn mistake(&self, offset: usize, why: impl Display) -> Failure {
        let line = self.line_at(offset);
        Kind::Usage.because(format!("{}, line {line}: {why}", self.path.display()))
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    /// Returns the folder from which the file's relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }
}

/// Finds the nearest project's file, without reading it.
pub fn project_path() -> Result<Option<PathBuf>, Failure> {
    let here = env::current_dir().map_err(|error| unreadable(Path::new("the current folder"), error))?;
    let mut paths = here.ancestors().map(|folder| folder.join(FILE_NAME));
    Ok(paths.find(|path| path.symlink_metadata().is_ok() && !is_personal(path)))
}

/// The project of the file at `path`. The personal file is none, and nor is a pipe, whose path changes with each run.
pub fn project_of(path: &Path) -> Option<Project> {
    if is_personal(path) || !path.is_file() {
        return None;
    }
    Some(Project::of(&place_of(path).ok()?))
}

/// Returns where a file is, by whichever way its folder was reached. A link to the file from another folder is not the
/// file, since its relative paths lead elsewhere.
pub fn place_of(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    Ok(path.parent().unwrap_or(&path).canonicalize()?.join(path.file_name().unwrap_or_default()))
}

fn is_personal(path: &Path) -> bool {
    let personal = config_folder().and_then(|folder| place_of(&folder.join(FILE_NAME)).ok());
    personal.is_some() && personal == place_of(path).ok()
}

/// Makes the error for when no file is found.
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
