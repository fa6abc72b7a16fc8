//! Copies bytes between a local connection and its stream.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::protocol::StreamEnd;
use crate::session::Stream;

/// Every open connection holds one of these, and a session moves only a kilobyte at a time.
const READ_BUFFER: usize = 4096;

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
    let mut buffer = Vec::with_capacity(READ_BUFFER);
    while reader.read_buf(&mut buffer).await? > 0 {
        stream.write(&buffer).await;
        buffer.clear();
    }
    stream.finish();
    Ok(())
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
