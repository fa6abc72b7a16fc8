//! The files that an enclosed command must see differently.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::time::sleep;
use tracing::{debug, warn};

use crate::base::os;
use crate::base::os::netns::{self, Cover, Namespace};
use crate::tunnel::Routes;
use crate::tunnel::local::transparent::name_service::{self, HOSTS, NSSWITCH, sources_of_hosts, words_of};

/// The folder of nscd's socket. The daemon is outside, and would look every name up from there.
const NSCD: &str = "/var/run/nscd";
const SSH_FOLDER: &str = "/etc/ssh";

/// The paths that decide where a name is looked up, and the pause between looks at them.
const WATCHED: [&str; 3] = [NSCD, NSSWITCH, HOSTS];
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// The covers for some routes, and what the watched paths were like when those were made.
pub struct Covers {
    routes: Routes,
    versions: [Option<Version>; WATCHED.len()],
}

/// When a file was made, if the system knows, and when it was last written.
type Version = (Option<SystemTime>, Option<SystemTime>);

impl Covers {
    pub fn new(routes: &Routes) -> Self {
        Self { routes: routes.clone(), versions: WATCHED.map(version_of) }
    }

    /// The covers that a command starts with.
    pub fn first(&self) -> Vec<Cover> {
        let mut covers: Vec<_> = WATCHED.iter().filter_map(|path| self.needed_for(path)).collect();
        if netns::hides_roots_files() {
            covers.extend(ssh_configs());
        }
        covers
    }

    /// Covers each watched path afresh when it changes. The kernel takes a cover away if its file is replaced, as an
    /// editor does, or its folder is removed, as when nscd is restarted.
    pub async fn keep(mut self, namespace: Arc<Namespace>) {
        loop {
            sleep(LOOK_INTERVAL).await;
            let namespace = namespace.clone();
            self = os::off_thread(move || {
                self.renew(&namespace);
                self
            })
            .await;
        }
    }

    fn renew(&mut self, namespace: &Namespace) {
        for (index, path) in WATCHED.into_iter().enumerate() {
            let version = version_of(path);
            if version.is_none() || version == self.versions[index] {
                continue;
            }
            // An older cover may still be there, so even a file that needs none gets one.
            let cover = self.needed_for(path).unwrap_or_else(|| file(path, name_service::read(path)));
            match namespace.add_cover(&cover) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                Err(error) => {
                    warn!("{path} has changed, and may now keep routed names from the tunnel: {error}")
                }
                Ok(()) => debug!("covered {path} again"),
            }
            self.versions[index] = version;
        }
    }

    fn needed_for(&self, path: &str) -> Option<Cover> {
        let text = match path {
            NSSWITCH => without_daemons(&name_service::read(path))?,
            HOSTS => without_routed_names(&name_service::read(path), &self.routes)?,
            _ => return version_of(path).map(|_| Cover::EmptyFolder(path.into())),
        };
        Some(file(path, text))
    }
}

fn version_of(path: &str) -> Option<Version> {
    let status = std::fs::metadata(path).ok()?;
    Some((status.created().ok(), status.modified().ok()))
}

fn file(path: &str, text: String) -> Cover {
    Cover::File { path: path.into(), content: text.into() }
}

/// Rewrites an `nsswitch.conf` so that no name goes to a daemon outside, such as systemd-resolved, before our DNS server
/// has seen it. Returns `None` if it needs no change.
fn without_daemons(nsswitch: &str) -> Option<String> {
    let sources = sources_of_hosts(nsswitch);
    if matches!(sources[..], [] | ["dns"] | ["files", "dns"] | ["dns", "files"]) {
        return None;
    }
    // These know only this machine, its containers, and the `.local` names that DNS has not answered.
    let is_kept =
        |source: &&str| ["myhostname", "mymachines"].contains(source) || source.ends_with("_minimal");
    let kept: Vec<_> = ["hosts: files dns"].into_iter().chain(sources.into_iter().filter(is_kept)).collect();
    let mut lines: Vec<_> = nsswitch.lines().filter(|line| sources_of_hosts(line).is_empty()).collect();
    let hosts = kept.join(" ");
    lines.push(&hosts);
    Some(lines.join("\n") + "\n")
}

/// Rewrites a hosts file without the names that it would keep from the target, as one left from a plain tunnel does.
/// Returns `None` if it has none.
fn without_routed_names(hosts: &str, routes: &Routes) -> Option<String> {
    let mut lines = Vec::new();
    let mut has_changed = false;
    for line in hosts.lines() {
        let diverted = name_service::diverted_names(line, routes);
        let kept: Vec<_> = words_of(line).filter(|word| !diverted.contains(word)).collect();
        has_changed |= !diverted.is_empty();
        if kept.len() > 1 {
            lines.push(kept.join(" ") + "\n");
        }
    }
    if has_changed { Some(lines.concat()) } else { None }
}

/// The user's own copies of those of ssh's files that are root's. It refuses a file that seems to be nobody's, unless
/// that is its main one.
fn ssh_configs() -> Vec<Cover> {
    let main = Path::new(SSH_FOLDER).join("ssh_config");
    let mut files = BTreeSet::new();
    add_with_included(&main, Path::new(SSH_FOLDER), &mut files);
    files.remove(&main);
    let users_folder = os::expand_home("~/.ssh");
    add_with_included(&users_folder.join("config"), &users_folder, &mut files);

    files.retain(|path| netns::is_roots_alone(path));
    let copy = |path: PathBuf| Some(Cover::File { content: std::fs::read(&path).ok()?, path });
    files.into_iter().filter_map(copy).collect()
}

/// Adds one of ssh's files, and all that it includes. A relative path there starts from `folder`.
fn add_with_included(path: &Path, folder: &Path, files: &mut BTreeSet<PathBuf>) {
    let Ok(real_path) = path.canonicalize() else { return };
    if !real_path.is_file() || !files.insert(real_path) {
        return;
    }
    for line in name_service::read(path).lines() {
        let words = shell_words::split(&line.replacen('=', " ", 1)).unwrap_or_default();
        let Some((keyword, patterns)) = words.split_first() else { continue };
        if !keyword.eq_ignore_ascii_case("include") {
            continue;
        }
        for pattern in patterns {
            let pattern = folder.join(os::expand_home(pattern));
            for included in glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten() {
                add_with_included(&included, folder, files);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tunnel::Pattern;

    #[test]
    fn names_go_to_dns_before_any_daemon_on_each_distribution() {
        for (sources, expected) in [
            ("files dns", None),
            ("files", Some("files dns")),
            ("files mdns4_minimal [NOTFOUND=return] dns", Some("files dns mdns4_minimal")),
            ("files myhostname resolve [!UNAVAIL=return] dns", Some("files dns myhostname")),
            ("mymachines resolve [!UNAVAIL=return] files # Arch", Some("files dns mymachines")),
            ("files mdns wins sss", Some("files dns")),
        ] {
            let expected = expected.map(|sources| format!("passwd: files sss\nhosts: {sources}\n"));
            assert_eq!(without_daemons(&format!(" hosts :\t{sources}\npasswd: files sss\n")), expected);
        }
    }

    #[test]
    fn a_hosts_file_loses_only_the_routed_names_that_it_sends_elsewhere() {
        let routes = Routes(["*.corp.internal", "10.0.0.0/8"].map(|it| Pattern::parse(it).unwrap()).into());
        let hosts =
            "127.0.0.1 localhost DB.corp.internal # old\n::1 a.corp.internal\n10.1.2.3 b.corp.internal\n";
        let expected = "127.0.0.1 localhost\n10.1.2.3 b.corp.internal\n";
        assert_eq!(without_routed_names(hosts, &routes).as_deref(), Some(expected));
        assert_eq!(without_routed_names(expected, &routes), None);
    }
}
