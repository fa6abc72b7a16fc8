//! An interactive shell on a real pty.

use std::fs;
use std::process::Command;

use crate::{Process, Rig, Terminal};

/// A user at the target's prompt.
pub struct Seat {
    pub terminal: Terminal,
    pub process: Process,
    pub settings_before: String,
}

impl Seat {
    pub fn take(command: &mut Command) -> Self {
        let terminal = Terminal::open();
        let settings_before = settings(&terminal);
        let process = terminal.start(command);
        terminal.expect("$ ");
        assert_ne!(settings(&terminal), settings_before, "the terminal is not raw");
        Self { terminal, process, settings_before }
    }

    /// Types a line, and returns what it prints.
    pub fn ask(&self, line: &str) -> String {
        self.terminal.type_in(format!("{line}\r"));
        self.terminal.expect("\r\n");
        self.terminal.expect("$ ").trim_end().into()
    }

    /// Starts `command` on a pty that passes every byte through, until it has finished.
    pub fn run_raw(&self, command: &str) {
        self.terminal.type_in(format!("stty raw -echo; echo RE''ADY; {command}; stty sane\r"));
        self.terminal.expect("READY\n");
    }

    /// Checks that 100 KB of mixed-width characters arrive intact, with `interrupt` called halfway.
    pub fn paste(&self, rig: &Rig, interrupt: impl FnOnce()) {
        let text: String = (0..6000).map(|line| format!("{line:05} é漢🦀 x\r")).collect();
        let (file, (first, second)) = (rig.home().join("pasted"), text.as_bytes().split_at(text.len() / 2));
        self.run_raw(&format!("head -c {} > {}", text.len(), file.display()));
        self.terminal.type_in(first);
        interrupt();
        self.terminal.type_in(second);
        self.terminal.expect("$ ");
        assert!(fs::read(file).unwrap() == text.as_bytes(), "the paste changed on its way");
    }

    #[track_caller]
    pub fn is_left_as_found(&mut self, rig: &Rig, code: i32) {
        assert_eq!(self.process.wait().code, Some(code), "{}", self.terminal.unread());
        assert_eq!(settings(&self.terminal), self.settings_before);
        assert!(rig.sim.view().all_ended());
    }
}

pub fn settings(terminal: &Terminal) -> String {
    format!("{:?}", terminal.settings())
}
