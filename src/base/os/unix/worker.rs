//! Processes that outlive the command that started them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use nix::unistd::{dup2_stderr, dup2_stdin, setsid};
use tokio::process::{ChildStderr, ChildStdin, Command};

/// Where descriptors are looked for on a system that doesn't list them.
const USUAL_DESCRIPTORS: std::ops::Range<RawFd> = 0..1024;

/// Starts this binary again, and returns pipes to its stdin and from its stderr. It gets neither our terminal nor
/// any of our caller's pipes, because Terraform, kubectl and shells wait until every copy of those is closed.
pub fn spawn_worker(arguments: &[impl AsRef<OsStr>]) -> io::Result<(ChildStdin, ChildStderr)> {
    // An upgrade may have removed our file, and a container may have no /proc.
    let program = match std::env::current_exe() {
        Ok(path) if path.exists() => path,
        Ok(_) => "/proc/self/exe".into(),
        Err(error) => std::env::args_os().next().ok_or(error)?.into(),
    };
    let inherited = open_descriptors();
    let mut command = Command::new(program);
    command.args(loader_arguments());
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    // SAFETY: the closure only makes system calls, which is safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            for &descriptor in inherited.iter().filter(|&&it| it > libc::STDERR_FILENO) {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            setsid()?;
            Ok(())
        })
    };
    let child = command.spawn()?;
    Ok(child.stdin.zip(child.stderr).expect("both are piped"))
}

/// The descriptors that this process may have open.
fn open_descriptors() -> Vec<RawFd> {
    let Ok(entries) = fs::read_dir("/dev/fd") else { return USUAL_DESCRIPTORS.collect() };
    entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The arguments that the loader took, if there are any. Under `ld.so PROGRAM`, which runs a file that isn't executable,
/// the loader is what the system knows as our program.
fn loader_arguments() -> Vec<OsString> {
    let command_line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let word_count = command_line.iter().filter(|&&byte| byte == 0).count();
    let taken = word_count.saturating_sub(std::env::args_os().len());
    let words = command_line.split(|&byte| byte == 0);
    words.skip(1).take(taken).map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

/// Closes a worker's pipes. Its stderr goes to `log` from now on, or else nowhere.
pub fn detach_worker(log: Option<&File>) -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&nothing)?;
    Ok(dup2_stderr(log.unwrap_or(&nothing))?)
}
