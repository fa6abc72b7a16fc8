//! Real servers, each on a loopback port of its own for as long as its value lives.

mod kubernetes;
mod ldap;
mod mariadb;
mod mysql;
mod postgres;
mod sshd;
mod tinyproxy;

pub use kubernetes::Kubernetes;
pub use mariadb::MariaDb;
pub use mysql::MySql;
pub use postgres::Postgres;
pub use sshd::Sshd;
pub use tinyproxy::Tinyproxy;
