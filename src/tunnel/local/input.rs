//! What a local client has sent, on its way to a stream.

use std::collections::VecDeque;
use std::future::{pending, poll_fn};
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::ready;
use std::time::Duration;

use tokio::io::ReadBuf;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};

use crate::base::os::{ClientReader, Presence};
use crate::tunnel::transport::session::Stream;

pub const READ_SIZE: usize = 8 * 1024;
/// The size of a burst after which the client may have more waiting in its kernel.
pub const BULK: usize = 32 * 1024;

/// How far one client, and all together, may be read ahead of their streams.
const MAX_READ_AHEAD: (usize, usize) = (8 << 20, 16 << 20);
static READ_AHEAD: AtomicUsize = AtomicUsize::new(0);

/// How long a pause ends a burst, and how many times to wait for one.
const BURST_CHECKS: (Duration, u32) = (Duration::from_millis(50), 10);

/// The most that is read from a client at a stop. Its kernel holds less, so one with more to come is still sending.
const MAX_REST: usize = 16 << 20;
/// Limits how many clients are being read that far at once.
static LARGE_READ_PERMITS: Semaphore = Semaphore::const_new(2);

/// A client's reader, with the bytes that have been read from it but not passed on.
pub struct Input<R> {
    reader: R,
    buffer: Buffer,
    /// How it ended, once it has.
    end: Option<io::Result<()>>,
    /// Bytes read in all.
    total: u64,
    /// Bytes read since the client last had nothing more to give.
    burst: usize,
    /// Bytes that came after the stream had closed.
    dropped: usize,
}

/// What a client turned out to be doing, when the rest of its input was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputState {
    Ended,
    Idle,
    StillSending,
}

/// Bytes that count towards [`READ_AHEAD`].
#[derive(Default)]
struct Buffer(VecDeque<u8>);

impl<R: ClientReader> Input<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, buffer: Buffer::default(), end: None, total: 0, burst: 0, dropped: 0 }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// How many of the bytes that were read no stream has taken.
    pub fn unsent(&self) -> usize {
        self.buffer.0.len() + self.dropped
    }

    pub fn error(&self) -> Option<&io::Error> {
        self.end.as_ref()?.as_ref().err()
    }

    /// Whether the client is still there to read, once its input has ended.
    pub fn presence(&self) -> Presence {
        self.reader.presence()
    }

    /// Whether the last of the input came in bulk, with no pause after it.
    pub fn ended_in_bulk(&self) -> bool {
        self.burst >= BULK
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
    pub async fn copy_to(&mut self, stream: &Stream, read_ahead: bool) {
        while self.error().is_none() {
            let (has_some, wants_more) = (!self.buffer.0.is_empty(), self.wants_more(read_ahead));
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
    pub async fn let_burst_end(&mut self, stream: &Stream) {
        for _ in 0..BURST_CHECKS.1 {
            if self.buffer.0.is_empty() || !self.wants_more(true) {
                return;
            }
            let before = self.total;
            let _ = timeout(BURST_CHECKS.0, self.copy_to(stream, true)).await;
            if self.total == before {
                return;
            }
        }
    }

    /// Moves to `stream` what has been read, and reads no more.
    pub async fn flush_to(&mut self, stream: &Stream) {
        while !self.buffer.0.is_empty() {
            stream.has_room().await;
            self.pass_on(stream);
        }
    }

    /// Reads all that the client has written so far. Only that shows whether it has finished, since the end of its
    /// input waits in the kernel behind the rest. It counts as idle once no bulk has come for `idle_after`.
    pub async fn read_remaining(&mut self, idle_after: Duration) -> InputState {
        let (start, mut idle_at, mut permit) = (self.total, Instant::now() + idle_after, None);
        while self.end.is_none() {
            let before = self.total;
            tokio::select! {
                biased;
                () = self.read() => {}
                () = sleep_until(idle_at) => return InputState::Idle,
            }
            match (self.total - start) as usize {
                MAX_REST.. => return InputState::StillSending,
                BULK.. if permit.is_none() => permit = Some(LARGE_READ_PERMITS.acquire().await),
                _ if self.total - before < READ_SIZE as u64 => continue,
                _ => {}
            }
            idle_at = Instant::now() + idle_after;
        }
        InputState::Ended
    }

    fn wants_more(&self, read_ahead: bool) -> bool {
        let len = self.buffer.0.len();
        let has_room =
            len + READ_SIZE <= MAX_READ_AHEAD.0 && READ_AHEAD.load(Ordering::Relaxed) < MAX_READ_AHEAD.1;
        self.end.is_none() && (len <= READ_SIZE || (read_ahead && has_room))
    }

    async fn read(&mut self) {
        if self.burst >= BULK {
            // A read can also be put off to let other tasks run, so it takes a second try to show a pause.
            tokio::select! {
                biased;
                () = self.read_once() => return,
                () = tokio::task::yield_now() => self.burst = 0,
            }
        }
        self.read_once().await;
    }

    async fn read_once(&mut self) {
        // The space lasts for one poll, so an idle connection holds none.
        let read = poll_fn(|cx| {
            let mut space = [MaybeUninit::uninit(); READ_SIZE];
            let mut space = ReadBuf::uninit(&mut space);
            ready!(Pin::new(&mut self.reader).poll_read(cx, &mut space))?;
            self.buffer.push(space.filled());
            io::Result::Ok(space.filled().len()).into()
        });
        match read.await {
            Ok(len @ 1..) => (self.total, self.burst) = (self.total + len as u64, self.burst + len),
            end => self.end = Some(end.map(drop)),
        }
    }

    fn pass_on(&mut self, stream: &Stream) {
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
        READ_AHEAD.fetch_add(data.len(), Ordering::Relaxed);
        self.0.extend(data);
    }

    fn consume(&mut self, len: usize) {
        READ_AHEAD.fetch_sub(len, Ordering::Relaxed);
        if len == self.0.len() { self.0 = VecDeque::new() } else { drop(self.0.drain(..len)) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.consume(self.0.len());
    }
}
