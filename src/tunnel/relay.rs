//! Copies bytes between a local connection and its stream.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::protocol::StreamEnd;
use crate::session::Stream;

const READ_BUFFER: usize = 8 * 1024;

/// How long a reader gets to take what arrived before its session was lost. It is going to be reset either
/// way, and a stalled one must not hold on to a dead session's memory.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub enum Relayed {
    Ended(StreamEnd),
    ReadFailed(io::Error),
    WriteFailed(io::Error),
}

/// Returns when the stream has ended and its output is written. The end of local input is not the end: the
/// reply is still to come.
pub async fn relay(
    stream: &Stream,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin,
) -> Relayed {
    let lost = async {
        let end @ StreamEnd::Lost(_) = stream.ended().await else { return None };
        tokio::time::sleep(LAST_WORDS).await;
        Some(end)
    };
    tokio::select! {
        biased;
        written = download(stream, writer) => written.map_or_else(Relayed::WriteFailed, Relayed::Ended),
        Err(error) = upload(reader, stream) => Relayed::ReadFailed(error),
        Some(end) = lost => Relayed::Ended(end),
    }
}

async fn upload(mut reader: impl AsyncRead + Unpin, stream: &Stream) -> io::Result<()> {
    loop {
        // The buffer lasts for one poll, so an idle connection holds none.
        let read = poll_fn(|cx| {
            let mut space = [MaybeUninit::uninit(); READ_BUFFER];
            let mut buffer = ReadBuf::uninit(&mut space);
            ready!(Pin::new(&mut reader).poll_read(cx, &mut buffer))?;
            stream.queue(buffer.filled());
            Poll::Ready(io::Result::Ok(buffer.filled().len()))
        });
        if read.await? == 0 {
            stream.finish();
            return Ok(());
        }
        stream.has_room().await;
    }
}

async fn download(stream: &Stream, mut writer: impl AsyncWrite + Unpin) -> io::Result<StreamEnd> {
    loop {
        match stream.read().await {
            Ok(chunk) => writer.write_all(&chunk.bytes).await?,
            Err(end) => return Ok(end),
        }
        writer.flush().await?;
    }
}
