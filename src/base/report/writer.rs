//! A bounded queue of text, which a thread of its own writes, so that a reader who stops holds up nothing else.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::os::Output;

/// How long a flush waits for a reader that takes nothing.
const STALL_TIME: Duration = Duration::from_secs(1);
const STALL_TIME_FOR_ERRORS: Duration = Duration::from_secs(3);
/// How long a flush waits for a slow reader before it drops everything but errors.
const ERRORS_ONLY_AFTER: Duration = Duration::from_secs(10);
const LONGEST_FLUSH: Duration = Duration::from_secs(30);
const PROGRESS_CHECK: Duration = Duration::from_millis(100);

/// A line's rank, which decides how full the queue may be before it is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Verbose,
    Normal,
    /// An error, which is never dropped. Each ends a tunnel or the process, so there are few.
    Error,
}

/// The queue for one stream or file. Its thread starts with the first line.
pub struct Writer {
    /// The stream, if it has a reader whose progress can be watched.
    output: Option<Output>,
    write: Box<dyn Fn(Piece) + Send + Sync>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// One write's worth of output.
#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// The number of lines that were dropped at this place.
    Dropped(u64),
}

#[derive(Default)]
struct Queue {
    /// What is yet to be written. The first stays here during its write.
    entries: VecDeque<Entry>,
    bytes: usize,
    last_id: u64,
    has_thread: bool,
}

struct Entry {
    id: u64,
    piece: Piece,
    priority: Priority,
}

impl Writer {
    pub fn new(output: Option<Output>, write: impl Fn(Piece) + Send + Sync + 'static) -> Self {
        Self { output, write: Box::new(write), queue: Mutex::default(), changed: Condvar::new() }
    }

    /// Queues `text`, or counts it as dropped. An empty text only asks for something to be rendered.
    pub fn push(&'static self, priority: Priority, text: String) {
        let mut queue = self.lock();
        if text.is_empty() && queue.entries.len() > 1 {
            return;
        }
        queue.last_id += 1;
        let (entry, has_room) =
            (Entry { id: queue.last_id, piece: Piece::Text(text), priority }, queue.has_room(priority));
        queue.add(entry, has_room);
        self.wake(queue);
    }

    pub fn is_idle(&self) -> bool {
        self.lock().entries.is_empty()
    }

    /// Whether any line is queued behind the one that is being written.
    pub fn has_more_lines(&self) -> bool {
        let is_line = |entry: &Entry| !matches!(&entry.piece, Piece::Text(text) if text.is_empty());
        self.lock().entries.iter().skip(1).any(is_line)
    }

    /// Blocks until what is queued now has been written. Returns false if the reader was given up on.
    pub fn flush(&self) -> bool {
        let mut queue = self.lock();
        let (start, last_id) = (Instant::now(), queue.last_id);
        let (mut progress, mut progressed_at) = (None, start);
        while let Some(first) = queue.entries.front().filter(|first| first.id <= last_id) {
            let now = Some((first.id, self.output.and_then(Output::unread)));
            if progress != now {
                (progress, progressed_at) = (now, Instant::now());
            }
            let has_error = || queue.entries.iter().any(|entry| entry.priority == Priority::Error);
            let stalled = progressed_at.elapsed();
            if (stalled > STALL_TIME && (stalled > STALL_TIME_FOR_ERRORS || !has_error()))
                || start.elapsed() > LONGEST_FLUSH
            {
                return false;
            }
            if start.elapsed() > ERRORS_ONLY_AFTER {
                queue.keep_only_errors();
            }
            queue =
                self.changed.wait_timeout(queue, PROGRESS_CHECK).unwrap_or_else(PoisonError::into_inner).0;
        }
        true
    }

    /// Wakes the thread, starting it if need be. If it can't start, the lines stay queued and the next one tries again.
    fn wake(&'static self, mut queue: MutexGuard<'_, Queue>) {
        queue.has_thread = queue.has_thread || thread::Builder::new().spawn(|| self.run()).is_ok();
        self.changed.notify_all();
    }

    fn run(&self) {
        let mut queue = self.lock();
        loop {
            let Some(piece) = queue.entries.front().map(|entry| entry.piece.clone()) else {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(queue);
            (self.write)(piece);
            queue = self.lock();
            queue.bytes -= queue.entries.pop_front().map_or(0, |entry| entry.size());
            self.changed.notify_all();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    /// Whether a line fits. Once lines are being dropped, half of the room must come free, so that gaps are few.
    fn has_room(&self, priority: Priority) -> bool {
        let limit = match priority {
            Priority::Verbose => 256 << 10,
            Priority::Normal => 1 << 20,
            Priority::Error => usize::MAX,
        };
        let is_dropping = self.entries.back().is_some_and(|last| matches!(last.piece, Piece::Dropped(_)));
        self.bytes < if is_dropping { limit / 2 } else { limit }
    }

    /// Appends an entry, or unless it is to be kept, a count in its place.
    fn add(&mut self, mut entry: Entry, keep: bool) {
        if !keep {
            let count = match &entry.piece {
                Piece::Text(text) => u64::from(!text.is_empty()),
                Piece::Dropped(count) => *count,
            };
            if let Some(Entry { piece: Piece::Dropped(total), .. }) =
                self.entries.iter_mut().skip(1).next_back()
            {
                return *total += count;
            }
            if count > 0 {
                entry.piece = Piece::Dropped(count);
            }
        }
        self.bytes += entry.size();
        self.entries.push_back(entry);
    }

    fn keep_only_errors(&mut self) {
        self.bytes = 0;
        for (index, entry) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            let keep = index == 0 || entry.priority == Priority::Error;
            self.add(entry, keep);
        }
    }
}

impl Entry {
    fn size(&self) -> usize {
        match &self.piece {
            Piece::Text(text) => text.len(),
            Piece::Dropped(_) => 0,
        }
    }
}
