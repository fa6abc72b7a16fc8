//! Tunnels that are saved in `ssm-tunnel.toml`. Later releases must read today's files, so a key never goes
//! away or changes its meaning.

mod document;
mod file;
mod keys;
mod merge;
mod source;
mod trust;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tracing::warn;

use crate::aws::Aws;
use crate::background::registry::Name;
use crate::base::failure::{Failure, Kind};
use file::{Entry, File, Setting};
pub use keys::Flags;
pub use merge::SavedTunnel;
use source::Source;

/// The files that are in effect, nearest first: the one that was named, or else the project's and the personal one.
pub struct Catalog(Vec<File>);

/// A tunnel or a group, and where it is defined.
pub struct Definition {
    pub name: Name,
    pub path: PathBuf,
    pub line: usize,
    pub content: Content,
}

pub enum Content {
    Tunnel(Box<Flags>),
    Group(Vec<Name>),
}

/// What a name stands for. A tunnel comes with its own file and those beneath it.
enum Found<'a> {
    Tunnel(&'a Entry<Vec<Setting>>, &'a [File]),
    Group(&'a Entry<Vec<Name>>, &'a File),
}

impl Catalog {
    /// Reads the file that was passed with `--config`, or else those that are found.
    pub fn read(config: Option<&Path>) -> Result<Self, Failure> {
        let nearest = config.map_or_else(Source::project, |path| Source::named(path).map(Some))?;
        let mut files = Vec::from_iter(nearest.map(File::parse).transpose()?);
        if config.is_none() {
            files.extend(read_personal(files.is_empty())?);
        }
        if files.is_empty() { Err(source::none_found()) } else { Ok(Self(files)) }
    }

    pub fn paths(&self) -> String {
        self.0.iter().map(|file| file.source.path.display().to_string()).collect::<Vec<_>>().join(" and ")
    }

    /// The names of the nearest file's tunnels, in its order. It must have some.
    pub fn nearest_names(&self) -> Result<Vec<Name>, Failure> {
        let File { tunnels, source, .. } = &self.0[0];
        if tunnels.is_empty() {
            return Err(Kind::Usage
                .because(format!("{} has no tunnels", source.path.display()))
                .hint(file::LAYOUT));
        }
        Ok(tunnels.iter().map(|tunnel| tunnel.name.clone()).collect())
    }

    /// Every tunnel and group that no nearer file hides, whether or not it is trusted.
    pub fn definitions(&self, flags: &Flags) -> Result<Vec<Definition>, Failure> {
        let define = |name: &Name| {
            let (offset, File { source, .. }, content) = match self.find(name)? {
                Found::Group(group, file) => (group.offset, file, Content::Group(group.content.clone())),
                Found::Tunnel(table, files) => (
                    table.offset,
                    &files[0],
                    Content::Tunnel(SavedTunnel::merge(table, files, flags)?.flags.into()),
                ),
            };
            Ok(Definition {
                name: name.clone(),
                path: source.path.clone(),
                line: source.line_at(offset),
                content,
            })
        };
        self.names().map(define).collect()
    }

    /// The tunnels of a group, or `None` if the name is not one.
    pub fn group(&self, name: &Name) -> Option<&[Name]> {
        if let Ok(Found::Group(group, _)) = self.find(name) { Some(&group.content) } else { None }
    }

    /// Returns each tunnel that `names` stand for once, with `flags` in place of its keys.
    pub fn tunnels(&self, names: &[Name], flags: &Flags) -> Result<Vec<SavedTunnel>, Failure> {
        self.0.iter().try_for_each(File::check_trust)?;
        let mut tunnels: Vec<SavedTunnel> = Vec::new();
        let mut add = |tunnel: SavedTunnel| {
            if tunnels.iter().all(|earlier| earlier.name != tunnel.name) {
                tunnels.push(tunnel);
            }
        };
        for name in names {
            match self.find(name)? {
                Found::Tunnel(table, files) => add(merge_and_check(table, files, flags)?),
                Found::Group(group, file) => {
                    for member in &group.content {
                        add(self.member(member, group, file, flags)?);
                    }
                }
            }
        }
        Ok(tunnels)
    }

    /// Returns a tunnel of a group that is in `file`.
    fn member(
        &self,
        name: &Name,
        group: &Entry<Vec<Name>>,
        file: &File,
        flags: &Flags,
    ) -> Result<SavedTunnel, Failure> {
        let Ok(Found::Tunnel(table, files)) = self.find(name) else {
            let why = format!("the group {} has {name}, which is not a tunnel", group.name);
            return Err(file.source.mistake(group.offset, why));
        };
        let mut tunnel = merge_and_check(table, files, flags)?;
        // A project's group could otherwise bring in the variables of any of the user's own tunnels.
        let sets_variables = table.content.iter().any(|it| keys::SETTING_VARIABLES.contains(&it.key));
        if sets_variables && !std::ptr::eq(file, &files[0]) {
            let refusal = format!("{name} sets a command's variables, so it can't be put in a group");
            tunnel.untrusted_variables =
                tunnel.untrusted_variables.or(file.require_trust(group.offset, &refusal).err());
        }
        Ok(tunnel)
    }

    /// Returns the one tunnel that a name stands for.
    pub fn tunnel(&self, name: &Name, flags: &Flags) -> Result<SavedTunnel, Failure> {
        let [tunnel] = self.tunnels(std::slice::from_ref(name), flags)?.try_into().map_err(|_| {
            Kind::Usage.because(format!("{name} is a group, and this command takes one tunnel"))
        })?;
        Ok(tunnel)
    }

    /// The name of each tunnel and group, once.
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        let mut seen = BTreeSet::new();
        let in_files = self.0.iter().flat_map(|File { tunnels, groups, .. }| {
            tunnels.iter().map(|it| &it.name).chain(groups.iter().map(|it| &it.name))
        });
        in_files.filter(move |&name| seen.insert(name))
    }

    fn find(&self, name: &Name) -> Result<Found<'_>, Failure> {
        let found = self.0.iter().enumerate().find_map(|(index, file)| {
            let tunnel =
                file.tunnels.iter().find(|it| it.name == *name).map(|it| Found::Tunnel(it, &self.0[index..]));
            tunnel.or_else(|| file.groups.iter().find(|it| it.name == *name).map(|it| Found::Group(it, file)))
        });
        found.ok_or_else(|| {
            let verb = if self.0.len() == 1 { "it has" } else { "they have" };
            let names: Vec<_> = self.names().map(Name::to_string).collect();
            let hint =
                if names.is_empty() { file::LAYOUT.into() } else { format!("{verb} {}", names.join(", ")) };
            Kind::Usage.because(format!("there is no tunnel called {name} in {}", self.paths())).hint(hint)
        })
    }
}

fn merge_and_check(
    table: &Entry<Vec<Setting>>,
    files: &[File],
    flags: &Flags,
) -> Result<SavedTunnel, Failure> {
    let tunnel = SavedTunnel::merge(table, files, flags)?;
    tunnel.check(|why| files[0].source.mistake(table.offset, format_args!("{} {why}", table.name)))?;
    Ok(tunnel)
}

/// Reads the personal file. Beneath a project's, one that is faulty is passed over, unless it may have defaults that
/// would have changed the project's tunnels.
fn read_personal(is_the_only: bool) -> Result<Option<File>, Failure> {
    let source = Source::personal();
    let may_have_defaults = matches!(&source, Ok(Some(source)) if source.text.contains("defaults"));
    source.and_then(|source| source.map(File::parse).transpose()).or_else(|failure| {
        if is_the_only || may_have_defaults {
            return Err(failure);
        }
        warn!("{}", failure.context("your personal tunnels are left out").explained());
        Ok(None)
    })
}

/// Lets a file, by default the nearest project's, set every key until it changes. Returns its path, and each line that
/// needed the trust.
pub fn trust(path: Option<&Path>) -> Result<(PathBuf, Vec<String>), Failure> {
    let file = File::parse(to_trust(path)?)?;
    let Source { path, text, .. } = &file.source;
    trust::grant(path, text).map_err(|error| cant_record(path, error))?;
    let line = |Setting { key, text, offset }: &Setting| {
        // The rest of a variable may be a password.
        let shown =
            text.split_once('=').filter(|_| *key == keys::ENV).map_or(text.as_str(), |(name, _)| name);
        format!("line {}: {key} {shown:?}", file.source.line_at(*offset))
    };
    let needs_trust =
        |it: &&Setting| keys::needs_trust(it.key, &it.text) || keys::SETTING_VARIABLES.contains(&it.key);
    Ok((path.clone(), file.settings().into_iter().filter(needs_trust).map(line).collect()))
}

/// Takes back the trust in a file, and returns its path.
pub fn distrust(path: Option<&Path>) -> Result<PathBuf, Failure> {
    let Source { path, .. } = to_trust(path)?;
    trust::revoke(&path).map_err(|error| cant_record(&path, error)).map(|()| path.clone())
}

fn to_trust(path: Option<&Path>) -> Result<Source, Failure> {
    let none = || {
        (Kind::Usage.because("there is no ssm-tunnel.toml in this folder or above it"))
            .hint("only a project's file needs trust")
    };
    path.map_or_else(|| Source::project()?.ok_or_else(none), Source::named)
}

fn cant_record(path: &Path, error: std::io::Error) -> Failure {
    Kind::Other
        .because(format!("can't record the trust in {}: {error}", path.display()))
        .hint("set XDG_STATE_HOME to a folder that you can write to")
}

/// Loads an identity for each tunnel. Those with the same settings share theirs, and so log in only once.
pub async fn identities(tunnels: &[SavedTunnel]) -> Vec<Result<Aws, Failure>> {
    let mut loaded: Vec<Result<Aws, Failure>> = Vec::new();
    for global in tunnels.iter().map(|tunnel| &tunnel.flags.global) {
        loaded.push(match tunnels.iter().zip(&loaded).find(|(other, _)| other.flags.global == *global) {
            Some((_, aws)) => aws.clone(),
            None => async { Aws::load(global.settings()?).await }.await,
        });
    }
    loaded
}
