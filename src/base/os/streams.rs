//! This process's stdin, stdout and stderr, for async code.
//!
//! Tokio's own fail on a stream that another program has made non-blocking, as rsync, ssh and Node.js do. These wait.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::task::{JoinHandle, spawn_blocking};

use super::Output;
use super::platform::input::read_stdin;

/// The most that one read or write holds in memory.
const MAX_BLOCK: usize = 256 << 10;

/// A reader of stdin. A read that is cancelled goes on, and the next one returns its bytes.
#[derive(Default)]
pub struct Stdin {
    reading: Option<JoinHandle<io::Result<Bytes>>>,
    unread: Bytes,
}

/// A writer to stdout or stderr. A write only starts the work, so flush to learn how it went.
pub struct OutputWriter {
    output: Output,
    writing: Option<JoinHandle<io::Result<()>>>,
}

pub fn stdin() -> Stdin {
    Stdin::default()
}

pub fn stdout() -> OutputWriter {
    OutputWriter { output: Output::Stdout, writing: None }
}

pub fn stderr() -> OutputWriter {
    OutputWriter { output: Output::Stderr, writing: None }
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() && buffer.remaining() > 0 {
            let limit = buffer.remaining().min(MAX_BLOCK);
            let reading = self.reading.get_or_insert_with(|| spawn_blocking(move || read_block(limit)));
            let outcome = ready!(Pin::new(reading).poll(cx));
            self.reading = None;
            self.unread = outcome??;
        }
        let len = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread[..len]);
        self.unread.advance(len);
        Poll::Ready(Ok(()))
    }
}

fn read_block(limit: usize) -> io::Result<Bytes> {
    let mut block = vec![0; limit];
    let len = read_stdin(&mut block)?;
    block.truncate(len);
    Ok(block.into())
}

impl OutputWriter {
    /// Writes all of `bytes`, and waits until they have left this process.
    pub async fn write_now(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes).await?;
        self.flush().await
    }
}

impl AsyncWrite for OutputWriter {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(cx))?;
        let len = bytes.len().min(MAX_BLOCK);
        let block = bytes[..len].to_vec();
        let output = self.output;
        self.writing = Some(spawn_blocking(move || output.try_write_all(&block)));
        Poll::Ready(Ok(len))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(writing) = &mut self.writing else { return Poll::Ready(Ok(())) };
        let outcome = ready!(Pin::new(writing).poll(cx));
        self.writing = None;
        Poll::Ready(outcome?)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_flush(cx))?;
        Poll::Ready(self.output.close())
    }
}
