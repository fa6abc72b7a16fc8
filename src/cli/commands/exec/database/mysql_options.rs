//! Looks in the user's option files for settings that would outrank ours.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::os;

/// The groups of an option file that a client reads, unless a suffix adds more.
const CLIENT_GROUPS: &str = "client client-server client-mariadb mariadb-client mysql mysqladmin mariadb-admin \
    mysqlbinlog mariadb-binlog mysqlcheck mariadb-check mysqldump mariadb-dump mysqlimport mariadb-import mysqlpump \
    mysqlshow mariadb-show mysqlslap mariadb-slap";
/// What clients take in front of an option's name, with the same effect on it.
const NEUTRAL_PREFIXES: [&str; 4] = ["loose-", "enable-", "maximum-", "autoset-"];

/// What some option files set. Each finding reads as in `PATH sets OPTION`.
#[derive(Default)]
pub struct Findings {
    /// The first setting that could lead a client to another server.
    pub redirecting: Option<String>,
    /// The settings that outrank ours, and may fail the login.
    pub overriding: Vec<String>,
    /// The ending of further groups that clients read.
    suffix: String,
    /// The files that have been read, which may include each other.
    seen: HashSet<PathBuf>,
}

/// What one of the user's options does to ours.
enum Effect {
    Nothing,
    Overrides,
    Redirects,
}

impl Findings {
    /// Starts with none. A `suffix` from the command line takes the place of `MYSQL_GROUP_SUFFIX`.
    pub fn new(suffix: Option<String>) -> Self {
        let suffix = suffix.or_else(|| os::variable("MYSQL_GROUP_SUFFIX")).unwrap_or_default();
        Self { suffix, ..Self::default() }
    }

    /// Reads a file, and those that it includes.
    pub fn add_file(&mut self, path: &Path) {
        let Ok(real_path) = path.canonicalize() else { return };
        if self.seen.insert(real_path) {
            self.add_text(path, &fs::read(path).unwrap_or_default());
        }
    }

    pub fn add_text(&mut self, path: &Path, text: &[u8]) {
        let mut is_for_clients = false;
        for line in String::from_utf8_lossy(text).lines().map(str::trim) {
            if let Some(folder) = line.strip_prefix("!includedir") {
                self.add_folder(Path::new(folder.trim()));
            } else if let Some(file) = line.strip_prefix("!include") {
                self.add_file(Path::new(file.trim()));
            } else if let Some(rest) = line.strip_prefix('[') {
                is_for_clients =
                    is_client_group(rest.split(']').next().unwrap_or_default().trim(), &self.suffix);
            } else if is_for_clients {
                self.add_option(path, line.split('#').next().unwrap_or_default());
            }
        }
    }

    fn add_folder(&mut self, folder: &Path) {
        let Ok(entries) = fs::read_dir(folder) else { return };
        for entry in entries.flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "cnf") {
                self.add_file(&path);
            }
        }
    }

    fn add_option(&mut self, path: &Path, line: &str) {
        let (written, value) = line.split_once('=').unwrap_or((line, "on"));
        let key = written.trim().to_lowercase().replace('_', "-");
        let value = value.trim().trim_matches(['"', '\'']).to_lowercase();
        let finding = format!("{} sets {}", path.display(), written.trim());
        match effect_of(&key, &value) {
            Effect::Nothing => {}
            Effect::Overrides => self.overriding.push(finding),
            Effect::Redirects => {
                self.redirecting.get_or_insert(finding);
            }
        }
    }
}

fn is_client_group(name: &str, suffix: &str) -> bool {
    let is_group = |group: &str| name.eq_ignore_ascii_case(group);
    CLIENT_GROUPS.split(' ').any(|group| is_group(group) || is_group(&format!("{group}{suffix}")))
}

fn effect_of(mut key: &str, value: &str) -> Effect {
    while let Some(rest) = NEUTRAL_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) {
        key = rest;
    }
    // MariaDB's clients take any start of an option's name that no other shares.
    let names = |option: &str| key.len() > 1 && option.starts_with(key);
    if ["host", "port", "pipe"].into_iter().any(names) || (names("protocol") && value != "tcp") {
        return Effect::Redirects;
    }
    let overrides = (key == "ssl-ca" && !value.is_empty()) || names("user") || names("password");
    if overrides { Effect::Overrides } else { Effect::Nothing }
}
