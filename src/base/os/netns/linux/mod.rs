//! The system calls that make a namespace, and that enter one.

mod covers;
mod helper;
mod obstacles;
mod tun;

use std::fs::{self, File};
use std::io;
use std::net::IpAddr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use nix::ifaddrs::getifaddrs;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::socket::{MsgFlags, recv};
use nix::unistd::{getegid, geteuid};
use socket2::{Domain, Protocol, Socket, Type};

use super::netlink::{Netlink, Subsystem};
use super::{Cover, Flow, Tag, sock_diag};
use crate::base::failure::Failure;
use crate::base::os::Presence;
use helper::in_helper;
pub use obstacles::{explain_administering, explain_setting_up};

const FIRST_UNPRIVILEGED_PORT: &str = "/proc/sys/net/ipv4/ip_unprivileged_port_start";

/// The way into a network namespace.
pub enum NamespaceHandle {
    Ours,
    Private(Arc<Private>),
}

/// A namespace that we made. It lasts as long as any descriptor, socket or process refers to it.
pub struct Private {
    /// The user namespace that owns it, if we had no right to make it without one.
    user: Option<File>,
    network: File,
    covers: Vec<Cover>,
    /// The two ends of the channel on which the command gives its process id.
    from_command: UnixDatagram,
    to_us: UnixDatagram,
}

impl NamespaceHandle {
    pub fn ours() -> Result<Self, Failure> {
        Ok(Self::Ours)
    }

    pub fn private(covers: Vec<Cover>) -> Result<Self, Failure> {
        let needs_user = hides_roots_files();
        let private =
            in_helper(|| Private::create(needs_user, covers)).map_err(obstacles::explain_creating)?;
        Ok(Self::Private(Arc::new(private)))
    }

    pub fn socket(&self, domain: Domain, kind: Type, protocol: Option<Protocol>) -> io::Result<Socket> {
        let create = || Socket::new(domain, kind.nonblocking(), protocol);
        match self {
            Self::Ours => create(),
            Self::Private(private) => in_helper(|| private.enter().and_then(|()| create())),
        }
    }

    pub fn create_interface(&self, name: &str) -> io::Result<(File, u32)> {
        match self {
            Self::Ours => tun::create_interface(name),
            Self::Private(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    pub fn enclose(&self, command: &mut Command) {
        let Self::Private(private) = self else { return };
        let private = private.clone();
        let enter = move || {
            private.enter()?;
            covers::mount_apart(&private.covers)?;
            private.from_command.send(&std::process::id().to_ne_bytes()).map(drop)
        };
        // SAFETY: each step only makes system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(enter) };
    }

    pub fn add_cover(&self, cover: &Cover) -> io::Result<()> {
        let Self::Private(private) = self else { return Err(io::ErrorKind::Unsupported.into()) };
        let mut id = [0; 4];
        recv(private.to_us.as_raw_fd(), &mut id, MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT)?;
        let mounts = File::open(format!("/proc/{}/ns/mnt", u32::from_ne_bytes(id)))?;
        in_helper(|| {
            private.enter()?;
            setns(&mounts, CloneFlags::CLONE_NEWNS)?;
            covers::mount(cover)
        })
    }
}

impl Private {
    /// Moves the calling process to new namespaces, in which the user and the group are themselves.
    fn create(needs_user: bool, covers: Vec<Cover>) -> io::Result<Self> {
        let mut user = None;
        if needs_user {
            let user_map = format!("{0} {0} 1", geteuid());
            let group_map = format!("{0} {0} 1", getegid());
            unshare(CloneFlags::CLONE_NEWUSER)?;
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", user_map)?;
            fs::write("/proc/self/gid_map", group_map)?;
            user = Some(File::open("/proc/self/ns/user")?);
        }
        let first_open_port = fs::read(FIRST_UNPRIVILEGED_PORT);
        unshare(CloneFlags::CLONE_NEWNET)?;
        // A container may have this file read-only, and the usual value then stands.
        let _ = first_open_port.and_then(|port| fs::write(FIRST_UNPRIVILEGED_PORT, port));
        let network = File::open("/proc/self/ns/net")?;
        // A command mounts these for itself, which keeps its working folder. This trial fails before any session starts.
        covers::mount_apart(&covers)?;
        let (from_command, to_us) = UnixDatagram::pair()?;
        Ok(Self { user, network, covers, from_command, to_us })
    }

    fn enter(&self) -> io::Result<()> {
        if let Some(user) = &self.user {
            setns(user, CloneFlags::CLONE_NEWUSER)?;
        }
        Ok(setns(&self.network, CloneFlags::CLONE_NEWNET)?)
    }
}

/// Whether a private namespace takes a user namespace too, in which root's files seem to be nobody's.
pub fn hides_roots_files() -> bool {
    const NET_ADMIN: u64 = 1 << 12;
    const NET_RAW: u64 = 1 << 13;
    const SYS_ADMIN: u64 = 1 << 21;
    const NEEDED: u64 = NET_ADMIN | NET_RAW | SYS_ADMIN;
    let capabilities = own_status("CapEff").and_then(|hex| u64::from_str_radix(&hex, 16).ok());
    capabilities.unwrap_or(0) & NEEDED != NEEDED
}

/// Whether a path is a file of root's that nobody else may write.
pub fn is_roots_alone(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|status| status.is_file() && status.uid() == 0 && status.mode() & 0o022 == 0)
}

/// Tags a socket's packets. It takes the right to administer the socket's namespace.
pub fn set_tag(socket: &Socket, tag: Tag) -> io::Result<()> {
    socket.set_priority(tag.priority())
}

/// Whether the kernel has output for a TCP socket's peer that the peer has had no room for.
pub fn has_unsent_output(socket: &Socket) -> bool {
    let mut unsent: libc::c_int = 0;
    // SAFETY: the call writes one integer, which outlives it.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCOUTQNSD as _, &raw mut unsent) };
    // A connection that has been reset has no peer.
    unsent > 0 && socket.peer_addr().is_ok()
}

/// The addresses of this namespace's interfaces.
pub fn interface_addresses() -> Vec<IpAddr> {
    let mut addresses = Vec::new();
    for address in getifaddrs().into_iter().flatten().filter_map(|interface| interface.address) {
        addresses.extend(address.as_sockaddr_in().map(|it| IpAddr::from(it.ip())));
        addresses.extend(address.as_sockaddr_in6().map(|it| IpAddr::from(it.ip())));
    }
    addresses
}

/// The presence of a TCP client that is in this process's namespace. That takes no special right.
pub fn presence_of_neighbour(flow: Flow) -> Presence {
    match Netlink::open(&NamespaceHandle::Ours, Subsystem::SocketTable) {
        Ok(table) => sock_diag::presence(&table, flow),
        Err(_) => Presence::Unknown,
    }
}

/// One field of what the kernel says of this process.
fn own_status(field: &str) -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}
