//! The flags that several commands share.

mod aws_cli;
mod global;
mod spec;
pub mod ssh;
mod tunnel;
pub mod values;

pub use aws_cli::OutputFormat;
pub use global::GlobalArgs;
pub use spec::DefaultPort;
pub use tunnel::{IdleArgs, ListenArgs, SessionArgs, TargetArgs, TunnelArgs};
