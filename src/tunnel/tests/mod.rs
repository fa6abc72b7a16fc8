//! The whole path of a byte in one process, from the listener to an agent in memory, with time paused.

mod proxy;
mod rig;
mod schedules;
mod unseen_ends;
