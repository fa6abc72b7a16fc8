//! kubectl's configuration files: finding the right one, and changing it with nothing else lost.

mod document;
mod entry;
mod reader;
mod yaml;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tracing::warn;
use url::{Host, Url};

use crate::base::failure::Kind;
use crate::base::os;
use document::Document;
pub use entry::{ClusterEntry, V1_BETA};
use yaml::Node;

const MAX_LINKS: usize = 40;
/// How long to wait for other runs. One that takes longer is suspended, or is waiting for this one.
const LOCK_TIME: Duration = Duration::from_secs(20);

/// One file, read into memory.
pub struct Kubeconfig {
    path: PathBuf,
    document: Document,
}

/// The files that kubectl merges, or the one that the user chose.
pub struct Kubeconfigs {
    paths: Vec<PathBuf>,
}

impl Kubeconfigs {
    pub fn locate(chosen: Option<PathBuf>) -> Result<Self> {
        let listed = env::var_os("KUBECONFIG").unwrap_or_default();
        let mut paths: Vec<_> = chosen.map_or_else(|| env::split_paths(&listed).collect(), |path| vec![path]);
        paths.retain(|path| !path.to_string_lossy().trim().is_empty());
        if paths.is_empty() {
            paths.push("~/.kube/config".into());
        }
        let expand = |path: PathBuf| match path.strip_prefix("~") {
            Ok(rest) => os::in_home(rest).context("there is no home folder; pass --kubeconfig"),
            Err(_) => Ok(std::path::absolute(path)?),
        };
        Ok(Self { paths: paths.into_iter().map(expand).collect::<Result<_>>()? })
    }

    /// Makes other runs that list any of these files wait until the result is dropped, so that none undoes another's
    /// change. Folders are locked because a file may get replaced, and files because one may be linked or mounted in
    /// several folders.
    pub fn lock(&self) -> Vec<File> {
        let files: Vec<_> = self.paths.iter().filter_map(|path| resolve_symlinks(path).ok()).collect();
        // Only the first may have to be created. If its folder can't be, saving it says so.
        let _ = files.first().and_then(|file| file.parent()).map(fs::create_dir_all);
        let (sender, locked) = mpsc::channel();
        thread::spawn(move || {
            let mut locks =
                os::lock_all(files.iter().filter_map(|file| file.parent()).filter(|it| it.is_dir()));
            locks.extend(os::lock_all(files.iter().map(PathBuf::as_path).filter(|it| it.is_file())));
            sender.send(locks)
        });
        locked.recv_timeout(LOCK_TIME).unwrap_or_else(|_| {
            warn!("another process has kept the kubeconfig locked for {} s; going on", LOCK_TIME.as_secs());
            Vec::new()
        })
    }

    /// Reads the file that has this cluster, or else the first.
    pub fn choose(&self, cluster: &str) -> Result<Kubeconfig> {
        let holder = self.readable().find(|config| config.has_cluster(cluster));
        holder.map_or_else(|| Kubeconfig::read(&self.paths[0]), Ok)
    }

    /// The clusters whose server is on this machine, each with its port.
    fn local_ports(&self) -> Vec<(String, u16)> {
        let clusters = self.readable().flat_map(|config| config.document.entries("clusters").to_vec());
        clusters
            .filter_map(|entry| Some((entry.get("name")?.text()?.to_owned(), local_port(&entry)?)))
            .collect()
    }

    fn readable(&self) -> impl Iterator<Item = Kubeconfig> {
        self.paths.iter().filter_map(|path| Kubeconfig::read(path).ok())
    }
}

impl Kubeconfig {
    fn read(path: &Path) -> Result<Self> {
        let document = match os::read_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Document::parse(""),
            content => content.map_err(Into::into).and_then(|content| Document::parse(&decode(&content)?)),
        };
        let document = document.map_err(|why| {
            Kind::Usage
                .because(format!("can't read the kubeconfig {}: {why}", path.display()))
                .hint("it was left as it is; mend it, or choose another with --kubeconfig")
        })?;
        Ok(Self { path: path.to_owned(), document })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> String {
        self.document.text()
    }

    pub fn has_cluster(&self, name: &str) -> bool {
        self.entry("clusters", name).is_some()
    }

    /// Whether a cluster's entry leads to a tunnel: to this machine, with a certificate for another name.
    pub fn has_tunnel(&self, cluster: &str) -> bool {
        let entry = self.entry("clusters", cluster).filter(|entry| local_port(entry).is_some());
        entry.and_then(|entry| entry.get("cluster")?.get("tls-server-name")).is_some()
    }

    fn entry(&self, list: &str, name: &str) -> Option<&Node> {
        self.document.entries(list).iter().find(|it| it.get("name").and_then(Node::text) == Some(name))
    }

    /// Adds or replaces a cluster, a user and a context that joins them, and makes that context the current one.
    /// A namespace that the user chose for it stays.
    pub fn add_context(&mut self, name: &str, cluster: Value, user: Value) -> Result<()> {
        let mut context =
            json!({ "context": { "cluster": cluster["name"], "user": user["name"] }, "name": name });
        let old = self.entry("contexts", name).and_then(|it| it.get("context"));
        if let Some(namespace) = old.and_then(|it| it.get("namespace")?.text()) {
            context["context"]["namespace"] = namespace.into();
        }
        [("clusters", cluster), ("contexts", context), ("users", user)]
            .into_iter()
            .try_for_each(|(list, entry)| self.document.put(list, entry))
            .and_then(|()| self.document.set("current-context", json!(name)))
            .with_context(|| format!("can't change {}", self.path.display()))
    }

    pub fn save(&self) -> Result<()> {
        let write = || {
            let file = resolve_symlinks(&self.path)?;
            // Root could write to either.
            if let Ok(old) = fs::metadata(&file) {
                ensure!(old.is_file(), "it is not a regular file");
                ensure!(!old.permissions().readonly(), "it is read-only");
            }
            Ok(os::rewrite(&file, self.text().as_bytes())?)
        };
        write().with_context(|| format!("can't write {}", self.path.display()))?;
        if self.document.was_reformatted {
            warn!("{} had to be laid out afresh, which drops any comments", self.path.display());
        }
        if self.document.has_ignored_text() {
            warn!(
                "{} goes on after its first YAML document, which is all that kubectl reads",
                self.path.display()
            );
        }
        Ok(())
    }
}

/// The port of a cluster's server, if that is on this machine.
fn local_port(entry: &Node) -> Option<u16> {
    let server = Url::parse(entry.get("cluster")?.get("server")?.text()?).ok()?;
    let is_local = match server.host()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    server.port().filter(|_| is_local)
}

/// Decodes UTF-8, or what a byte-order mark names. The text is written back, so nothing in it may be replaced.
fn decode(content: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(content);
    ensure!(!is_malformed, "it is not valid {}", encoding.name());
    Ok(text.into_owned())
}

/// Follows symbolic links. Unlike `canonicalize`, it accepts one to a file that doesn't exist yet.
fn resolve_symlinks(path: &Path) -> Result<PathBuf> {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    let last = std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last();
    last.filter(|path| !path.is_symlink()).context("its links go round in a circle")
}
