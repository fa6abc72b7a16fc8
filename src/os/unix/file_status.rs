//! Reading a file's status, and setting its owner.

use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use crate::os::{FileStatus, Owner};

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
    use nix::NixPath;

    let has_attribute = |name: &std::ffi::CStr| {
        // SAFETY: both are C strings, and with a size of 0 nothing is written.
        let size = path.with_nix_path(|path| unsafe {
            libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0)
        });
        size.is_ok_and(|size| size > 0)
    };
    has_attribute(c"system.posix_acl_access") || has_attribute(c"system.posix_acl_default")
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
