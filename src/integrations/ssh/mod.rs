//! A stanza for ssh's configuration, and the quoting that it needs.

mod push_key;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use aws_lc_rs::digest::{SHA256, digest};

use crate::aws::ssh_key::PublicKey;
use crate::aws::targets::Target;
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};
use crate::integrations::own_command::{Arguments, absolute};
use crate::tunnel::Via;
pub use push_key::open_with_key;

/// A `Host` block whose `ProxyCommand` is this binary.
pub struct Stanza {
    /// The patterns after `Host`. If there are none, they follow from the target.
    pub hosts: Vec<String>,
    /// The end of each host's name, which is no part of the target.
    pub suffix: Option<String>,
    pub hosts_are: HostsAre,
    pub via: Via,
    pub user: Option<String>,
    pub push_key: Option<PathBuf>,
    pub shares_connections: bool,
    /// The `stdio` command, without the arguments that ssh fills in.
    pub command: Arguments,
}

/// What a stanza's hosts stand for.
pub enum HostsAre {
    /// Each host's name is a target.
    Targets,
    /// They are all names for this one.
    NamesFor(Target),
    /// Each is reached through the stanza's target, and so needs no agent.
    BehindTarget,
}

impl Stanza {
    pub fn text(&self) -> Result<String> {
        let mut lines = vec![format!("Host {}", self.patterns()?.join(" "))];
        if let Some(user) = &self.user {
            lines.push(format!("User {user}"));
        }
        if let Some(path) = &self.push_key {
            PublicKey::read(path)?;
            lines.push(format!("IdentityFile {}", identity_file(path)?));
        }
        let proxy_command = self.proxy_command()?;
        lines.push(format!("ProxyCommand {proxy_command}"));
        // An ssh session has no keep-alive of its own to hold off AWS's idle timeout.
        lines.push("ServerAliveInterval 30".into());
        if self.shares_connections {
            lines.extend(sharing_options(&proxy_command)?);
        }

        if let Some(line) = lines.iter().find(|line| line.contains(char::is_control)) {
            bail!(
                Kind::Usage.because(format!("ssh's configuration can't hold a control character: {line:?}"))
            );
        }
        // The file that this is appended to may lack its last line break.
        Ok(format!("\n{}\n", lines.join("\n    ")))
    }

    fn patterns(&self) -> Result<Vec<String>, Failure> {
        let names = if self.hosts.is_empty() { self.default_patterns()? } else { self.hosts.clone() };
        let suffix = self.suffix.as_deref().unwrap_or_default();
        let with_suffix = |name: &String| format!("{}{suffix}", name.strip_suffix(suffix).unwrap_or(name));
        Ok(names.iter().map(with_suffix).collect())
    }

    fn default_patterns(&self) -> Result<Vec<String>, Failure> {
        if let HostsAre::NamesFor(target) = &self.hosts_are {
            let Ok(host) = parse::host(&target.to_string()) else {
                return Err(Kind::Usage
                    .because(format!("{target} can't be a host's name in ssh"))
                    .hint("give it one, as in `ssm-tunnel ssh-config bastion --target ...`"));
            };
            return Ok(vec![host]);
        }
        if self.suffix.is_some() {
            return Ok(vec!["*".into()]);
        }
        // Instance Connect knows only EC2's instances.
        if self.push_key.is_some() || !self.via.has_sessions() {
            return Ok(vec!["i-*".into()]);
        }
        Ok(vec!["i-*".into(), "mi-*".into()])
    }

    fn proxy_command(&self) -> Result<String, Failure> {
        // ssh expands `%` before the command is split into words.
        let mut words: Vec<_> = self.command.0.iter().map(|word| word.replace('%', "%%")).collect();
        match self.hosts_are {
            HostsAre::Targets => words.extend(["--target", "%h"].map(String::from)),
            HostsAre::BehindTarget => words.extend(["--remote-host", "%h"].map(String::from)),
            HostsAre::NamesFor(_) => {}
        }
        if self.push_key.is_some() {
            // Whoever ssh logs in as, which `ssh USER@HOST` can change.
            words.extend(["--user", "%r"].map(String::from));
        }
        let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect::<Result<_, _>>()?;
        Ok(format!("{} --port %p", quoted.join(" ")))
    }
}

/// Returns what a host's name stands for in a stanza with a suffix, as `parse` reads it.
pub fn strip_suffix<T>(host: &str, suffix: &str, parse: fn(&str) -> Result<T, String>) -> Result<T, Failure> {
    let Some(rest) = host.strip_suffix(suffix) else {
        return Err(Kind::Usage.because(format!("{host} does not end in {suffix}")));
    };
    parse(rest).map_err(|why| Kind::Usage.because(why))
}

/// The options that make ssh share a connection. `%C` stands for the host, port and user, which may be alike in two
/// accounts, so the socket is named after the command too. Its name is short because a socket's whole path must be.
fn sharing_options(proxy_command: &str) -> Result<[String; 3]> {
    if !os::SSH_SHARES_CONNECTIONS {
        bail!(Kind::Usage.because("this system's ssh can't share connections").hint("leave out --share"));
    }
    let folder = os::in_home(Path::new(".ssh")).context("there is no home folder for ssh's sockets")?;
    let id = hex::encode(&digest(&SHA256, proxy_command.as_bytes()).as_ref()[..3]);
    let path = format!("ControlPath \"{}/%C.{id}\"", escape_path(&folder)?);
    Ok(["ControlMaster auto".into(), path, "ControlPersist 10m".into()])
}

fn quote(word: &str) -> Result<String, Failure> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./:@".contains(it);
    if !word.is_empty() && word.chars().all(is_plain) {
        return Ok(word.to_owned());
    }
    os::quote_for_ssh(word).map_err(|character| {
        Kind::Usage.because(format!(
            "{word} can't go in a ProxyCommand: some builds of ssh would act on its {character}"
        ))
    })
}

/// Returns the quoted path of the private key beside the public one. If there is none it gives the public key,
/// and ssh asks its agent for the other half.
fn identity_file(public: &Path) -> Result<String> {
    let private = public.with_extension("");
    let has_private = public.extension().is_some_and(|it| it == "pub") && private.is_file();
    let path = if has_private { &private } else { public };
    Ok(format!("\"{}\"", escape_path(path)?))
}

/// Makes a path absolute, and escapes it for use between double quotes in an option that has `%` tokens.
fn escape_path(path: &Path) -> Result<String> {
    let path = absolute(path)?;
    if path.contains("${") {
        bail!(Kind::Usage.because(format!("ssh would take part of {path} for a variable")).hint("move it"));
    }
    Ok(path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
