//! The one clock of the byte's path.

use std::time::Instant;

/// The present time on tokio's clock, for state machines that are handed the time.
///
/// Tests pause that clock, and so play hours in milliseconds. `Instant::elapsed` would read the real one.
pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}
