//! A child process whose output can be waited on, and which never outlives its test.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use crate::{PATIENCE, Signal, eventually, os};

pub trait Run {
    /// Gives it another home, and with that other folders for its state, cache and configuration.
    fn with_home(&mut self, home: &Path) -> &mut Self;

    /// Starts it with all three streams piped.
    fn start(&mut self) -> Process;

    /// Runs it to its end, with `input` and then the end of input on stdin.
    fn feed(&mut self, input: impl Into<Vec<u8>>) -> Finished {
        let input = input.into();
        if input.is_empty() {
            return self.run();
        }
        let mut process = self.start();
        let mut stdin = process.take_stdin();
        thread::spawn(move || stdin.write_all(&input));
        process.wait()
    }

    /// Runs it to its end, with a stdin that has ended before it starts.
    fn run(&mut self) -> Finished;
}

impl Run for Command {
    fn with_home(&mut self, home: &Path) -> &mut Self {
        self.envs(os::home_variables(home))
    }

    fn start(&mut self) -> Process {
        Process::spawn(self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    fn run(&mut self) -> Finished {
        let (stdin, writer) = std::io::pipe().unwrap();
        drop(writer);
        Process::spawn(self.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped())).wait()
    }
}

pub struct Process {
    child: Child,
    /// Begun on first use, so that a test can take the pipe for itself instead.
    stdout: Option<Capture>,
    stderr: Capture,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Process {
    /// Starts `command` with the streams that it has been given, and captures those that are piped.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child =
            command.spawn().unwrap_or_else(|error| panic!("can't run {:?}: {error}", command.get_program()));
        let stderr = Capture::of_any(child.stderr.take());
        Self { child, stdout: None, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn take_stdout(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    /// Waits for the next line of stdout, and consumes it.
    #[track_caller]
    pub fn stdout_line(&mut self) -> String {
        let line = self.captured_stdout().take_until(b"\n");
        let Some(line) = line else { panic!("no line came on stdout. Stderr has:\n{}", self.stderr()) };
        String::from_utf8(line).unwrap()
    }

    /// All of stderr so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) {
        let found =
            self.stderr.wait(|seen| String::from_utf8_lossy(&seen.bytes).contains(text).then_some(()));
        assert!(found.is_some(), "{text:?} never came on stderr, which has:\n{}", self.stderr());
    }

    pub fn signal(&self, signal: Signal) {
        os::signal(&self.child, signal);
    }

    /// Ends it with no chance to clean up.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends SIGTERM or Ctrl-Break, and waits.
    #[track_caller]
    pub fn stop(&mut self) -> Finished {
        self.signal(Signal::SIGTERM);
        self.wait()
    }

    /// Waits for it to exit, and for whatever else holds its stdout or stderr to let go.
    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        let stdout = self.captured_stdout().wait(|seen| seen.is_complete.then(|| seen.bytes.clone()));
        let is_complete = self.stderr.wait(|seen| seen.is_complete.then_some(())).is_some();
        let Some(stdout) = stdout.filter(|_| is_complete) else {
            panic!("it never finished. Stderr has:\n{}", self.stderr())
        };
        let status = eventually("the process to exit", || self.child.try_wait().unwrap());
        Finished { code: status.code(), stdout, stderr: self.stderr() }
    }

    fn captured_stdout(&mut self) -> &Capture {
        let pipe = self.child.stdout.take();
        self.stdout.get_or_insert_with(|| Capture::of_any(pipe))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- stderr of process {} ---\n{}", self.id(), self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Finished {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, &[])
    }

    /// Checks the exit code, and that stderr has each of `fragments`.
    #[track_caller]
    pub fn exits(self, code: i32, fragments: &[&str]) -> Self {
        let start_of_stdout = String::from_utf8_lossy(&self.stdout[..self.stdout.len().min(4096)]);
        assert_eq!(self.code, Some(code), "stderr:\n{}\nstdout:\n{start_of_stdout}", self.stderr);
        for fragment in fragments {
            assert!(self.stderr.contains(fragment), "{fragment:?} is not in stderr:\n{}", self.stderr);
        }
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|error| panic!("{error} in {:?}", self.text()))
    }
}

/// What a pipe has delivered, gathered by a thread of its own.
pub(crate) struct Capture(Arc<(Mutex<Seen>, Condvar)>);

#[derive(Default)]
struct Seen {
    bytes: Vec<u8>,
    is_complete: bool,
}

impl Capture {
    fn of_any(pipe: Option<impl Read + Send + 'static>) -> Self {
        pipe.map_or_else(|| Self::of(std::io::empty()), Self::of)
    }

    pub(crate) fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let shared = Arc::new((Mutex::new(Seen::default()), Condvar::new()));
        let capture = Self(shared.clone());
        thread::spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            loop {
                let len = pipe.read(&mut buffer).unwrap_or(0);
                let mut seen = shared.0.lock().unwrap();
                seen.bytes.extend(&buffer[..len]);
                seen.is_complete = len == 0;
                shared.1.notify_all();
                if len == 0 {
                    return;
                }
            }
        });
        capture
    }

    pub(crate) fn text(&self) -> String {
        self.wait(|seen| Some(String::from_utf8_lossy(&seen.bytes).into_owned())).unwrap()
    }

    /// Waits for `marker`, consumes everything up to its end, and returns what came before it.
    pub(crate) fn take_until(&self, marker: &[u8]) -> Option<Vec<u8>> {
        self.wait(|seen| {
            let start = seen.bytes.windows(marker.len()).position(|window| window == marker)?;
            Some(seen.bytes.drain(..start + marker.len()).take(start).collect())
        })
    }

    /// Gives `None` if the pipe closes, or patience runs out, before `check` is satisfied.
    fn wait<T>(&self, mut check: impl FnMut(&mut Seen) -> Option<T>) -> Option<T> {
        let (seen, changed) = &*self.0;
        let mut outcome = None;
        let keep_waiting = |seen: &mut Seen| {
            outcome = check(seen);
            outcome.is_none() && !seen.is_complete
        };
        drop(changed.wait_timeout_while(seen.lock().unwrap(), PATIENCE, keep_waiting).unwrap());
        outcome
    }
}
