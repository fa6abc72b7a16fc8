//! Showing one process other files than the rest of the machine sees. Nothing is written to any disk.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::mount::{self, MntFlags, MsFlags};
use nix::sched::{CloneFlags, unshare};

use crate::base::os::netns::Cover;

/// Where the new files are written, in memory, for the moment until they are in place. It is sure to exist, and a
/// running command is unlikely to miss it.
const STAGE: &str = "/proc/driver";
const STAGED_FILE: &str = "/proc/driver/cover";

/// Gives the calling process a mount namespace with these covers. It allocates nothing.
pub fn mount_apart(covers: &[Cover]) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    // What the machine mounts later still shows here, and nothing passes the other way.
    change("/", MsFlags::MS_REC | MsFlags::MS_SLAVE)?;
    covers.iter().try_for_each(mount)
}

/// Adds a cover to the calling process's mount namespace.
pub fn mount(cover: &Cover) -> io::Result<()> {
    match cover {
        Cover::File { path, content } => cover_file(path, content),
        Cover::EmptyFolder(path) => Ok(mount_memory(path, MsFlags::MS_RDONLY)?),
    }
}

fn cover_file(path: &Path, content: &[u8]) -> io::Result<()> {
    mount_memory(STAGE.as_ref(), MsFlags::empty())?;
    fs::write(STAGED_FILE, content)?;
    fs::set_permissions(STAGED_FILE, Permissions::from_mode(0o644))?;
    // An edit would seem to work, and vanish with the command.
    change(STAGE, MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY)?;
    mount::mount(Some(STAGED_FILE), path, None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
    Ok(mount::umount2(STAGE, MntFlags::MNT_DETACH)?)
}

fn mount_memory(path: &Path, flags: MsFlags) -> nix::Result<()> {
    mount::mount(Some("tmpfs"), path, Some("tmpfs"), flags, None::<&str>)
}

fn change(path: &str, flags: MsFlags) -> nix::Result<()> {
    mount::mount(None::<&str>, path, None::<&str>, flags, None::<&str>)
}
