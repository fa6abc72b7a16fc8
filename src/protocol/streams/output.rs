//! What a stream has received and its local reader has yet to take.

use std::collections::VecDeque;

use crate::protocol::message::PayloadKind;

const CHUNK: usize = 16 * 1024;

/// A piece of a stream's output.
#[derive(Debug)]
pub struct Chunk {
    pub kind: OutputKind,
    pub bytes: Vec<u8>,
}

/// The kind of a stream's output. Only a command that runs without a pty has anything but `Main`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    Main,
    Stderr,
    /// Text such as `EXIT_CODE: 7`.
    ExitCode,
}

impl OutputKind {
    pub(in crate::protocol) fn of(kind: PayloadKind) -> Option<Self> {
        match kind {
            PayloadKind::DATA => Some(Self::Main),
            PayloadKind::STDERR => Some(Self::Stderr),
            PayloadKind::EXIT_CODE => Some(Self::ExitCode),
            _ => None,
        }
    }
}

/// A queue that joins small pieces into chunks, so that memory stays close to the byte count and a reader that is
/// catching up makes few writes.
#[derive(Debug, Default)]
pub struct OutputQueue {
    chunks: VecDeque<Chunk>,
}

impl OutputQueue {
    pub fn push(&mut self, kind: OutputKind, data: &[u8]) {
        let mut capacity = data.len();
        if let Some(last) = self.chunks.back_mut()
            && last.kind == kind
        {
            if last.bytes.len() + data.len() <= CHUNK {
                last.bytes.extend_from_slice(data);
                return;
            }
            // The reader is behind, so this chunk is likely to fill too.
            capacity = CHUNK;
        }
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend_from_slice(data);
        self.chunks.push_back(Chunk { kind, bytes });
    }

    pub fn pop(&mut self) -> Option<Chunk> {
        self.chunks.pop_front()
    }

    /// Empties the queue, and returns how many bytes it held.
    pub fn clear(&mut self) -> usize {
        let chunks = std::mem::take(&mut self.chunks);
        chunks.iter().map(|chunk| chunk.bytes.len()).sum()
    }
}
