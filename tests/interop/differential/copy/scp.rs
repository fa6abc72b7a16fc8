//! Real scp, with a stand-in for ssh that runs the far side on this machine.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use harness::programs::program;
use harness::{Finished, Run, copy_program};
use tempfile::TempDir;

use super::case::Case;
use super::tree::set_mode;
use crate::differential::site::scratch;

/// Runs its last argument as the target's user. The plain user is only ever a client of itself, and can't set groups.
const STAND_IN: &str = r#"#!/bin/sh
for line; do :; done
cd "$TARGET_HOME" && eval "$AS_TARGET" 'sh -c "$line"'
"#;

pub struct Scp(TempDir);

impl Scp {
    pub fn install() -> Self {
        let folder = scratch();
        fs::write(folder.path().join("text"), STAND_IN).unwrap();
        copy_program(&folder.path().join("text"), &folder.path().join("ssh"));
        set_mode(&folder.path().join("ssh"), 0o755);
        Self(folder)
    }

    /// Copies `sources` under `from` to the case's destination under `to`.
    ///
    /// It uses the classic protocol, because over SFTP scp changes the modes of folders that exist.
    pub fn run(&self, case: &Case, sources: &[PathBuf], from: &Path, to: &Path) -> Finished {
        let target = case.setup.target;
        let as_target = if case.setup.local.is_root() {
            target.shell_prefix()
        } else {
            format!("umask {:o}; exec", target.umask)
        };
        let mut scp = Command::new(program("scp"));
        scp.env_clear().env("PATH", "/usr/bin:/bin").env("AS_TARGET", as_target);
        scp.env("TARGET_HOME", if case.is_upload { to } else { from });
        scp.current_dir(if case.is_upload { from } else { to });
        // -T lets a quoted name be downloaded.
        scp.args(["-O", "-T", "-S"]).arg(self.0.path().join("ssh"));
        scp.args(case.is_recursive.then_some("-r")).args(case.preserves.then_some("-p"));
        scp.args(sources.iter().map(|source| location(source, !case.is_upload)));
        scp.arg(location(Path::new(&case.destination), case.is_upload));
        case.setup.local.apply(&mut scp);
        scp.run()
    }
}

fn location(path: &Path, is_on_target: bool) -> OsString {
    let path = Path::new(".").join(spell(path)).into_os_string();
    if !is_on_target {
        return path;
    }
    let pieces: Vec<_> = path.as_bytes().split(|&byte| byte == b'\'').collect();
    OsString::from_vec([b"target:'", &*pieces.join(&b"'\\''"[..]), b"'"].concat())
}

/// A path as it is in scp's trees. Its protocol can't carry a newline, so that trades places with `=`.
pub fn spell(path: &Path) -> PathBuf {
    let swap = |&byte: &u8| match byte {
        b'\n' => b'=',
        b'=' => b'\n',
        other => other,
    };
    OsStr::from_bytes(&path.as_os_str().as_bytes().iter().map(swap).collect::<Vec<_>>()).into()
}
