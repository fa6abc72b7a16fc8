//! How a client ended, with both of its streams byte for byte.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;

use harness::Process;
use tempfile::NamedTempFile;

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Outcome {
    /// Runs `command` to its end. Its stderr goes to a file, because the harness would take that for text.
    pub fn of(command: &mut Command, input: Vec<u8>) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen().unwrap());
        let mut process = Process::spawn(command);
        feed(&mut process, input);
        let finished = process.wait();
        Self { code: finished.code, stdout: finished.stdout, stderr: fs::read(stderr.path()).unwrap() }
    }
}

/// Gives a process its input in the background, for as long as it takes any.
pub fn feed(process: &mut Process, input: Vec<u8>) {
    let mut stdin = process.take_stdin();
    thread::spawn(move || stdin.write_all(&input));
}
