//! A progress bar, with the rate and the time left.

use std::cell::Cell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{REFRESH, View, size, span};
use crate::base::report::{Colour, Line};

const WIDTH: usize = 24;
/// How many refreshes the rate is measured over, since bytes are counted in large steps.
const SAMPLES: usize = 20;

/// How many bytes or other things are done, of how many.
pub struct ProgressBar {
    done: Cell<u64>,
    total: u64,
    /// What is counted, in the plural, unless it is bytes.
    things: Option<&'static str>,
}

impl ProgressBar {
    pub fn new(done: u64, total: u64) -> Self {
        Self { done: done.into(), total, things: None }
    }

    pub fn counting(total: u64, things: &'static str) -> Self {
        Self { done: 0.into(), total, things: Some(things) }
    }

    pub fn done(&self) -> u64 {
        self.done.get()
    }

    pub fn advance(&self, count: u64) {
        self.done.update(|done| done + count);
    }

    fn line(&self, per_second: f64) -> Line {
        let fraction = self.done() as f64 / self.total.max(1) as f64;
        let filled = (fraction * WIDTH as f64) as usize;
        let mut text = format!(" {:3}%  ", (fraction * 100.0) as u8);
        text += &match self.things {
            Some(things) => format!("{} of {} {things}", self.done(), self.total),
            None => format!("{:>6} of {}", size(self.done()), size(self.total)),
        };
        // With no rate yet, this is not a finite number.
        let seconds_left = (self.total - self.done()) as f64 / per_second;
        if let Ok(left) = Duration::try_from_secs_f64(seconds_left.ceil()) {
            if self.things.is_none() {
                text += &format!("  {:>6}/s", size(per_second as u64));
            }
            text += &format!("  {} left", humantime::format_duration(left));
        }
        let full = "━".repeat(filled);
        let empty = "─".repeat(WIDTH - filled);
        vec![span(full, Some(Colour::Green)), span(empty, Some(Colour::Faint)), span(text, None)]
    }
}

/// Shows `progress` until `work` is done.
pub async fn with_progress<T>(progress: &ProgressBar, work: impl Future<Output = T>) -> T {
    tokio::select! {
        biased;
        output = work => output,
        never = show(progress) => match never {},
    }
}

async fn show(progress: &ProgressBar) -> Infallible {
    let Some(mut view) = View::open() else { return pending().await };
    let mut samples = VecDeque::new();
    loop {
        samples.push_front((Instant::now(), progress.done()));
        samples.truncate(SAMPLES);
        let (since, before) = samples[samples.len() - 1];
        let per_second = (progress.done() - before) as f64 / since.elapsed().as_secs_f64();
        view.draw(vec![progress.line(per_second)]);
        sleep(REFRESH).await;
    }
}
