//! Files that other processes may be using too.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::append_privately;

/// Who may use a file.
#[derive(Clone, Copy)]
pub enum Access {
    /// Only its owner can read it.
    Private = 0o600,
    /// Anyone can run it.
    Executable = 0o755,
}

/// Replaces `path` in one step, making its folders if need be. It never has wider `access` on the way.
pub fn write_atomically(path: &Path, content: &[u8], access: Access) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(make_folder_of(path)?)?;
    file.write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(access as u32))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Makes `link` a symbolic link to `original` in one step, whatever was there before.
pub fn link_atomically(original: &Path, link: &Path) -> io::Result<()> {
    let folder = make_folder_of(link)?;
    let fresh =
        tempfile::Builder::new().make_in(folder, |path| std::os::unix::fs::symlink(original, path))?;
    Ok(fresh.persist(link)?)
}

fn make_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map(|()| folder)
}

/// Waits for the exclusive lock on `path`, which lasts until the file is dropped or the process dies.
pub fn lock_file(path: &Path) -> io::Result<File> {
    make_folder_of(path)?;
    let file = append_privately(path)?;
    file.lock()?;
    Ok(file)
}

/// Waits for the exclusive lock on a folder that exists. Gives `None` where that can't be locked.
pub fn lock_folder(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|folder| folder.lock().is_ok())
}

/// Whether the file belongs to the user that we run as.
pub fn is_ours(file: &Metadata) -> bool {
    file.uid() == nix::unistd::geteuid().as_raw()
}

/// Our folder under one of the XDG `variable`s, or else under its `default` in the home.
pub fn own_folder(variable: &str, default: &str) -> Option<PathBuf> {
    // A relative path would leave files in whatever folder we were run from.
    let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("ssm-tunnel"))
}

/// Replaces a leading `~` with the home folder, if there is one.
pub fn expand_home(path: &str) -> PathBuf {
    let expanded =
        Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    expanded.unwrap_or_else(|| path.into())
}

/// Replaces `$NAME` and `${NAME}` where they are set, and then a leading `~`. It is for a path that no shell has
/// seen, such as one from a kubeconfig's `env`.
pub fn expand_path(path: &str) -> PathBuf {
    // The library would take `$$` for an escape, which the AWS CLI doesn't.
    let parts = path.split("$$").map(|part| shellexpand::env_with_context_no_errors(part, super::variable));
    expand_home(&parts.collect::<Vec<_>>().join("$$"))
}
