//! Locks by which processes take turns to get credentials, so that many make one call and ask one question.
//!
//! A holder may wait minutes for its user, so there is no time limit. It keeps touching the file instead, and one that
//! stops doing so, as a suspended process does, is no longer waited for.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, info};

use crate::base::os;

const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const TOUCH_INTERVAL: Duration = Duration::from_secs(1);
/// How long a holder that gives no sign of life is waited for.
const PATIENCE: Duration = Duration::from_secs(10);
const MENTION_AFTER: Duration = Duration::from_secs(5);
const KEEP_UNUSED_FOR: Duration = Duration::from_secs(24 * 3600);

/// A lock, which is held until it is dropped.
pub struct Lock {
    _touching: AbortOnDropHandle<()>,
}

impl Lock {
    /// Waits for the lock of this name. Gives `None` if it can't be had, which at worst costs a second call.
    pub async fn take(name: &str) -> Option<Self> {
        let folder = folder()?;
        fs::create_dir_all(&folder).ok()?;
        let file = os::append_privately(&folder.join(name)).ok()?;
        wait_for(&file).await?;
        let touching = tokio::spawn(async move {
            loop {
                let _ = file.set_modified(SystemTime::now());
                sleep(TOUCH_INTERVAL).await;
            }
        });
        Some(Self { _touching: AbortOnDropHandle::new(touching) })
    }

    /// Removes the files of locks that nobody has taken for a day.
    pub fn remove_unused() {
        let Some(folder) = folder() else { return };
        let Ok(files) = fs::read_dir(folder) else { return };
        for file in files.flatten() {
            let touched = file.metadata().and_then(|it| it.modified());
            if touched.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEEP_UNUSED_FOR)) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

/// Locks the file, unless its holder stops touching it or it can't be locked at all.
async fn wait_for(file: &File) -> Option<()> {
    let start = Instant::now();
    let mut touched = None;
    let mut last_sign = start;
    let mut has_said = false;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            outcome => return outcome.ok(),
        }
        let now_touched = file.metadata().and_then(|it| it.modified()).ok();
        if now_touched != touched {
            touched = now_touched;
            last_sign = Instant::now();
        } else if last_sign.elapsed() > PATIENCE {
            debug!("going on without the other process, which seems to be suspended");
            return None;
        }
        if !has_said && start.elapsed() > MENTION_AFTER {
            info!("Waiting for another ssm-tunnel, which is getting the same credentials.");
            has_said = true;
        }
        sleep(RETRY_INTERVAL).await;
    }
}

/// The locks' folder, which is apart from the AWS CLI's caches.
fn folder() -> Option<PathBuf> {
    Some(os::Folder::Cache.ours()?.join("locks"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::log;

    #[tokio::test(start_paused = true)]
    async fn a_holder_is_waited_for_while_it_touches_the_file_and_only_a_while_longer() {
        log::begin();
        let path = tempfile::NamedTempFile::new().unwrap();
        let holder = path.reopen().unwrap();
        holder.lock().unwrap();
        let waiter = path.reopen().unwrap();
        let touch_for_a_minute = async {
            for second in 1..=60 {
                sleep(TOUCH_INTERVAL).await;
                holder.set_modified(SystemTime::now() + Duration::from_secs(2 * second)).unwrap();
            }
        };
        let start = Instant::now();
        let (locked, ()) = tokio::join!(wait_for(&waiter), touch_for_a_minute);
        assert_eq!(locked, None);
        assert_eq!(start.elapsed().as_secs(), 70);
        log::assert_told("Waiting for another", 1);

        holder.unlock().unwrap();
        assert_eq!(wait_for(&waiter).await, Some(()));
    }
}
