//! The log, limits on input, and what a run leaves behind.

#[cfg(unix)]
mod left_as_found;
mod limits;
mod logging;
