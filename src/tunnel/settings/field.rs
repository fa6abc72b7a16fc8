//! How a key reads and writes its field, whatever the field's type.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;

use super::TunnelSettings;
use super::values::{ProxyAddress, SshForward};
use crate::aws::AccountId;
use crate::aws::instance_connect::TunnelDuration;
use crate::aws::net::host_and_port;
use crate::aws::rds::Engine;
use crate::aws::targets::Target;
use crate::tunnel::{Bind, Pattern, Sessions};

/// One field of [`TunnelSettings`], with its parser. [`field!`] makes one.
pub struct Field {
    /// Parses a value and stores it. A relative path starts from the given folder.
    pub fill: fn(&mut TunnelSettings, &str, &Path) -> Result<(), String>,
    /// Returns each of its values as the parser would read it.
    pub texts: fn(&TunnelSettings) -> Vec<OsString>,
}

/// Makes a [`Field`] from its path in [`TunnelSettings`] and its parser.
macro_rules! field {
    ($($path:ident).+, $parse:expr) => {
        Field {
            fill: |settings, text, folder| {
                settings.$($path).+.store($parse(text)?, folder);
                Ok(())
            },
            texts: |settings| settings.$($path).+.texts(),
        }
    };
}
pub(super) use field;

/// The type of a field, which decides what becomes of a second value.
pub trait Storage {
    type Value;

    fn store(&mut self, value: Self::Value, folder: &Path);
    fn texts(&self) -> Vec<OsString>;
}

/// A single value, of which the first is kept.
impl<T: SettingValue> Storage for Option<T> {
    type Value = T;

    fn store(&mut self, value: T, folder: &Path) {
        self.get_or_insert(value.relative_to(folder));
    }

    fn texts(&self) -> Vec<OsString> {
        self.iter().map(T::text).collect()
    }
}

/// A list, which grows.
impl<T: SettingValue> Storage for Vec<T> {
    type Value = T;

    fn store(&mut self, value: T, folder: &Path) {
        self.push(value.relative_to(folder));
    }

    fn texts(&self) -> Vec<OsString> {
        self.iter().map(T::text).collect()
    }
}

/// A switch, which has no value while it is off.
impl Storage for bool {
    type Value = bool;

    fn store(&mut self, is_on: bool, _: &Path) {
        *self |= is_on;
    }

    fn texts(&self) -> Vec<OsString> {
        if *self { vec!["true".into()] } else { Vec::new() }
    }
}

/// A table, in which the first value for each name is kept.
impl Storage for BTreeMap<String, String> {
    type Value = (String, String);

    fn store(&mut self, (name, value): (String, String), _: &Path) {
        self.entry(name).or_insert(value);
    }

    fn texts(&self) -> Vec<OsString> {
        self.iter().map(|(name, value)| format!("{name}={value}").into()).collect()
    }
}

/// A parsed value that can be written out again.
pub trait SettingValue: Sized {
    fn text(&self) -> OsString;

    /// Makes a relative path start from `folder`, and leaves any other value as it is.
    fn relative_to(self, _folder: &Path) -> Self {
        self
    }
}

macro_rules! written_as_displayed {
    ($($type:ty),+) => {
        $(impl SettingValue for $type {
            fn text(&self) -> OsString {
                self.to_string().into()
            }
        })+
    };
}
written_as_displayed!(String, u16, usize, AccountId, IpNet, Target, Pattern, TunnelDuration);

impl SettingValue for PathBuf {
    fn text(&self) -> OsString {
        self.into()
    }

    fn relative_to(self, folder: &Path) -> Self {
        folder.join(self)
    }
}

impl SettingValue for Duration {
    fn text(&self) -> OsString {
        humantime::format_duration(*self).to_string().into()
    }
}

impl SettingValue for Sessions {
    fn text(&self) -> OsString {
        match self {
            Self::Exactly(count) => count.text(),
            Self::AsNeeded => unreachable!("it is the default, and no text is parsed as it"),
        }
    }
}

impl SettingValue for Engine {
    fn text(&self) -> OsString {
        self.name().into()
    }
}

impl SettingValue for Bind {
    fn text(&self) -> OsString {
        host_of(self).into()
    }
}

impl SettingValue for ProxyAddress {
    fn text(&self) -> OsString {
        listening_address(self.bind.as_ref(), self.port).into()
    }
}

impl SettingValue for SshForward {
    fn text(&self) -> OsString {
        let local = listening_address(self.bind.as_ref(), self.local_port);
        let host = self.destination.host.as_deref().unwrap_or("localhost");
        format!("{local}:{}", host_and_port(host, self.destination.port)).into()
    }
}

fn listening_address(bind: Option<&Bind>, port: u16) -> String {
    match bind {
        Some(bind) => host_and_port(&host_of(bind), port),
        None => port.to_string(),
    }
}

fn host_of(bind: &Bind) -> String {
    match bind {
        Bind::Loopback => "localhost".into(),
        Bind::Address(address) => address.to_string(),
        Bind::Several(_) => unreachable!("no text is parsed as several"),
    }
}
