//! What a stream has received and its local reader has yet to take.

use std::collections::VecDeque;

use crate::protocol::message::PayloadKind;

const CHUNK: usize = 16 * 1024;

#[derive(Debug)]
pub struct Chunk {
    pub outlet: OutputKind,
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
    pub fn push(&mut self, outlet: OutputKind, data: &[u8]) {
        let capacity = match self.chunks.back_mut().filter(|last| last.outlet == outlet) {
            Some(last) if last.bytes.len() + data.len() <= CHUNK => {
                return last.bytes.extend_from_slice(data);
            }
            Some(_) => CHUNK,
            None => data.len(),
        };
        let mut bytes = Vec::with_capacity(capacity);
        bytes.extend_from_slice(data);
        self.chunks.push_back(Chunk { outlet, bytes });
    }

    pub fn pop(&mut self) -> Option<Chunk> {
        self.chunks.pop_front()
    }

    /// Empties the queue, and returns how many bytes it held.
    pub fn clear(&mut self) -> usize {
        std::mem::take(&mut self.chunks).iter().map(|chunk| chunk.bytes.len()).sum()
    }
}
