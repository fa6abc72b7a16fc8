//! macOS and Windows, which have no network namespaces.

use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::process::Command;

use socket2::{Domain, Protocol, Socket, Type};

use super::{Cover, Tag};
use crate::base::failure::{Failure, Kind};

/// A namespace, of which there can be none.
pub enum NamespaceHandle {}

impl NamespaceHandle {
    pub fn ours() -> Result<Self, Failure> {
        let system = if cfg!(windows) { "Windows" } else { "macOS" };
        Err(Kind::Usage
            .because(format!("--transparent needs Linux's network namespaces, which {system} doesn't have"))
            .hint("use -D for a proxy, or run `forward --transparent` as a sidecar of a Linux container"))
    }

    pub fn private(_: Vec<Cover>) -> Result<Self, Failure> {
        Self::ours()
    }

    pub fn socket(&self, _: Domain, _: Type, _: Option<Protocol>) -> io::Result<Socket> {
        match *self {}
    }

    pub fn create_interface(&self, _: &str) -> io::Result<(File, u32)> {
        match *self {}
    }

    pub fn add_cover(&self, _: &Cover) -> io::Result<()> {
        match *self {}
    }

    pub fn enclose(&self, _: &mut Command) {
        match *self {}
    }
}

/// Does nothing, because there are no rules to read a tag.
pub fn set_tag(_: &Socket, _: Tag) -> io::Result<()> {
    Ok(())
}

pub fn has_unsent_output(_: &Socket) -> bool {
    false
}

pub fn interface_addresses() -> Vec<IpAddr> {
    Vec::new()
}

pub fn hides_roots_files() -> bool {
    false
}

pub fn is_roots_alone(_: &Path) -> bool {
    false
}

pub fn explain_administering(error: io::Error) -> Failure {
    explain_setting_up(error)
}

pub fn explain_setting_up(error: io::Error) -> Failure {
    Kind::Other.because(error.to_string())
}
