//! Records what a test's own thread tells the user.

use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::dispatcher::DefaultGuard;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};

/// The status lines and warnings since it was started.
pub struct TestLog {
    text: Arc<Mutex<String>>,
    _recording: DefaultGuard,
    /// A second subscriber. With only one, `tracing` turns a message off for good if another thread reaches it first.
    _other: Dispatch,
}

struct LogRecorder(Arc<Mutex<String>>);

impl TestLog {
    pub fn start() -> Self {
        let text = Arc::<Mutex<String>>::default();
        let other = Dispatch::new(NoSubscriber::new());
        let recording = tracing::subscriber::set_default(LogRecorder(text.clone()));
        Self { text, _recording: recording, _other: other }
    }

    pub fn text(&self) -> String {
        self.text.lock().clone()
    }
}

impl Subscriber for LogRecorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= Level::INFO
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, message: &dyn Debug| *self.0.lock() += &format!("{message:?}\n"));
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
