//! The built binary against the simulator.

mod eks_token;
mod failures;
mod forward;
mod stdio;
