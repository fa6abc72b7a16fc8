//! A running tunnel's lock file and control socket, and the thread that looks after them.
//!
//! They are in the home folder, which may be on a slow mount, so the thread that carries bytes never touches it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, io};

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot, watch};
use tracing::debug;

use super::record::{Stored, json_line};
use crate::base::os::{self, Channel, ChannelListener, LockFile};

/// How often a tunnel puts back any of its files that have gone, as they do when a cleaner takes them for stale.
/// Each look wakes an idle process, but `status` must not give up before the next.
pub const REPAIR_INTERVAL: Duration = Duration::from_secs(3);

/// A handle to a tunnel's files. Dropping it blocks until they are removed, so that a process that exits leaves none.
pub struct TunnelFiles {
    /// The way to the thread, which removes the files once this is closed.
    records: Option<mpsc::Sender<Stored>>,
    /// Closes when the thread has removed the files.
    removed: oneshot::Receiver<()>,
    unlisted: Arc<Notify>,
    thread: Option<JoinHandle<()>>,
}

/// The control socket. It is to be dropped before the [`TunnelFiles`], so that their thread is the one to remove it.
pub struct ControlSocket(watch::Receiver<Arc<ChannelListener>>);

/// The thread's side of [`TunnelFiles`].
struct Keeper {
    lock_path: PathBuf,
    lock: LockFile,
    listeners: watch::Sender<Arc<ChannelListener>>,
    record: Stored,
    /// Whether the lock file ends with the whole of `record`.
    is_stored: bool,
    unlisted: Arc<Notify>,
}

impl TunnelFiles {
    /// Takes the lock, listens, and stores the first record. It blocks, and gives `None` if another has the lock.
    pub fn create(
        lock_path: PathBuf,
        socket_path: impl FnOnce() -> PathBuf,
        record: Stored,
    ) -> io::Result<Option<(ControlSocket, Self)>> {
        let Some(lock) = LockFile::acquire(&lock_path)? else { return Ok(None) };
        let (publisher, listeners) = watch::channel(Arc::new(ChannelListener::bind(&socket_path())?));
        let unlisted = Arc::new(Notify::new());
        let mut keeper = Keeper {
            lock_path,
            lock,
            listeners: publisher,
            record,
            is_stored: true,
            unlisted: unlisted.clone(),
        };
        keeper.store();
        let (records, inbox) = mpsc::channel();
        let (removing, removed) = oneshot::channel();
        let runtime = Handle::current();
        let thread = thread::Builder::new().spawn(move || {
            // A new listener has to be registered with the runtime.
            let _runtime = runtime.enter();
            keeper.run(&inbox);
            drop(removing);
        })?;
        let files = Self { records: Some(records), removed, unlisted, thread: Some(thread) };
        Ok(Some((ControlSocket(listeners), files)))
    }

    /// Queues a record for the lock file.
    pub fn store(&self, record: Stored) {
        if let Some(records) = &self.records {
            let _ = records.send(record);
        }
    }

    /// Waits for a repair to find, for the second time in a row or later, that the files have no place to go back to.
    pub async fn seen_unlisted(&self) {
        self.unlisted.notified().await;
    }

    /// Removes the files, without blocking.
    pub async fn remove(mut self) {
        self.records = None;
        let _ = (&mut self.removed).await;
    }
}

impl ControlSocket {
    /// Waits for a client, on whichever listener has the socket's path now.
    pub async fn accept(&mut self) -> io::Result<Channel> {
        loop {
            let listener = self.0.borrow_and_update().clone();
            tokio::select! {
                client = listener.accept() => return client,
                Ok(()) = self.0.changed() => {}
            }
        }
    }
}

impl Drop for TunnelFiles {
    fn drop(&mut self) {
        self.records = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Keeper {
    fn run(mut self, inbox: &mpsc::Receiver<Stored>) {
        let mut was_unlisted = false;
        loop {
            match inbox.recv_timeout(REPAIR_INTERVAL) {
                Ok(record) => {
                    self.record = record;
                    self.store();
                }
                Err(RecvTimeoutError::Timeout) => {
                    // After an error the next try may go better, and a line for each would fill the log.
                    let is_unlisted = matches!(self.repair(), Ok(false));
                    // A start that finds its port in use has the name for only a moment.
                    if is_unlisted && was_unlisted {
                        self.unlisted.notify_one();
                    }
                    was_unlisted = is_unlisted;
                }
                Err(RecvTimeoutError::Disconnected) => return self.remove(),
            }
        }
    }

    /// Appends the record to the lock file. A tunnel works without it, so a full disk is no error.
    fn store(&mut self) {
        // A write that failed may have left part of a line.
        let start = if self.is_stored { "" } else { "\n" };
        let appended = self.lock.append(format!("{start}{}", json_line(&self.record)).as_bytes());
        if self.is_stored
            && let Err(error) = &appended
        {
            debug!("can't store the tunnel's record: {error}");
        }
        self.is_stored = appended.is_ok();
    }

    /// Puts back whatever is missing. Gives `false` if the folder has no place, or another tunnel has taken the name.
    fn repair(&mut self) -> io::Result<bool> {
        if !self.lock.is_in_place() {
            let Some(folder) = self.lock_path.parent() else { return Ok(false) };
            if !may_make_again(folder)? {
                return Ok(false);
            }
            os::make_private_folder(folder)?;
            let Some(lock) = LockFile::acquire(&self.lock_path)? else { return Ok(false) };
            // It is dropped with its file gone, so it leaves the new one alone.
            self.lock = lock;
            self.is_stored = false;
        }
        if !self.is_stored {
            self.store();
        }
        let listener = self.listeners.borrow().clone();
        if let Some(listener) = listener.restore()? {
            debug!("put back the control socket, which had gone");
            self.listeners.send_replace(Arc::new(listener));
        }
        Ok(true)
    }

    /// Removes the files, and the log too if it is empty. The lock goes last, since it frees the name.
    fn remove(self) {
        if let Some(log) = &self.record.record.log
            && fs::metadata(log).is_ok_and(|file| file.len() == 0)
        {
            let _ = fs::remove_file(log);
        }
        drop(self.listeners);
        drop(self.lock);
    }
}

/// Whether what holds the registry's folder is still there. That is the home, or else `XDG_STATE_HOME`, which is two
/// levels up. Neither is ours to bring back.
fn may_make_again(folder: &Path) -> io::Result<bool> {
    if let Some(home) = std::env::home_dir()
        && folder.starts_with(&home)
    {
        return home.try_exists();
    }
    match folder.ancestors().nth(2) {
        Some(state_home) => state_home.try_exists(),
        None => Ok(false),
    }
}
