//! `cp`. The simulator's target has this machine's tools, so these tests need Linux's.

mod changing;
mod containers;
mod existing;
mod failures;
mod folders;
mod habits;
mod paths;
mod rivals;
mod sessions;
