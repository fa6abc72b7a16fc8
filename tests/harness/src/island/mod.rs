//! A laptop and its network, in namespaces that have no way out. Making one takes root.
//!
//! Tests of `--transparent` change routes, rules and resolvers, so they run on one of these. The calling thread moves
//! onto the laptop for good, and so does all that it starts afterwards.

mod internet;
mod network;

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use crate::{Rig, binary, eventually};
pub use internet::{AWS_ADDRESS, INTERNET_PORT, Internet, PUBLIC_ADDRESS};
pub use network::Network;

/// The laptop's router, which is also its DNS server.
pub const ROUTER: Ipv4Addr = Ipv4Addr::new(192, 168, 77, 1);
pub const LAPTOP: Ipv4Addr = Ipv4Addr::new(192, 168, 77, 2);
/// The id of the user `plain`, who has no rights. It is not nobody's, which root's files would seem to have.
pub const PLAIN_USER: u32 = 61_010;
/// A folder in memory that only the island sees, and that every user can read.
pub const SHARED: &str = "/run/island";

pub struct Island {
    pub laptop: Network,
    pub internet: Internet,
}

impl Island {
    /// Moves this thread onto a new island. Like most laptops, it has a way out only for IPv4.
    pub fn enter() -> Self {
        let laptop = Network::create();
        let beyond = Network::create();
        laptop.enter();
        own_mounts();
        let resolv_conf = fs::canonicalize("/etc/resolv.conf").unwrap();
        mount(Some("tmpfs"), "/run", Some("tmpfs"), MsFlags::empty(), Some("mode=755")).unwrap();
        fs::create_dir(SHARED).unwrap();
        if resolv_conf.starts_with("/run") {
            fs::create_dir_all(resolv_conf.parent().unwrap()).unwrap();
            fs::write(resolv_conf, "").unwrap();
        }
        replace_file("/etc/resolv.conf", &format!("nameserver {ROUTER}\nsearch lan\n"));
        replace_file("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n");
        replace_file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");

        laptop.ip(&format!("link add eth0 type veth peer name eth0 netns {}", beyond.path()));
        for (network, address) in [(&beyond, ROUTER), (&laptop, LAPTOP)] {
            network.ip(&format!("address add {address}/24 dev eth0"));
            network.ip("link set eth0 up");
        }
        for network in [&beyond, &laptop] {
            eventually("the link", || network.ip("link show eth0").contains("state UP").then_some(()));
        }
        laptop.ip(&format!("route add default via {ROUTER}"));
        Self { laptop, internet: Internet::start(beyond) }
    }

    /// Gives the laptop a way out for IPv6 too.
    pub fn add_ipv6(&self) {
        self.internet.network.ip("address add 2001:db8:77::1/64 dev eth0 nodad");
        self.laptop.ip("address add 2001:db8:77::2/64 dev eth0 nodad");
        self.laptop.ip("-6 route add default via 2001:db8:77::1");
    }

    /// Makes the rig's home the plain user's, and puts the binary where that user can run it.
    pub fn add_plain_user(&self, rig: &Rig) {
        let account = format!("plain:x:{PLAIN_USER}:{PLAIN_USER}::{}:/bin/sh\n", rig.home().display());
        replace_file("/etc/passwd", &(fs::read_to_string("/etc/passwd").unwrap() + &account));
        chown(rig.home(), Some(PLAIN_USER), Some(PLAIN_USER)).unwrap();
        fs::write(shared_binary(), "").unwrap();
        bind(&binary(), &shared_binary());
    }
}

/// The binary under test, at a path that the plain user can reach.
pub fn shared_binary() -> PathBuf {
    Path::new(SHARED).join("ssm-tunnel")
}

/// A program that is run by the plain user.
pub fn as_plain_user(rig: &Rig, program: impl AsRef<OsStr>) -> Command {
    let mut command = rig.command(program);
    command.uid(PLAIN_USER).gid(PLAIN_USER);
    command
}

/// Gives this thread mounts of its own, so that [`replace_file`] changes nothing for any other.
pub fn own_mounts() {
    unshare(CloneFlags::CLONE_NEWNS).expect("this test needs root");
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>).unwrap();
}

/// Mounts other text over a file. It fails unless this thread is on an island.
pub fn replace_file(path: impl AsRef<Path>, text: &str) {
    let (_, file) = tempfile::NamedTempFile::new_in(SHARED).unwrap().keep().unwrap();
    fs::write(&file, text).unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    bind(&file, path.as_ref());
}

/// Mounts a file or a folder over another.
pub fn bind(from: &Path, to: &Path) {
    assert!(Path::new(SHARED).exists(), "this thread is not on an island");
    mount(Some(from), to, None::<&str>, MsFlags::MS_BIND, None::<&str>).unwrap();
}
