//! Terraform and OpenTofu, with this binary as a provider and behind the `external` data source.

mod database;
mod external;
mod kubernetes;
mod lifecycle;
mod module;
mod postgres;
mod provisioners;
mod rds_login;
mod rds_token;
mod routes;
mod settings;

/// Makes two tests of each `fn(Tool)`.
macro_rules! on_both_tools {
    ($($test:ident),* $(,)?) => {
        mod on_terraform {
            $(#[test] fn $test() { super::$test(super::Tool::Terraform) })*
        }
        mod on_opentofu {
            $(#[test] fn $test() { super::$test(super::Tool::OpenTofu) })*
        }
    };
}
use on_both_tools;
