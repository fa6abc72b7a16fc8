//! Notices that the machine has slept, or that this process was stopped and continued.
//!
//! Timers stand still during sleep, so nothing else would suspect the link until its next routine ping.

use std::sync::{LazyLock, Once};

use tokio::sync::watch;
use tracing::debug;

use super::platform::wake::watch_for_waking;

static WAKE_UPS: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Returns a channel that changes each time we wake. Setting the clock may change it too, which costs one ping.
pub fn wake_ups() -> watch::Receiver<()> {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        tokio::spawn(async {
            if let Err(error) = watch_for_waking(woke).await {
                debug!("can't watch for the machine waking: {error}");
            }
        });
    });
    WAKE_UPS.subscribe()
}

fn woke() {
    WAKE_UPS.send_replace(());
}
