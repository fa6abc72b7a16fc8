//! Reading a file's status, and setting its owner.

use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use crate::base::os::{FileStatus, Mode, Owner};

pub fn read(path: &Path) -> io::Result<FileStatus> {
    let entry = path.symlink_metadata()?;
    let is_link = entry.is_symlink();
    let metadata = if is_link { path.metadata().unwrap_or(entry) } else { entry };
    let needed = if metadata.is_dir() { AccessFlags::W_OK | AccessFlags::X_OK } else { AccessFlags::W_OK };
    Ok(FileStatus {
        bits: metadata.mode(),
        size: metadata.len(),
        owner: Owner { user: metadata.uid(), group: metadata.gid() },
        hard_links: metadata.nlink(),
        is_link,
        is_writable: access(path, needed).is_ok(),
        has_acl: has_acl(path),
        default_rights: default_rights(path),
    })
}

pub fn user_id() -> u32 {
    nix::unistd::geteuid().as_raw()
}

pub fn set_owner(path: &Path, owner: Owner) -> io::Result<()> {
    chown(path, Some(owner.user), Some(owner.group))
}

#[cfg(target_os = "linux")]
fn has_acl(path: &Path) -> bool {
    attribute(path, c"system.posix_acl_access").is_some() || default_rights(path).is_some()
}

/// Reads the kernel's form of a default list: a version, and then for each entry a tag, the rights and an id.
#[cfg(target_os = "linux")]
fn default_rights(path: &Path) -> Option<Mode> {
    const OWNER: u8 = 0x01;
    const GROUP: u8 = 0x04;
    const MASK: u8 = 0x10;
    const OTHERS: u8 = 0x20;
    let list = attribute(path, c"system.posix_acl_default")?;
    let entries = list.get(4..)?;
    let rights_of = |tag| {
        let entry = entries.chunks_exact(8).find(|entry| entry[0] == tag)?;
        Some(u32::from(entry[2]))
    };
    let owner = rights_of(OWNER)?;
    let group = rights_of(MASK).or(rights_of(GROUP))?;
    let others = rights_of(OTHERS)?;
    Some(Mode::new(owner << 6 | group << 3 | others))
}

#[cfg(target_os = "linux")]
fn attribute(path: &Path, name: &std::ffi::CStr) -> Option<Vec<u8>> {
    use nix::NixPath;

    let read = |value: &mut [u8]| {
        // SAFETY: both are C strings, and at most the slice's length is written. An empty one asks for the size.
        let size = path.with_nix_path(|path| unsafe {
            libc::getxattr(path.as_ptr(), name.as_ptr(), value.as_mut_ptr().cast(), value.len())
        });
        usize::try_from(size.ok()?).ok()
    };
    let mut value = vec![0; read(&mut [])?];
    read(&mut value)?;
    Some(value)
}

/// A list that is inherited doesn't change modes here.
#[cfg(target_os = "macos")]
fn default_rights(_: &Path) -> Option<Mode> {
    None
}

#[cfg(target_os = "macos")]
fn has_acl(path: &Path) -> bool {
    use std::ffi::{c_char, c_int, c_void};

    use nix::NixPath;

    const ACL_TYPE_EXTENDED: c_int = 0x100;
    unsafe extern "C" {
        fn acl_get_file(path: *const c_char, acl_type: c_int) -> *mut c_void;
        fn acl_free(acl: *mut c_void) -> c_int;
    }
    // SAFETY: the path is a C string, and a list that is returned is freed once.
    let found = path.with_nix_path(|path| unsafe {
        let acl = acl_get_file(path.as_ptr(), ACL_TYPE_EXTENDED);
        !acl.is_null() && acl_free(acl) == 0
    });
    found == Ok(true)
}
