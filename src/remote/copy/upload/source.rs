//! Listing the local sources of an upload.

use std::fmt::{self, Display};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::content::LocalContent;
use crate::base::failure::Failure;
use crate::base::os::{FileType, Mode};
use crate::remote::copy::CopyOptions;
use crate::remote::copy::listing::Listing;
use crate::remote::copy::path::BytePath;
use crate::remote::copy::skipped::Skipped;
use crate::remote::copy::walk::{SourceFolder, SourceStatus, Walk};

#[derive(Clone)]
struct LocalPath(PathBuf);

/// Lists the sources and all that is in them.
pub fn list(
    sources: &[PathBuf],
    options: &CopyOptions,
    skipped: &Skipped,
) -> Result<Listing<LocalContent>, Failure> {
    let mut walk = Walk::new(sources.len(), options, skipped);
    for source in sources {
        let found = examine(source).map_err(|error| error.to_string());
        walk.add_source(LocalPath(source.clone()), BytePath::from(&**source).name(), found)?;
    }
    loop {
        let folders = walk.take_unread();
        if folders.is_empty() {
            break;
        }
        for folder in &folders {
            read_folder(&mut walk, folder);
        }
    }
    let Listing { folders, files } = walk.finish();
    let files = files.into_iter().map(|(path, file)| (LocalContent::Path(path.0), file)).collect();
    Ok(Listing { folders, files })
}

fn read_folder(walk: &mut Walk<LocalPath>, folder: &SourceFolder<LocalPath>) {
    let children = match children(&folder.origin.0) {
        Ok(children) => children,
        Err(error) => {
            walk.skip_folder(folder, error);
            return;
        }
    };
    for child in children {
        let found = examine(&child).map_err(|error| error.to_string());
        let name = BytePath::from(child.as_path()).name();
        walk.add_entry(folder, LocalPath(child), name.as_ref(), found);
    }
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    // A folder that may be read but not entered gives only names.
    folder.join(".").metadata()?;
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

fn examine(path: &Path) -> io::Result<SourceStatus> {
    let metadata = path.metadata()?;
    let file_type = if metadata.is_dir() {
        FileType::Folder
    } else if metadata.is_file() {
        FileType::Regular
    } else {
        FileType::Other
    };
    let real_path = if metadata.is_dir() { Some(BytePath::from(&*path.canonicalize()?)) } else { None };
    Ok(SourceStatus {
        file_type,
        size: metadata.len(),
        mode: Mode::of(&metadata),
        modified: metadata.modified()?,
        real_path,
    })
}

impl From<LocalPath> for BytePath {
    fn from(path: LocalPath) -> Self {
        Self::from(&*path.0)
    }
}

impl Display for LocalPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
