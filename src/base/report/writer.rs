//! A bounded queue of text, which a thread of its own writes, so that a reader who stops holds up nothing else.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::base::os::Output;

/// How long a flush waits for a reader that takes nothing.
const STALL_TIME: Duration = Duration::from_secs(3);
/// How long a flush waits for a reader that is slow.
const LONGEST_FLUSH: Duration = Duration::from_secs(30);
const PROGRESS_CHECK: Duration = Duration::from_millis(100);

/// A line's rank, which decides how full the queue may be before it is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinePriority {
    Verbose,
    Normal,
    /// An error, which is never dropped. Each ends a tunnel or the process, so there are few.
    Error,
}

/// The queue for one stream or file. Its thread starts with the first line.
pub struct QueuedWriter {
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
    entries: VecDeque<QueuedPiece>,
    bytes: usize,
    last_id: u64,
    has_thread: bool,
}

struct QueuedPiece {
    id: u64,
    piece: Piece,
}

impl QueuedWriter {
    pub fn new(output: Option<Output>, write: impl Fn(Piece) + Send + Sync + 'static) -> Self {
        Self { output, write: Box::new(write), queue: Mutex::default(), changed: Condvar::new() }
    }

    /// Queues `text`, or counts it as dropped. An empty text only asks for something to be rendered.
    pub fn push(&'static self, priority: LinePriority, text: String) {
        let mut queue = self.queue.lock();
        if text.is_empty() && queue.entries.len() > 1 {
            return;
        }
        if queue.has_room(priority) {
            queue.add(Piece::Text(text));
        } else if !text.is_empty() {
            queue.count_dropped_line();
        }
        // If the thread can't start, the lines stay queued and the next one tries again.
        if !queue.has_thread {
            queue.has_thread = thread::Builder::new().spawn(|| self.run()).is_ok();
        }
        self.changed.notify_all();
    }

    pub fn is_idle(&self) -> bool {
        self.queue.lock().entries.is_empty()
    }

    /// Whether any line is queued behind the one that is being written.
    pub fn has_more_lines(&self) -> bool {
        let is_line = |entry: &QueuedPiece| !matches!(&entry.piece, Piece::Text(text) if text.is_empty());
        self.queue.lock().entries.iter().skip(1).any(is_line)
    }

    /// Blocks until what is queued now has been written. Returns false if the reader was given up on.
    #[expect(clippy::disallowed_methods, reason = "it blocks its thread, in real time")]
    pub fn flush(&self) -> bool {
        let mut queue = self.queue.lock();
        let last_id = queue.last_id;
        let start = Instant::now();
        let mut last_position = None;
        let mut progressed_at = start;
        while let Some(first) = queue.entries.front()
            && first.id <= last_id
        {
            let position = Some((first.id, self.output.and_then(Output::unread)));
            if position != last_position {
                last_position = position;
                progressed_at = Instant::now();
            }
            if progressed_at.elapsed() > STALL_TIME || start.elapsed() > LONGEST_FLUSH {
                return false;
            }
            self.changed.wait_for(&mut queue, PROGRESS_CHECK);
        }
        true
    }

    fn run(&self) {
        let mut queue = self.queue.lock();
        loop {
            let Some(first) = queue.entries.front() else {
                self.changed.wait(&mut queue);
                continue;
            };
            let piece = first.piece.clone();
            let size = piece.size();
            MutexGuard::unlocked(&mut queue, || (self.write)(piece));
            queue.entries.pop_front();
            queue.bytes -= size;
            self.changed.notify_all();
        }
    }
}

impl Queue {
    /// Whether a line fits. Once lines are being dropped, half of the room must come free, so that gaps are few.
    fn has_room(&self, priority: LinePriority) -> bool {
        let limit = match priority {
            LinePriority::Verbose => 256 << 10,
            LinePriority::Normal => 1 << 20,
            LinePriority::Error => usize::MAX,
        };
        let is_dropping = self.entries.back().is_some_and(|last| matches!(last.piece, Piece::Dropped(_)));
        if is_dropping { self.bytes < limit / 2 } else { self.bytes < limit }
    }

    fn add(&mut self, piece: Piece) {
        self.last_id += 1;
        self.bytes += piece.size();
        self.entries.push_back(QueuedPiece { id: self.last_id, piece });
    }

    /// Adds one to the count at the end of the queue, or starts a count there.
    fn count_dropped_line(&mut self) {
        // The first entry may be being written, so it is too late to change.
        let last = self.entries.iter_mut().skip(1).next_back();
        match last {
            Some(QueuedPiece { piece: Piece::Dropped(count), .. }) => *count += 1,
            _ => self.add(Piece::Dropped(1)),
        }
    }
}

impl Piece {
    fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Dropped(_) => 0,
        }
    }
}
