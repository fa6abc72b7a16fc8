//! Who the user is, and what is theirs.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidA, ConvertStringSecurityDescriptorToSecurityDescriptorA, GetSecurityInfo,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER,
    TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::check;

/// The group that owns what a user makes while elevated.
pub const ADMINISTRATORS: &str = "S-1-5-32-544";

/// Memory that a call has allocated for us.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from `LocalAlloc` and has no other owner.
        unsafe { LocalFree(self.0) };
    }
}

/// The security identifier of the user that we run as.
pub fn user() -> io::Result<String> {
    let mut token = null_mut();
    // This holds a `TOKEN_USER`, and after it the identifier, which has at most 68 bytes.
    let mut buffer = [0_u64; 16];
    // SAFETY: the new token has no other owner, and the buffer is aligned, of the stated size, and read once filled.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let len = size_of_val(&buffer) as u32;
        check(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            buffer.as_mut_ptr().cast(),
            len,
            &mut 0,
        ))?;
        as_text((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// The security identifier of a file's owner.
pub fn owner(file: &File) -> io::Result<String> {
    let mut owner = null_mut();
    let mut descriptor = Allocated(null_mut());
    // SAFETY: the handle is open, and the call writes only the two pointers. The group and both lists may be null.
    let status = unsafe {
        GetSecurityInfo(
            file.as_raw_handle(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        )
    };
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status.cast_signed()));
    }
    // SAFETY: the identifier points into the descriptor, which outlives its use.
    unsafe { as_text(owner) }
}

/// Calls `create` with attributes for an object that only the user can open.
pub fn only_for_user<T>(create: impl FnOnce(&mut SECURITY_ATTRIBUTES) -> io::Result<T>) -> io::Result<T> {
    let rules = format!("D:P(A;;GA;;;{})\0", user()?);
    let mut descriptor = Allocated(null_mut());
    // SAFETY: the rules end in a zero, and the call writes only the one pointer.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorA(
            rules.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        )
    })?;
    create(&mut SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    })
}

/// Spells an identifier, which must be null or valid, as in `S-1-5-18`.
unsafe fn as_text(identifier: PSID) -> io::Result<String> {
    let mut text = Allocated(null_mut());
    // SAFETY: on success the text is a C string.
    unsafe {
        check(ConvertSidToStringSidA(identifier, (&raw mut text.0).cast()))?;
        Ok(std::ffi::CStr::from_ptr(text.0.cast()).to_string_lossy().into_owned())
    }
}
