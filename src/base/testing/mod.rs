//! What the tests of every module share.

pub mod log;
pub mod seeds;
