//! Network namespaces that a test makes, and can step into.

use std::fs::File;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use nix::sched::{CloneFlags, setns, unshare};
use ssm_sim::servers::{self, Server};

use crate::Run;
use crate::programs::program;

/// A network namespace.
#[derive(Clone)]
pub struct Network(Arc<File>);

impl Network {
    /// The one that this thread is in.
    pub fn current() -> Self {
        Self(Arc::new(File::open("/proc/thread-self/ns/net").unwrap()))
    }

    /// The one that a process is in.
    pub fn of_process(id: &str) -> Self {
        Self(Arc::new(File::open(format!("/proc/{id}/ns/net")).unwrap()))
    }

    /// Makes one that has only loopback.
    pub fn create() -> Self {
        let create = || {
            unshare(CloneFlags::CLONE_NEWNET).expect("this test needs root");
            Self::current()
        };
        let network = thread::spawn(create).join().unwrap();
        network.ip("link set lo up");
        network
    }

    /// Moves this thread in, and with it the threads and programs that it starts from now on.
    pub fn enter(&self) {
        setns(&*self.0, CloneFlags::CLONE_NEWNET).unwrap();
    }

    /// Does some work inside. Its sockets and programs stay there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let inside = || {
            self.enter();
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    /// Runs `ip` inside, and returns its output.
    pub fn ip(&self, arguments: &str) -> String {
        self.run(|| {
            Command::new(program("ip")).env_clear().args(arguments.split(' ')).run().succeeds().text()
        })
    }

    /// The path by which other programs can open it.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }

    /// A server on the caller's loopback, which is all that the simulator dials, that leads to an address inside.
    pub fn expose(&self, address: SocketAddr) -> Server {
        let network = self.clone();
        servers::serve(move |client| network.pass_on(&client, address))
    }

    /// Passes each connection of a listener on to an address inside, for as long as this process runs.
    pub fn expose_on(&self, listener: TcpListener, address: SocketAddr) {
        let network = self.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let network = network.clone();
                thread::spawn(move || network.pass_on(&client, address));
            }
        });
    }

    fn pass_on(&self, client: &TcpStream, address: SocketAddr) -> io::Result<()> {
        let server = self.run(|| TcpStream::connect(address))?;
        server.set_nodelay(true)?;
        let copy = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(Shutdown::Write)
        };
        thread::scope(|scope| {
            scope.spawn(|| copy(client, &server));
            copy(&server, client)
        })
    }
}
