//! The sets of programs that a target may have.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use harness::Run;
use harness::programs::program;
use tempfile::TempDir;

use super::site::{open_folder, scratch};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flavor {
    /// Debian's own: dash and GNU's tools.
    Dash,
    /// The same with bash as `sh`, as on Amazon Linux.
    Bash,
    /// Every applet of BusyBox, and nothing else.
    BusyBox,
}

/// The folders that the flavors need, which all of a test's seeds share.
pub struct Tools(TempDir);

impl Tools {
    pub fn install() -> Self {
        let folder = scratch();
        symlink(program("bash"), open_folder(&folder.path().join("bash")).join("sh")).unwrap();
        let applets = open_folder(&folder.path().join("busybox"));
        for applet in Command::new(program("busybox")).arg("--list").run().succeeds().text().lines() {
            symlink(program("busybox"), applets.join(applet)).unwrap();
        }
        assert!(fs::exists(applets.join("sh")).unwrap());
        Self(folder)
    }

    pub fn search_path(&self, flavor: Flavor) -> OsString {
        let folder = self.0.path().display();
        match flavor {
            Flavor::Dash => "/usr/bin:/bin".into(),
            Flavor::Bash => format!("{folder}/bash:/usr/bin:/bin").into(),
            Flavor::BusyBox => format!("{folder}/busybox").into(),
        }
    }
}
