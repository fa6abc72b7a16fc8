//! How much a stream may have sent that its reader has yet to take.
//!
//! Each stream has a window of its own, so slow readers can't hold up others, however many they are. That is enough for
//! one session. A faster stream borrows from a pool, but never more than half of what is left, so memory stays bounded
//! and the next finds some too. Only what is in use counts, so an idle connection holds nothing.
//!
//! The sender keeps these accounts to know when to stop, and the receiver keeps them to catch a sender that doesn't.

use super::piece::MAX_PIECE;

/// The size of a stream's own window, and of the pool.
const OWN: usize = 128 << 10;
const POOL: usize = 8 << 20;

/// The memory that any number of bytes is taken to need besides, which bounds a flood of short ones.
const OVERHEAD: usize = 64;

/// The bytes that one direction's streams have borrowed.
#[derive(Debug, Default)]
pub struct Pool {
    borrowed: usize,
}

/// What one stream has in use.
#[derive(Debug, Default)]
pub struct Window {
    used: usize,
}

/// What so many bytes take of a window.
pub const fn cost(len: usize) -> usize {
    len + OVERHEAD
}

impl Pool {
    pub fn is_overdrawn(&self) -> bool {
        self.borrowed > POOL
    }
}

impl Window {
    pub fn used(&self) -> usize {
        self.used
    }

    /// Whether any piece would fit.
    pub fn is_open(&self, pool: &Pool) -> bool {
        self.used + cost(MAX_PIECE) <= OWN + POOL.saturating_sub(pool.borrowed) / 2
    }

    pub fn set_used(&mut self, used: usize, pool: &mut Pool) {
        pool.borrowed -= self.used.saturating_sub(OWN);
        pool.borrowed += used.saturating_sub(OWN);
        self.used = used;
    }
}
