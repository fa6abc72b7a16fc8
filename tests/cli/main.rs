//! The built binary against the simulator.

mod clean_ends;
mod demo;
mod eks_token;
mod failures;
mod forward;
mod replacing;
mod stdio;
