//! What the harness needs of Linux and macOS.

mod terminal;

use std::io::{PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
pub use nix::sys::signal::Signal;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, kill, sigaction};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
pub use terminal::Terminal;

use crate::Run;

/// Makes this process fit to run the tests, whatever started it.
pub fn prepare() {
    // The usual limit on macOS is 256.
    rlimit::increase_nofile_limit(10_240).unwrap();
    stop_passing_on_ignored_signals();
}

/// Gives children the default action for the signals that `nohup` and a shell's `&` make this process ignore.
/// A child inherits an ignored signal but not a handler, so each is caught by a handler that does nothing.
fn stop_passing_on_ignored_signals() {
    extern "C" fn do_nothing(_: nix::libc::c_int) {}
    let catch = SigAction::new(SigHandler::Handler(do_nothing), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
        // SAFETY: an empty handler is safe at any moment, and the other action is the one that was there.
        unsafe {
            let before = sigaction(signal, &catch).unwrap();
            if !matches!(before.handler(), SigHandler::SigIgn) {
                sigaction(signal, &before).unwrap();
            }
        }
    }
}

/// Sends a signal. After SIGSTOP it waits for the child to stop, since on a busy machine it may first see what follows.
pub fn signal(child: &Child, signal: Signal) {
    let id = Pid::from_raw(child.id() as i32);
    kill(id, signal).unwrap();
    if signal == Signal::SIGSTOP {
        assert_eq!(waitpid(id, Some(WaitPidFlag::WUNTRACED)), Ok(WaitStatus::Stopped(id, signal)));
    }
}

/// The folder for scratch homes. The usual one on macOS leaves too little room for a socket's name.
pub fn scratch_folder() -> PathBuf {
    if cfg!(target_os = "macos") { "/tmp".into() } else { std::env::temp_dir() }
}

pub fn system_folders() -> Vec<PathBuf> {
    vec!["/usr/bin".into(), "/bin".into()]
}

/// The variables that a program can't do without, of which there are none.
pub fn essential_variables() -> Vec<(&'static str, PathBuf)> {
    Vec::new()
}

pub fn home_variables(home: &Path) -> Vec<(&'static str, PathBuf)> {
    vec![("HOME", home.into())]
}

/// Copies a program so that it can be run at once. Another process does the writing, or else a child that was forked
/// meanwhile could hold the copy open and keep it from running.
pub fn copy_program(from: &Path, to: &Path) {
    Command::new("cp").arg(from).arg(to).run().succeeds();
}

pub fn pipe() -> (PipeReader, PipeWriter) {
    std::io::pipe().unwrap()
}

pub fn set_blocking(pipe: &PipeWriter, blocks: bool) {
    fcntl(pipe, FcntlArg::F_SETFL(if blocks { OFlag::empty() } else { OFlag::O_NONBLOCK })).unwrap();
}
