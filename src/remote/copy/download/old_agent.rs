//! The warning that an old agent keeps a copy of every download on the target's disk.

use std::time::Duration;

use tokio::time::timeout;
use tracing::warn;

use crate::remote::CommandLauncher;

/// The first agent that, by default, keeps no output on its disk while logging is off.
const FIRST_TO_KEEP_NOTHING: [u32; 4] = [3, 3, 987, 0];
/// The size from which a download may fill a small disk.
const LARGE: u64 = 100_000_000;
const LOOK_UP_TIME: Duration = Duration::from_secs(2);

/// Warns before a download of `size` bytes, if that is large and the agent is known to be old.
pub async fn warn_if_it_keeps_output(launcher: &CommandLauncher, size: u64) {
    if size < LARGE {
        return;
    }
    let Ok(Some(version)) = timeout(LOOK_UP_TIME, launcher.agent_version()).await else { return };
    let parts: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
    if parts.is_ok_and(|parts| parts[..] < FIRST_TO_KEEP_NOTHING[..]) {
        warn!(
            "agent {version} keeps a copy of this download on the target's disk for 14 days, which 3.3.987.0 and \
             later don't"
        );
    }
}
