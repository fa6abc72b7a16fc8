//! The log, limits on input, and what a run leaves behind.

#[cfg(unix)]
pub mod left_as_found;
pub mod limits;
pub mod logging;
