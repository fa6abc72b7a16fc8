//! The user as whom a target's programs run.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::libc;

/// A user, by number, so that this machine needs no account for it. Only root can run programs as one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub uid: u32,
    pub gid: u32,
    /// Its further groups.
    pub groups: Vec<u32>,
}

impl User {
    /// A user with no further groups.
    pub fn new(uid: u32, gid: u32) -> Self {
        Self { uid, gid, groups: Vec::new() }
    }

    /// Makes a test's own command run as the user, with a umask.
    pub fn apply(self, command: &mut Command, umask: u32) {
        // SAFETY: these are plain system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::umask(umask as _);
                self.assume()
            });
        }
    }

    /// Makes this process the user, for good. It is safe between fork and exec.
    pub(crate) fn assume(&self) -> io::Result<()> {
        // SAFETY: the pointer and the length are those of one slice, and the rest are numbers.
        unsafe {
            Errno::result(libc::setgroups(self.groups.len() as _, self.groups.as_ptr()))?;
            Errno::result(libc::setgid(self.gid))?;
            Errno::result(libc::setuid(self.uid))?;
        }
        Ok(())
    }
}
