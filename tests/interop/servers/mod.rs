//! Real servers, each on a loopback port of its own for as long as its value lives.

mod kubernetes;
mod postgres;
mod sshd;

pub use kubernetes::Kubernetes;
pub use postgres::Postgres;
pub use sshd::Sshd;
