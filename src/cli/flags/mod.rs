//! The flags that several commands share. Those that are a tunnel's settings are in [`crate::tunnel::settings`].

mod aws_cli;
mod global;
pub mod ssh;
mod target;
#[cfg(test)]
mod tests;
mod tunnel;

pub use aws_cli::OutputFormat;
pub use global::GlobalArgs;
pub use target::{PositionalTarget, SavedTargetArgs};
pub use tunnel::TunnelArgs;
