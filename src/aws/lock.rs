//! Locks by which processes take turns to get credentials, so that many make one call and ask one question.
//!
//! A holder may wait minutes for its user, so there is no time limit. It keeps touching the file instead, and one that
//! stops doing so, as a suspended process does, is no longer waited for.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use tokio::time::sleep;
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
        for file in folder().into_iter().flat_map(fs::read_dir).flatten().flatten() {
            let touched = file.metadata().and_then(|it| it.modified());
            if touched.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEEP_UNUSED_FOR)) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

async fn wait_for(file: &File) -> Option<()> {
    let start = Instant::now();
    let (mut touched, mut last_sign, mut has_said) = (None, start, false);
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {}
            outcome => return outcome.ok(),
        }
        let now_touched = file.metadata().and_then(|it| it.modified()).ok();
        if now_touched != touched {
            (touched, last_sign) = (now_touched, Instant::now());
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
