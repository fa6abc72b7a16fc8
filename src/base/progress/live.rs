//! Lines that follow a changing state, and that cost nothing while it stays the same.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{REFRESH, View};
use crate::base::os::TerminalChanges;
use crate::base::report::Line;

/// A state that can be shown, with rates that must be measured.
pub trait LiveLines {
    fn lines(&self) -> Vec<Line>;
    /// Whether every rate is zero, so that the lines stay the same until [`changed`](Self::changed) returns.
    fn is_idle(&self) -> bool;
    async fn changed(&self);
    /// Measures the rates over the time since it was last called.
    fn measure(&mut self, elapsed: Duration);
}

/// Keeps the lines of `state` on the terminal, until the future is dropped.
pub async fn show_live(state: impl LiveLines) -> Infallible {
    let Some(view) = View::open() else { return pending().await };
    let Ok(mut terminal_changes) = TerminalChanges::watch() else { return pending().await };
    let terminal_changed = async || {
        terminal_changes.next().await;
    };
    keep_current(state, view, terminal_changed).await
}

async fn keep_current(
    mut state: impl LiveLines,
    mut view: View,
    mut terminal_changed: impl AsyncFnMut(),
) -> Infallible {
    loop {
        view.draw(state.lines());
        if state.is_idle() {
            tokio::select! {
                () = state.changed() => {}
                () = terminal_changed() => view.invalidate(),
            }
            view.draw(state.lines());
        }
        let since = Instant::now();
        sleep(REFRESH).await;
        state.measure(since.elapsed());
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::mpsc;

    use tokio::sync::Notify;

    use super::*;
    use crate::base::progress::span;

    const HOUR: Duration = Duration::from_secs(3600);

    /// A state that is always idle, and that counts how often a timer has run out for it.
    #[derive(Default)]
    struct IdleState {
        text: Cell<&'static str>,
        change: Notify,
        measurements: Cell<u32>,
    }

    impl LiveLines for &IdleState {
        fn lines(&self) -> Vec<Line> {
            vec![vec![span(self.text.get(), None)]]
        }

        fn is_idle(&self) -> bool {
            true
        }

        async fn changed(&self) {
            self.change.notified().await;
        }

        fn measure(&mut self, _: Duration) {
            self.measurements.update(|count| count + 1);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_state_sets_no_timer_and_is_drawn_only_when_it_or_the_terminal_changes() {
        let state = IdleState { text: "ready".into(), ..IdleState::default() };
        let resized = Notify::new();
        let (sender, drawn) = mpsc::channel();
        let view = View::new(move |lines| sender.send(lines[0][0].text.clone()).unwrap());
        let drawn_in_an_hour = async || {
            sleep(HOUR).await;
            Vec::from_iter(drawn.try_iter())
        };
        let script = async {
            assert_eq!(drawn_in_an_hour().await, ["ready"]);
            assert_eq!(state.measurements.get(), 0);

            resized.notify_one();
            assert_eq!(drawn_in_an_hour().await, ["ready"]);
            state.change.notify_one();
            assert!(drawn_in_an_hour().await.is_empty());
            state.text.set("resuming");
            state.change.notify_one();
            assert_eq!(drawn_in_an_hour().await, ["resuming"]);
            assert_eq!(state.measurements.get(), 3);
        };
        tokio::select! {
            () = script => {}
            never = keep_current(&state, view, async || resized.notified().await) => match never {},
        }
    }
}
