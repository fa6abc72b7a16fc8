//! The README and the pages in `docs/`, held to the binary and to each other.

mod links;
#[cfg(unix)]
mod picture;
// One example is `cp`, which needs Linux's tools on its target.
#[cfg(target_os = "linux")]
mod readme;
mod reference;
#[cfg(unix)]
mod svg;

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: impl AsRef<Path>) -> String {
    let path = Path::new(ROOT).join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The files below one of the repository's folders that have this extension, leaving out what cargo has built.
fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let found = entries.filter(|path| !path.ends_with("target")).flat_map(|path| match path.is_dir() {
        true => files(path, extension),
        false => Vec::from_iter(path.extension().is_some_and(|it| it == extension).then_some(path)),
    });
    found.collect()
}
