//! Tells when hyper has written the whole of a request, which it doesn't say itself.
//!
//! It drops a body once the last of it is in its buffer, and flushes the writer once that buffer is empty. After an
//! error in the body, it does not flush.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::io::AsyncWrite;
use tokio_util::sync::CancellationToken;

/// The progress of one request, whose body and writer must both be watched.
#[derive(Clone, Default)]
pub struct RequestProgress {
    body_ended: CancellationToken,
    written: CancellationToken,
}

/// A writer whose flushes are watched.
pub struct WatchedWriter<W> {
    writer: W,
    progress: RequestProgress,
}

impl RequestProgress {
    pub fn watch_body(&self, body: Incoming) -> impl Body<Data = Bytes, Error = hyper::Error> + use<> {
        holding(self.body_ended.clone().drop_guard(), body)
    }

    pub fn watch_writer<W>(&self, writer: W) -> WatchedWriter<W> {
        WatchedWriter { writer, progress: self.clone() }
    }

    /// Waits until the request's last byte has been written. For a body that is cut short, that is never.
    pub async fn written(&self) {
        self.written.cancelled().await;
    }
}

/// A body that keeps `value` until hyper has done with it.
pub fn holding<T, B: Body>(value: T, body: B) -> impl Body<Data = B::Data, Error = B::Error> {
    body.map_err(move |error| {
        let _held = &value;
        error
    })
}

impl<W: AsyncWrite + Unpin> AsyncWrite for WatchedWriter<W> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.writer).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.writer).poll_flush(cx))?;
        if self.progress.body_ended.is_cancelled() {
            self.progress.written.cancel();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_shutdown(cx)
    }
}
