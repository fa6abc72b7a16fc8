//! Finds the settings that Terraform accepts, and that would have no effect.

use std::net::Ipv4Addr;

use super::config::{Config, Problem};
use super::schema::{Block, SetBy};
use super::settings::ASSUME_ROLE;
use super::wire::Diagnostic;
use crate::tunnel::settings::KEYS;
use crate::tunnel::{TunnelSpec, Via};

/// A setting that has no effect.
pub struct Unused {
    /// Its name, with that of any block that it is in.
    pub path: String,
    pub why: String,
}

impl Unused {
    /// Makes its warning. The setting is in the summary, because Terraform shows only one of those that share theirs.
    pub fn warning(&self) -> Diagnostic {
        Diagnostic::warning(&format!("{} has no effect", self.path), &self.why)
    }
}

/// Fails if a result is set. Terraform checks that for other kinds of resource, but not for an ephemeral one.
pub fn refuse_results(config: &Config, schema: &Block) -> Result<(), Problem> {
    for attribute in schema.attributes {
        let name = attribute.name;
        if attribute.set_by != SetBy::Output || !config.is_set(name) {
            continue;
        }
        if name != "local_host" {
            return Err(config.invalid(name, "it is a result, and can't be set"));
        }
        if config.text(name)? != Some(Ipv4Addr::LOCALHOST.to_string()) {
            return Err(
                config.invalid(name, "it is a result, and can't be set: a tunnel listens on 127.0.0.1")
            );
        }
    }
    Ok(())
}

pub fn in_tunnel(config: &Config, spec: &TunnelSpec) -> Vec<Unused> {
    let mut unused = Vec::new();
    if spec.login.is_none() {
        unused.extend(set_among(config, ["rds_user", "rds_engine"], "It goes with rds_login = true."));
    }
    for key in KEYS {
        if let Some((attribute, why)) = key.terraform.zip(key.why_unused(&spec.via)) {
            unused.extend(set_among(config, [attribute.name], &format!("That is because {why}.")));
        }
    }
    if matches!(spec.via, Via::SessionManager(_)) && spec.proxy.is_some() {
        unused.extend(set_among(
            config,
            ["sessions"],
            "With no connector, a proxy opens them as needed, up to max_sessions.",
        ));
    }
    unused
}

pub fn in_provider(config: &Config) -> Vec<Unused> {
    let mut unused = Vec::new();
    for role in config.blocks("assume_role").unwrap_or_default() {
        if !role.is_set("role_arn") {
            let names = ASSUME_ROLE.inputs().map(|attribute| attribute.name);
            unused.extend(set_among(&role, names, "Its block has no role_arn, and so is skipped."));
        }
    }
    if config.is_set("assume_role_with_web_identity") {
        unused.extend(set_among(config, ["access_key"], "assume_role_with_web_identity takes its place."));
    }
    unused
}

fn set_among<'a>(config: &Config, names: impl IntoIterator<Item = &'a str>, why: &str) -> Vec<Unused> {
    let set = names.into_iter().filter(|name| config.is_set(name));
    set.map(|name| Unused { path: config.path(name), why: why.into() }).collect()
}
