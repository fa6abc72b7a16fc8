//! What a stream has received and its local reader has yet to take.

use std::collections::VecDeque;

const CHUNK: usize = 16 * 1024;

/// Gathers small pieces into chunks, so that memory stays close to the byte count and a reader that is
/// catching up makes few writes.
#[derive(Debug, Default)]
pub struct OutputQueue {
    chunks: VecDeque<Vec<u8>>,
}

impl OutputQueue {
    pub fn push(&mut self, data: &[u8]) {
        match self.chunks.back_mut() {
            Some(last) if last.len() + data.len() <= CHUNK => last.extend_from_slice(data),
            Some(_) => {
                let mut chunk = Vec::with_capacity(CHUNK);
                chunk.extend_from_slice(data);
                self.chunks.push_back(chunk);
            }
            None => self.chunks.push_back(data.to_vec()),
        }
    }

    pub fn pop(&mut self) -> Option<Vec<u8>> {
        self.chunks.pop_front()
    }

    /// Empties the queue, and returns how many bytes it held.
    pub fn clear(&mut self) -> usize {
        std::mem::take(&mut self.chunks).iter().map(Vec::len).sum()
    }
}
