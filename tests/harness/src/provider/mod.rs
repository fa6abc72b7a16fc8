//! Terraform's side of the provider protocol.

pub mod client;
pub mod phase;
pub mod wire;
