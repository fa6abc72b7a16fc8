//! The users on the two sides.

use std::fmt;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use fastrand::Rng;
use ssm_sim::User;

use super::seeds::Draw;

/// The plain user and its group. It is `nobody`, because scp refuses to run for a user who has no name.
pub const PLAIN: u32 = 65534;

/// A further group of the plain user's.
pub const TEAM: u32 = 60001;

/// A user, and a group, that runs nothing and only owns things.
pub const STRANGER: u32 = 60002;

pub const READ: u32 = 4;
pub const WRITE: u32 = 2;
pub const SEARCH: u32 = 1;

/// Root or the plain user, with a umask.
#[derive(Clone, Copy)]
pub struct Account {
    /// Both its user and its group.
    pub id: u32,
    pub umask: u32,
}

impl Account {
    pub fn draw(rng: &mut Rng, id: u32) -> Self {
        Self { id, umask: rng.pick(&[0o022, 0o022, 0o002, 0o027, 0o077]) }
    }

    pub fn is_root(self) -> bool {
        self.id == 0
    }

    pub fn user(self) -> User {
        let groups = if self.is_root() { vec![0] } else { vec![PLAIN, TEAM] };
        User { uid: self.id, gid: self.id, groups }
    }

    /// Makes `command` run as this account.
    pub fn apply(self, command: &mut Command) {
        self.user().apply(command, self.umask);
    }

    /// The start of a line for root's shell that runs the rest of it as this account.
    pub fn shell_prefix(self) -> String {
        let Self { id, umask } = self;
        let groups: Vec<_> = self.user().groups.iter().map(u32::to_string).collect();
        format!("umask {umask:o}; exec setpriv --reuid={id} --regid={id} --groups={}", groups.join(","))
    }

    /// Whether it has all of `rights`, out of [`READ`], [`WRITE`] and [`SEARCH`].
    pub fn may(self, rights: u32, metadata: &Metadata) -> bool {
        let shift = if metadata.uid() == self.id {
            6
        } else if self.is_in(metadata.gid()) {
            3
        } else {
            0
        };
        self.is_root() || metadata.mode() >> shift & rights == rights
    }

    /// Whether it may change the mode and the times.
    pub fn controls(self, metadata: &Metadata) -> bool {
        self.is_root() || metadata.uid() == self.id
    }

    pub fn is_in(self, group: u32) -> bool {
        self.user().groups.contains(&group)
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "user {} with umask {:03o}", self.id, self.umask)
    }
}
