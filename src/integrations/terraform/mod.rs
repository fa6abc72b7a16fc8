//! The binary as a Terraform provider, and what `terraform external` shares with it.
//!
//! Terraform starts a provider as a child, reads one line from its stdout, and then speaks gRPC to it. Only
//! unary calls and a handful of messages are needed, so they are written out here, over `h2` and `prost`.

mod accounts;
mod config;
pub mod external;
mod grpc;
pub mod hints;
mod install;
mod preflight;
mod provider;
mod schema;
mod server;
mod settings;
mod tls;
mod tokens;
mod tunnels;
mod unused;
mod wire;

pub use install::install;
pub use server::{serve, started_us_as_provider};
