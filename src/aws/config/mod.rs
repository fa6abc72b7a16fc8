//! Profiles from AWS's config and credentials files, read as the AWS CLI reads them.

mod edit;
mod ini;
mod names;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;

use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use tracing::warn;

use super::Settings;
use crate::aws::net::is_loopback_url;
use crate::base::failure::{Failure, Kind};
use crate::base::os::{self, variable};
pub use ini::{ConfigEntry, split_words};
use ini::{DEFAULT_SECTION, Section};

/// The most roles that profiles may chain.
pub const MAX_CHAIN: usize = 16;

/// The keys that aws-config's clients take from a profile, apart from `services`.
const SDK_KEYS: [&str; 4] =
    ["endpoint_url", "ignore_configured_endpoint_urls", "use_fips_endpoint", "use_dualstack_endpoint"];

/// The parts of a set of keys. They only work together, so they are never mixed from the two files.
const ACCESS_KEYS: [&str; 4] =
    ["aws_access_key_id", "aws_secret_access_key", "aws_session_token", "aws_security_token"];

/// The most lines in a file. A short line takes far more memory than its bytes.
const MAX_LINES: usize = 500_000;

/// The parsed config and credentials files.
#[derive(Debug)]
pub struct ConfigFiles {
    /// The sections of each file, in the order in which the files were given.
    config: Vec<Vec<Section>>,
    credentials: Vec<Vec<Section>>,
    /// An `--endpoint-url` on this machine, whose user wants no call to go anywhere else.
    emulator: Option<String>,
}

/// A profile, or another named section. Where both files have a key, the credentials file wins.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub name: String,
    entries: BTreeMap<String, ConfigEntry>,
    pub has_keys_in_credentials_file: bool,
}

impl ConfigFiles {
    pub fn read(settings: &Settings) -> Result<Self, Failure> {
        let emulator = settings.endpoint_url.clone().filter(|url| is_loopback_url(url));
        if settings.ignores_profiles {
            return Ok(Self { config: Vec::new(), credentials: Vec::new(), emulator });
        }
        Ok(Self {
            config: read_all(&settings.config_files, config_path())?,
            credentials: read_all(
                &settings.credentials_files,
                usual_path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
            )?,
            emulator,
        })
    }

    /// Reads the files, and finds the chosen profile. A failure to find it names the listed files that were skipped.
    pub fn read_with_profile(settings: &Settings) -> Result<(Self, Profile), Failure> {
        let files = Self::read(settings)?;
        let mut failure = match files.chosen_profile(settings) {
            Ok(profile) => return Ok((files, profile)),
            Err(failure) => failure,
        };
        for path in settings.config_files.iter().chain(&settings.credentials_files) {
            if !path.exists() {
                failure.message += &format!("; {} does not exist", path.display());
            }
        }
        Err(failure)
    }

    /// The profile that `settings` or the environment names, or else the default one, which need not exist.
    pub fn chosen_profile(&self, settings: &Settings) -> Result<Profile, Failure> {
        let name = settings.profile_name().unwrap_or("default".into());
        match self.profile(&name)? {
            Some(profile) => Ok(profile),
            None if name == "default" => Ok(Profile { name, ..Profile::default() }),
            None => Err(self.missing_profile(&name)),
        }
    }

    pub fn profile(&self, name: &str) -> Result<Option<Profile>, Failure> {
        let is_in_config = |section: &Section| {
            section.is_named("profile", name) || (name == "default" && section.has_header(name))
        };
        let from_config = merge_sections(&self.config, is_in_config)?;
        let from_credentials = merge_sections(&self.credentials, |section| section.has_header(name))?;
        if from_config.is_none() && from_credentials.is_none() {
            return Ok(None);
        }
        let mut entries = from_config.unwrap_or_default();
        let mut overrides = from_credentials.unwrap_or_default();
        let has_keys_in_credentials_file = overrides.contains_key("aws_access_key_id");
        let other_file = if has_keys_in_credentials_file { &mut entries } else { &mut overrides };
        other_file.retain(|key, _| !ACCESS_KEYS.contains(&key.as_str()));
        entries.extend(overrides);
        Ok(Some(Profile { name: name.into(), entries, has_keys_in_credentials_file }))
    }

    /// The `[sso-session NAME]` or `[services NAME]` section that a profile's `key` refers to, if it has one.
    pub fn linked_section(&self, profile: &Profile, key: &str) -> Result<Option<Profile>, Failure> {
        let Some(name) = profile.get(key)? else { return Ok(None) };
        let kind = key.replace('_', "-");
        let missing = || profile.invalid(key, format_args!("there is no section [{kind} {name}]"));
        self.section(&kind, name)?.ok_or_else(missing).map(Some)
    }

    /// The config file's `[KIND NAME]`.
    pub fn section(&self, kind: &str, name: &str) -> Result<Option<Profile>, Failure> {
        let entries = merge_sections(&self.config, |section| section.is_named(kind, name))?;
        Ok(entries.map(|entries| Profile { name: name.into(), entries, ..Profile::default() }))
    }

    /// A tidy config file for aws-config, with one default profile: the endpoint settings of `profile`, and
    /// then `more`.
    pub fn for_sdk(&self, profile: &Profile, more: &str) -> Result<EnvConfigFiles, Failure> {
        let mut text = String::new();
        if let Some(services) = self.linked_section(profile, "services")? {
            text += "[services all]\n";
            for service in services.entries.keys() {
                if let Some(url) = services.nested(service, "endpoint_url") {
                    let _ = writeln!(text, "{service} =\n  endpoint_url = {url}");
                }
            }
            text += "[default]\nservices = all\n";
        } else {
            text += "[default]\n";
        }
        if let Some(url) = &self.emulator
            && !profile.has("endpoint_url")
        {
            let _ = writeln!(text, "endpoint_url = {url}");
        }
        text += &profile.lines(&SDK_KEYS)?;
        Ok(EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, text + more).build())
    }
}

impl Profile {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The value of `key`. An empty one counts as not set.
    pub fn get(&self, key: &str) -> Result<Option<&str>, Failure> {
        match self.entries.get(key).map(|entry| entry.value.as_str()) {
            Some(value) if value.contains('\n') => {
                Err(self.invalid(key, "the next line is indented further, which makes it part of this value"))
            }
            value => Ok(value.filter(|value| !value.is_empty())),
        }
    }

    /// The variable `AWS_<KEY>` if it is set, and otherwise the value of `key`.
    pub fn variable_or_key(&self, key: &str) -> Result<Option<String>, Failure> {
        Ok(variable(&format!("AWS_{}", key.to_uppercase())).or(self.get(key)?.map(str::to_owned)))
    }

    pub fn entry(&self, key: &str) -> Option<&ConfigEntry> {
        self.entries.get(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.get(key).is_some_and(|entry| !entry.value.is_empty())
    }

    pub fn parse<T>(&self, key: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, Failure> {
        let Some(text) = self.get(key)? else { return Ok(None) };
        parse(text).map(Some).map_err(|why| self.invalid(key, why))
    }

    /// The words of a command, which may go on over indented lines.
    pub fn command(&self, key: &str) -> Result<Option<Vec<String>>, Failure> {
        let Some(entry) = self.entries.get(key).filter(|entry| !entry.value.is_empty()) else {
            return Ok(None);
        };
        let words = os::split_command(&entry.value, split_words).filter(|words| !words.is_empty());
        words.map(Some).ok_or_else(|| self.invalid(key, "a quote is not closed"))
    }

    /// The value of a key that is needed because `beside` is there.
    pub fn require(&self, key: &str, beside: &str) -> Result<&str, Failure> {
        self.get(key)?.ok_or_else(|| self.invalid(beside, format_args!("it needs {key} as well")))
    }

    /// The value of a key indented under another, as `endpoint_url` is under a service.
    pub fn nested(&self, outer: &str, key: &str) -> Option<&str> {
        let mut pairs = self.entries.get(outer)?.value.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    }

    /// Config file lines for those of `keys` that are set.
    pub fn lines(&self, keys: &[&str]) -> Result<String, Failure> {
        let mut text = String::new();
        for key in keys {
            if let Some(value) = self.get(key)? {
                text += &format!("{key} = {value}\n");
            }
        }
        Ok(text)
    }

    /// The failure for a mistake in `key`, with the file and the line that it is on.
    pub fn invalid(&self, key: &str, why: impl std::fmt::Display) -> Failure {
        let location = match self.entries.get(key) {
            Some(entry) => entry.location.to_string(),
            None => format!("profile {}", self.name),
        };
        Kind::Usage.because(format!("{location}: {key}: {why}"))
    }
}

/// The config file that is read when no other is given.
pub fn config_path() -> PathBuf {
    usual_path("AWS_CONFIG_FILE", "~/.aws/config")
}

fn usual_path(variable_name: &str, default: &str) -> PathBuf {
    os::expand_path(variable(variable_name).as_deref().unwrap_or(default))
}

/// Parses those of the `given` files that exist, or else the usual one.
fn read_all(given: &[PathBuf], usual: PathBuf) -> Result<Vec<Vec<Section>>, Failure> {
    if given.is_empty() {
        return Ok(vec![read_usual(&usual)?]);
    }
    let mut files = Vec::new();
    for path in given {
        match read_sections(path) {
            Ok(sections) => files.push(sections),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(unreadable(path, &error)),
        }
    }
    Ok(files)
}

/// Parses a file that the user didn't list. It need not even be readable, as a container's user often finds.
fn read_usual(path: &Path) -> Result<Vec<Section>, Failure> {
    static WARNING: Once = Once::new();
    let error = match read_sections(path) {
        Ok(sections) => return Ok(sections),
        Err(error) => error,
    };
    match error.kind() {
        io::ErrorKind::FileTooLarge => return Err(unreadable(path, &error)),
        io::ErrorKind::NotFound => {}
        _ if path.is_file() => {
            WARNING.call_once(|| warn!("{}; going on without it", unreadable(path, &error)))
        }
        _ => {}
    }
    Ok(Vec::new())
}

fn unreadable(path: &Path, error: &io::Error) -> Failure {
    Kind::Usage.because(format!("can't read {}: {error}", path.display()))
}

fn read_sections(path: &Path) -> io::Result<Vec<Section>> {
    let content = os::read_file(path)?;
    let count = |ending| content.iter().filter(|&&byte| byte == ending).count();
    if count(b'\n').max(count(b'\r')) > MAX_LINES {
        let why = format!("it has over {MAX_LINES} lines, which is the limit");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, why));
    }
    Ok(ini::parse(path, &content))
}

/// The entries of the last matching section of each file, with later files adding to earlier ones.
fn merge_sections(
    files: &[Vec<Section>],
    matches: impl Fn(&Section) -> bool,
) -> Result<Option<BTreeMap<String, ConfigEntry>>, Failure> {
    let mut merged: Option<BTreeMap<_, _>> = None;
    for sections in files {
        let Some(last) = sections.iter().rfind(|section| matches(section)) else { continue };
        let mut used =
            sections.iter().filter(|section| section.has_header(DEFAULT_SECTION) || matches(section));
        if let Some((location, why)) = used.find_map(|section| section.error.as_ref()) {
            return Err(Kind::Usage.because(format!("{location}: {why}")));
        }
        for section in sections.iter().filter(|section| section.has_header(DEFAULT_SECTION)).chain([last]) {
            merged.get_or_insert_default().extend(section.entries.clone());
        }
    }
    Ok(merged)
}
