//! A pseudo-terminal, from the side that plays the user.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::pty::{Winsize, grantpt, posix_openpt, ptsname, unlockpt};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Command;

/// Closing this, and its screen and keyboard, hangs up on whatever still runs there.
pub struct Pty(OwnedFd);

impl Pty {
    /// Makes a new one the controlling terminal of `command`, and all three of its streams. The command must lead
    /// a session of its own.
    pub fn attach(command: &mut Command) -> io::Result<Self> {
        // Not `openpty`, whose descriptors could leak into a child that another thread is starting.
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let path = {
            static NAME_BUFFER: Mutex<()> = Mutex::new(());
            let _only_user = NAME_BUFFER.lock();
            // SAFETY: the lock keeps other threads from the static buffer that this fills.
            unsafe { ptsname(&master) }?
        };
        let device = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path)?;
        fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device);
        // SAFETY: this is a plain system call, which is safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                Ok(Errno::result(libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0)).map(drop)?)
            });
        }
        Ok(Self(master.into()))
    }

    pub fn screen(&self) -> io::Result<Receiver> {
        Receiver::from_owned_fd_unchecked(self.0.try_clone()?)
    }

    pub fn keyboard(&self) -> io::Result<Sender> {
        Sender::from_owned_fd_unchecked(self.0.try_clone()?)
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let size = Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the descriptor is open, and the request reads one `winsize`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::TIOCSWINSZ, &size) };
    }
}
