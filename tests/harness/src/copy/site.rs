//! A target with a home of its own and only the tools that a test gives it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use ssm_sim::{Options, TARGET, User};
use tempfile::TempDir;

use crate::{Rig, Run, Signal, binary, copy_program, eventually, random_bytes};

/// All that `cp` and `shell -i` may use.
pub const TOOLS: &str = "sh stty dd sleep setsid cat base64 sed gzip sha256sum stat find wc head id ls mkdir rmdir mv cp rm chmod chown touch readlink tar flock";

pub const AWKWARD_NAMES: &[&str] = &[
    "two words",
    " edges ",
    "it's \"quoted\"",
    "line\nbreak\n",
    "\n",
    "a\rb\tc",
    "-rf",
    "--",
    "{{ssm:secret}}",
    "{{command}}",
    "$(touch x)`touch y`;&|*?[a]",
    "back\\slash\\n%s",
    "é漢🦀\u{fffd}\u{81}\u{88}",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

/// Both ends of a copy that goes in one direction.
pub struct Site {
    pub rig: Rig,
    direction: Direction,
    target: TempDir,
    /// Who is at both ends, if not the user that runs the test.
    user: Option<User>,
}

/// The mode, time and content of everything under a path. A folder has no content.
pub type Tree = BTreeMap<PathBuf, (u32, i64, Option<Vec<u8>>)>;

/// Runs a test for an upload and for a download, at once.
pub fn both_ways(test: impl Fn(Site) + Sync) {
    std::thread::scope(|scope| {
        for direction in [Direction::Up, Direction::Down] {
            let (thread, test) = (std::thread::Builder::new().name(format!("{direction:?}")), &test);
            thread.spawn_scoped(scope, move || test(Site::new(direction))).unwrap();
        }
    });
}

impl Site {
    pub fn new(direction: Direction) -> Self {
        Self::for_user(direction, None)
    }

    pub fn for_user(direction: Direction, user: Option<User>) -> Self {
        let target = TempDir::new().unwrap();
        let [home, bin] = ["home", "bin"].map(|name| target.path().join(name));
        fs::create_dir(&home).and(fs::create_dir(&bin)).unwrap();
        let options = Options {
            search_path: bin.into(),
            home: Some(home),
            umask: Some(0o022),
            user: user.clone(),
            ..Options::default()
        };
        let site = Self { rig: Rig::with_target_as_given(options), direction, target, user };
        TOOLS.split(' ').for_each(|tool| site.install(tool, &system_program(tool)));
        if let Some(user) = &site.user {
            for folder in [site.target.path(), &site.source(""), &site.destination("")] {
                chown(folder, Some(user.uid), Some(user.gid)).unwrap();
            }
            // The build folder may be closed to other users.
            copy_program(&binary(), &site.flag("ssm-tunnel"));
        }
        site
    }

    pub fn is_upload(&self) -> bool {
        self.direction == Direction::Up
    }

    pub fn install(&self, tool: &str, program: &Path) {
        self.uninstall(tool);
        symlink(program, self.tool(tool)).unwrap();
    }

    pub fn uninstall(&self, tool: &str) {
        let _ = fs::remove_file(self.tool(tool));
    }

    /// Makes a tool run some shell before its own work. `$real` is the tool, and `$flags` is a folder for signals.
    pub fn wrap(&self, tool: &str, first: &str) {
        let (real, script) = (system_program(tool), self.flag("script"));
        let variables = format!("PATH=/usr/bin:/bin real={real:?} flags={:?}", self.target.path());
        fs::write(&script, format!("#!/bin/sh\n{variables}\n{first}\nexec \"$real\" \"$@\"\n")).unwrap();
        fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
        self.uninstall(tool);
        copy_program(&script, &self.tool(tool));
    }

    pub fn flag(&self, name: &str) -> PathBuf {
        self.target.path().join(name)
    }

    /// A path in the home on the side that is copied from.
    pub fn source(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home(!self.is_upload()).join(path)
    }

    pub fn destination(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home(self.is_upload()).join(path)
    }

    /// Writes a file to copy, with an old time.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.source(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        stamp(&path, 0o640);
    }

    /// Writes a file that is at the destination already.
    pub fn write_old(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>, mode: u32) {
        let path = self.destination(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        set_mode(&path, mode);
    }

    /// Writes a folder with every kind of name, size and mode.
    pub fn write_awkward_folder(&self, root: &str) {
        let root = Path::new(root);
        for (name, seed) in AWKWARD_NAMES.iter().zip(0..) {
            self.write(root.join(name).join(name), random_bytes(seed, 511 + seed as usize));
        }
        // Neither the folders nor the name fit a plain tar header.
        let folders = format!("{}/", "f".repeat(100)).repeat(3);
        self.write(root.join("long").join(folders).join("n".repeat(255)), "deep");
        self.write(root.join("empty"), "");
        self.write(root.join("large"), random_bytes(0, 70_000));
        self.write(root.join("filtered"), filtered_bytes());
        fs::create_dir(self.source(root.join("nothing"))).unwrap();
        for (path, mode) in
            [("large", 0o755), ("empty", 0o400), ("nothing", 0o711), ("long", 0o750), ("", 0o755)]
        {
            stamp(&self.source(root.join(path)), mode);
        }
    }

    /// `cp`, between paths that are relative to each side's home.
    pub fn cp(&self, flags: &str, source: &str, destination: &str) -> Command {
        self.cp_all(flags, &[source], destination)
    }

    pub fn cp_all(&self, flags: &str, sources: &[&str], destination: &str) -> Command {
        let remote = |path: &&str| format!("{TARGET}:{path}");
        let mut command = self.rig.tunnel(&format!("cp {flags} --"));
        if let Some(user) = &self.user {
            let arguments: Vec<_> = command.get_args().map(ToOwned::to_owned).collect();
            command = self.rig.command(self.flag("ssm-tunnel"));
            command.args(arguments).uid(user.uid).gid(user.gid);
        }
        match self.direction {
            Direction::Up => command.args(sources).arg(remote(&destination)),
            Direction::Down => command.args(sources.iter().map(remote)).arg(destination),
        };
        command
    }

    /// What a file at the destination holds.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.destination(path)).unwrap()
    }

    #[track_caller]
    pub fn mode(&self, path: &str) -> u32 {
        self.destination(path).metadata().unwrap().mode() & 0o7777
    }

    /// Makes a tool wait for the flag `go` when its arguments match a shell pattern, after it has set `paused`.
    pub fn pause(&self, tool: &str, pattern: &str) {
        let pause = r#"mkdir "$flags/paused" 2>&- && until [ -e "$flags/go" ]; do sleep 0.02; done"#;
        self.wrap(tool, &format!(r#"case "$*" in {pattern}) {pause} ;; esac"#));
    }

    pub fn wait_until_paused(&self) {
        eventually("the pause", || self.flag("paused").exists().then_some(()));
    }

    /// Starts a copy, and kills it outright once a tool on the target has paused.
    pub fn kill_at_pause(&self, copy: &mut Command) {
        let mut process = copy.start();
        self.wait_until_paused();
        process.signal(Signal::SIGKILL);
        process.wait();
    }

    pub fn go_on(&self) {
        fs::write(self.flag("go"), "").unwrap();
    }

    #[track_caller]
    pub fn assert_copied(&self, source: &str, destination: &str) {
        let (expected, found) = (tree(&self.source(source)), tree(&self.destination(destination)));
        let differ: Vec<_> = expected
            .keys()
            .chain(found.keys())
            .filter(|&path| expected.get(path) != found.get(path))
            .collect();
        assert!(differ.is_empty(), "these differ in {destination:?}: {differ:?}");
    }

    /// The names in the destination's home.
    pub fn arrived(&self) -> Vec<String> {
        let entries = fs::read_dir(self.destination("")).unwrap();
        let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The bytes that all sessions have carried in the copy's direction.
    pub fn bytes_carried(&self) -> u64 {
        self.bytes_carried_after(0)
    }

    /// The same, without the `earlier` sessions. The last bytes of one may be counted after it has ended.
    pub fn bytes_carried_after(&self, earlier: usize) -> u64 {
        let sessions = self.rig.sim.sessions();
        sessions[earlier..]
            .iter()
            .map(|it| if self.is_upload() { it.from_client.bytes } else { it.from_agent.bytes })
            .sum()
    }

    fn home(&self, on_target: bool) -> PathBuf {
        if on_target { self.target.path().join("home") } else { self.rig.home().into() }
    }

    fn tool(&self, name: &str) -> PathBuf {
        self.target.path().join("bin").join(name)
    }
}

/// Bytes that a pty, the agent's filter or the scripts' own marks could change, ending in one that the filter holds.
pub fn filtered_bytes() -> Vec<u8> {
    let marks = b"\xef\xbf\xbd\xef\xef\xbf.\xef\xbf\xef\xbf\xbd\n\xef\xbfend\n\r\n\0\0\n\0\x1ex0\nexit\n0\n";
    [marks.repeat(100), (0..=255).collect(), b"\0\xef\xbf".into()].concat()
}

pub fn tree(root: &Path) -> Tree {
    let metadata = root.symlink_metadata().unwrap_or_else(|error| panic!("{}: {error}", root.display()));
    let content = metadata.is_file().then(|| fs::read(root).unwrap());
    let mut found = Tree::from([(PathBuf::new(), (metadata.mode(), metadata.mtime(), content))]);
    for child in fs::read_dir(root).into_iter().flatten().flatten().filter(|_| metadata.is_dir()) {
        found.extend(
            tree(&child.path()).into_iter().map(|(path, it)| (Path::new(&child.file_name()).join(path), it)),
        );
    }
    found
}

fn stamp(path: &Path, mode: u32) {
    File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1_500_000_000)).unwrap();
    set_mode(path, mode);
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn system_program(name: &str) -> PathBuf {
    let found =
        ["/usr/bin", "/bin"].map(|folder| Path::new(folder).join(name)).into_iter().find(|it| it.exists());
    found.unwrap_or_else(|| panic!("{name} is not installed"))
}
