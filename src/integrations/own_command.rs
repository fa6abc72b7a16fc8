//! Command lines with which another program, such as kubectl or ssh, is to run this one.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::aws::Settings;
use crate::tunnel::settings::{KEYS, Shape, TunnelSettings};

/// The words of a command line, unquoted.
#[derive(Default)]
pub struct Arguments(pub Vec<String>);

impl Arguments {
    /// Adds `flag` once for each value.
    pub fn add(&mut self, flag: &str, values: impl IntoIterator<Item = impl ToString>) {
        for value in values.into_iter().map(|value| value.to_string()) {
            // By itself, it would be read as another flag.
            if value.starts_with('-') {
                self.0.push(format!("{flag}={value}"));
            } else {
                self.0.extend([flag.to_owned(), value]);
            }
        }
    }

    /// Adds a flag that takes no value, if it is set.
    pub fn add_switch(&mut self, flag: &str, is_set: bool) {
        if is_set {
            self.0.push(flag.to_owned());
        }
    }

    /// Adds the flag of each setting that is given.
    pub fn add_settings(&mut self, settings: &TunnelSettings) -> Result<()> {
        for key in KEYS {
            for text in key.texts(settings) {
                match key.shape {
                    Shape::Switch => self.0.push(key.flag()),
                    Shape::Path => self.add_path(&key.flag(), Some(text))?,
                    _ => self.add(&key.flag(), [text.display()]),
                }
            }
        }
        Ok(())
    }

    /// Adds the chain of roles. `flag` is one of the two spellings of `--role-arn`.
    pub fn add_roles(&mut self, flag: &str, settings: &Settings) {
        self.add(flag, settings.roles.iter().map(|role| &role.arn));
        if let Some(role) = settings.roles.last() {
            self.add("--external-id", &role.external_id);
            self.add("--role-session-name", &role.session_name);
        }
        if let Some(role) = settings.roles.first() {
            self.add("--source-identity", &role.options.source_identity);
        }
    }

    /// Adds a flag whose value is a path, if there is one.
    pub fn add_path(&mut self, flag: &str, path: Option<impl AsRef<Path>>) -> Result<()> {
        if let Some(path) = path {
            self.add(flag, [absolute(path.as_ref())?]);
        }
        Ok(())
    }
}

/// The path by which to run this binary. A link on the `PATH` is preferred, because
/// package managers keep it through an upgrade and move its target.
pub fn this_binary() -> Result<String> {
    let real = real_path()?;
    for link in which::which_all_global(env!("CARGO_BIN_NAME")).into_iter().flatten() {
        if link.is_absolute() && dunce::canonicalize(&link).is_ok_and(|target| target == real) {
            return absolute(&link);
        }
    }
    absolute(&real)
}

/// This binary's own file, behind any links.
pub fn real_path() -> Result<PathBuf> {
    env::current_exe().and_then(dunce::canonicalize).context("can't find this binary")
}

/// The absolute path as text, since the other program may run in any folder.
pub fn absolute(path: &Path) -> Result<String> {
    let text = std::path::absolute(path)?.into_os_string().into_string().ok();
    text.with_context(|| format!("{} can't go in a configuration file: it is not UTF-8", path.display()))
}
