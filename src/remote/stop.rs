//! What the ways of running a command share when it is interrupted.

use std::time::Duration;

use tokio::time::{sleep, timeout};

pub const CTRL_C: u8 = 0x03;

/// The wait between the end of stdin and telling the command so. A signal that has ended the writer of stdin is on its
/// way to us too, and must be seen first.
pub const SIGNAL_TIME: Duration = Duration::from_millis(20);

/// How long a command has for its last output, once it has been interrupted.
const TIDY_TIME: Duration = Duration::from_secs(5);
/// How long the interrupt may take to reach it. That waits for a lost link and behind input, and a busy target is slow to
/// find the command's processes.
const REACH_TIME: Duration = Duration::from_secs(30);

/// Gives a command a moment for its last `output`, counted from when the interrupt has `reached` it. A `second_stop`
/// ends the wait.
pub async fn await_interrupted(reached: impl Future, output: impl Future, second_stop: impl Future) {
    let time_is_up = async {
        let _ = timeout(REACH_TIME, reached).await;
        sleep(TIDY_TIME).await;
    };
    tokio::select! {
        _ = output => {}
        _ = second_stop => {}
        () = time_is_up => {}
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::Instant;

    use super::*;

    /// How long a command that never ends is waited for.
    async fn wait(reached: impl Future, second_stop: impl Future) -> Duration {
        let start = Instant::now();
        await_interrupted(reached, pending::<()>(), second_stop).await;
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_interrupt_takes_nothing_from_the_time_to_tidy_up() {
        let reached = sleep(Duration::from_secs(8));
        assert_eq!(wait(reached, pending::<()>()).await, Duration::from_secs(13));
    }

    #[tokio::test(start_paused = true)]
    async fn an_interrupt_that_never_arrives_is_given_up_on() {
        assert_eq!(wait(pending::<()>(), pending::<()>()).await, Duration::from_secs(35));
    }

    #[tokio::test(start_paused = true)]
    async fn a_second_stop_ends_the_wait() {
        let second_stop = sleep(Duration::from_secs(1));
        assert_eq!(wait(pending::<()>(), second_stop).await, Duration::from_secs(1));
    }
}
