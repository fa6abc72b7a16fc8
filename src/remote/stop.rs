//! What the ways of running a command share when it is interrupted.

use std::time::Duration;

use crate::base::os::StopRequests;

pub const CTRL_C: u8 = 0x03;

/// The wait between the end of stdin and telling the command so. A signal that has ended the writer of stdin is on its
/// way to us too, and must be seen first.
pub const SIGNAL_TIME: Duration = Duration::from_millis(20);

const INTERRUPT_TIME: Duration = Duration::from_secs(5);

/// Gives a command that has been interrupted a moment for its last `output`, unless we are asked to stop again.
pub async fn await_interrupted(output: impl Future, stops: &mut StopRequests) {
    tokio::select! {
        _ = output => {}
        _ = stops.next() => {}
        () = tokio::time::sleep(INTERRUPT_TIME) => {}
    }
}
