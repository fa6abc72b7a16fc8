//! The built binary against the simulator.

mod architecture;
mod aws;
mod aws_cli;
mod background;
mod base;
mod callers;
mod cli;
#[cfg(unix)]
mod demo;
mod ends;
mod integrations;
mod manual;
mod released;
mod remote;
mod sinks;
mod tunnel;
