//! What a local client has sent, on its way to a stream.

use std::cell::Cell;
use std::collections::VecDeque;
use std::future::{pending, poll_fn};
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::ready;
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};

use super::burst::{BULK, BurstReader, LONG_PAUSE};
use super::verdict::ClientError;
use crate::base::os::{ClientReader, Presence};
use crate::tunnel::transport::stream::RemoteStream;

pub const READ_SIZE: usize = 8 * 1024;

/// How far one client, and all together, may be read ahead of their streams.
const MAX_READ_AHEAD: usize = 8 << 20;
const MAX_TOTAL_READ_AHEAD: usize = 16 << 20;

/// How many times to wait for the pause that ends a burst.
const MAX_BURST_CHECKS: u32 = 10;

/// The most that is read from a client at a stop. Its kernel holds less, so one with more to come is still sending.
pub const MAX_REMAINING: usize = 16 << 20;

// One thread carries all of a process's connections.
thread_local! {
    static TOTAL_READ_AHEAD: Cell<usize> = const { Cell::new(0) };
    /// The limit on how many clients are being read as far as [`MAX_REMAINING`] at once.
    static LARGE_READ_PERMITS: Arc<Semaphore> = Arc::new(Semaphore::new(2));
}

/// A client's reader, with the bytes that have been read from it but not passed on.
pub struct ClientInput<R> {
    reader: BurstReader<R>,
    buffer: Buffer,
    /// How it ended, once it has.
    end: Option<Result<(), ClientError>>,
    /// Bytes read in all.
    total: u64,
    /// Bytes that came after the stream had closed.
    dropped: usize,
    last_read_at: Option<Instant>,
}

/// How much a client has sent, and how that ended.
#[derive(Debug, Clone)]
pub struct InputSummary {
    /// The bytes read in all.
    pub total: u64,
    /// How many of those no stream has taken.
    pub unsent: usize,
    /// Whether the last of them came in bulk, with no pause after it.
    pub ended_in_bulk: bool,
    pub has_ended: bool,
    pub error: Option<ClientError>,
}

/// What a client turned out to be doing, when the rest of its input was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputState {
    Ended,
    Idle,
    StillSending,
}

/// Bytes that count towards [`TOTAL_READ_AHEAD`].
#[derive(Default)]
struct Buffer(VecDeque<u8>);

impl<R: ClientReader> ClientInput<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader: BurstReader::new(reader),
            buffer: Buffer::default(),
            end: None,
            total: 0,
            dropped: 0,
            last_read_at: None,
        }
    }

    pub fn summary(&self) -> InputSummary {
        InputSummary {
            total: self.total,
            unsent: self.buffer.0.len() + self.dropped,
            ended_in_bulk: self.reader.is_in_bulk(),
            has_ended: self.end.is_some(),
            error: self.end.clone().and_then(Result::err),
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.end, Some(Err(_)))
    }

    pub fn presence(&self) -> Presence {
        self.reader.presence()
    }

    /// When the client last sent something.
    pub fn last_read_at(&self) -> Option<Instant> {
        self.last_read_at
    }

    /// Reads the start of the input, for a client that has no stream yet. Returns only if the input ends.
    pub async fn read_start(&mut self) {
        while self.wants_more(false) {
            self.read().await;
        }
        if self.end.is_none() {
            pending().await
        }
    }

    /// Moves input to `stream` until it ends or fails. It is safe to cancel.
    ///
    /// A client that closes its socket with output unread, or is sent some afterwards, has its kernel drop the input
    /// that we have yet to read. So one that is being sent output should `read_ahead` of the stream.
    pub async fn copy_to(&mut self, stream: &impl RemoteStream, read_ahead: bool) {
        while !self.has_failed() {
            let has_some = !self.buffer.0.is_empty();
            let wants_more = self.wants_more(read_ahead);
            tokio::select! {
                biased;
                () = stream.has_room(), if has_some => self.pass_on(stream),
                () = self.read(), if wants_more => {}
                else => break,
            }
        }
    }

    /// Reads ahead for a moment if the client is in the middle of a burst. One that is about to close its socket
    /// then does so with no output unread, and with nothing left in its kernel.
    pub async fn let_burst_end(&mut self, stream: &impl RemoteStream) {
        for _ in 0..MAX_BURST_CHECKS {
            let pause = if self.buffer.0.is_empty() { self.reader.rest_of_pause() } else { LONG_PAUSE };
            if pause.is_zero() || !self.wants_more(true) {
                return;
            }
            let before = self.total;
            let _ = timeout(pause, self.copy_to(stream, true)).await;
            if self.total == before {
                return;
            }
        }
    }

    /// Moves to `stream` what has been read, and reads no more.
    pub async fn flush_to(&mut self, stream: &impl RemoteStream) {
        while !self.buffer.0.is_empty() {
            stream.has_room().await;
            self.pass_on(stream);
        }
    }

    /// Reads all that the client has written so far. Only that shows whether it has finished, since the end of its
    /// input waits in the kernel behind the rest. It counts as idle once no bulk has come for `idle_after`.
    pub async fn read_remaining(&mut self, idle_after: Duration) -> InputState {
        let start = self.total;
        let mut idle_at = Instant::now() + idle_after;
        let mut permit = None;
        while self.end.is_none() {
            let before = self.total;
            tokio::select! {
                biased;
                () = self.read() => {}
                () = sleep_until(idle_at) => return InputState::Idle,
            }
            let read_so_far = (self.total - start) as usize;
            if read_so_far >= MAX_REMAINING {
                return InputState::StillSending;
            }
            let needs_permit = read_so_far >= BULK && permit.is_none();
            if needs_permit {
                permit = Some(LARGE_READ_PERMITS.with(Arc::clone).acquire_owned().await);
            }
            if needs_permit || self.total - before >= READ_SIZE as u64 {
                idle_at = Instant::now() + idle_after;
            }
        }
        InputState::Ended
    }

    fn wants_more(&self, read_ahead: bool) -> bool {
        let len = self.buffer.0.len();
        let has_room = len + READ_SIZE <= MAX_READ_AHEAD && TOTAL_READ_AHEAD.get() < MAX_TOTAL_READ_AHEAD;
        self.end.is_none() && (len <= READ_SIZE || (read_ahead && has_room))
    }

    async fn read(&mut self) {
        // The space lasts for one poll, so an idle connection holds none.
        let read = poll_fn(|cx| {
            let mut space = [MaybeUninit::uninit(); READ_SIZE];
            let mut space = ReadBuf::uninit(&mut space);
            ready!(Pin::new(&mut self.reader).poll_read(cx, &mut space))?;
            self.buffer.push(space.filled());
            io::Result::Ok(space.filled().len()).into()
        });
        match read.await {
            Ok(0) => self.end = Some(Ok(())),
            Ok(len) => {
                self.total += len as u64;
                self.last_read_at = Some(Instant::now());
            }
            Err(error) => self.end = Some(Err(error.into())),
        }
    }

    fn pass_on(&mut self, stream: &impl RemoteStream) {
        let (front, _) = self.buffer.0.as_slices();
        let len = front.len().min(READ_SIZE);
        if !stream.queue(&front[..len]) {
            self.dropped += len;
        }
        self.buffer.consume(len);
    }
}

impl Buffer {
    fn push(&mut self, data: &[u8]) {
        TOTAL_READ_AHEAD.set(TOTAL_READ_AHEAD.get() + data.len());
        self.0.extend(data);
    }

    fn consume(&mut self, len: usize) {
        TOTAL_READ_AHEAD.set(TOTAL_READ_AHEAD.get() - len);
        self.0.drain(..len);
        // An idle connection keeps no buffer.
        if self.0.is_empty() {
            self.0 = VecDeque::new();
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.consume(self.0.len());
    }
}
