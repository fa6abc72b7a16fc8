//! Tunnels that are saved in `ssm-tunnel.toml`. Their keys are those of [`KEYS`](crate::tunnel::settings::KEYS).

mod catalog;
mod document;
mod file;
mod merge;
mod overrides;
mod source;
mod table;
mod trust;

use std::path::{Path, PathBuf};

use crate::aws::Aws;
use crate::background::registry::Project;
use crate::base::failure::{Failure, Kind};
use crate::tunnel::settings::{IdentityArgs, Shape, TunnelSettings};
pub use catalog::{Catalog, Defined, Definition};
use file::SavedFile;
pub use merge::SavedTunnel;
use source::FileText;
use table::Setting;

/// The project whose tunnels go by their names alone here: that of the `config` file, or else of the nearest.
pub fn current_project(config: Option<&Path>) -> Option<Project> {
    match config {
        Some(path) => source::project_of(path),
        None => source::project_of(&source::project_path().ok()??),
    }
}

/// Fails if there is nothing to forward and the target is a saved tunnel's name, which `command` would take.
pub fn refuse_saved_name(flags: &TunnelSettings, command: &str) -> Result<(), Failure> {
    if !flags.has_destination()
        && let Some(Ok(name)) = flags.session.node.target.as_ref().map(|target| target.to_string().parse())
        && Catalog::read(None).is_ok_and(|catalog| catalog.id_of(&name).is_some())
    {
        let hint = format!("for the saved tunnel of that name, write `ssm-tunnel {command} {name}`");
        return Err(Kind::Usage.because(format!("there is nothing to forward through {name}")).hint(hint));
    }
    Ok(())
}

/// Loads an identity for each tunnel. Those with the same settings share theirs, and so log in only once.
pub async fn identities(tunnels: &[SavedTunnel]) -> Vec<Result<Aws, Failure>> {
    let mut loaded: Vec<Result<Aws, Failure>> = Vec::new();
    for tunnel in tunnels {
        let identity = &tunnel.settings.identity;
        let earlier = tunnels[..loaded.len()].iter().position(|it| it.settings.identity == *identity);
        let aws = match earlier {
            Some(index) => loaded[index].clone(),
            None => load(identity).await,
        };
        loaded.push(aws);
    }
    loaded
}

async fn load(identity: &IdentityArgs) -> Result<Aws, Failure> {
    Aws::load(identity.resolve()?).await
}

/// Lets a file, by default the nearest project's, set every key until it changes. Returns its path, and each line that
/// needed the trust.
pub fn trust(path: Option<&Path>) -> Result<(PathBuf, Vec<String>), Failure> {
    let file = SavedFile::parse(file_to_trust(path)?)?;
    let source = &file.source;
    trust::grant(&source.path, &source.text).map_err(|error| cant_record(&source.path, error))?;
    let mut lines = Vec::new();
    for setting in file.settings() {
        if setting.needs_trust() || setting.key.sets_variables {
            let line = source.line_at(setting.offset);
            lines.push(format!("line {line}: {} {:?}", setting.key.name, text_to_show(setting)));
        }
    }
    Ok((source.path.clone(), lines))
}

/// Takes back the trust in a file, and returns its path.
pub fn distrust(path: Option<&Path>) -> Result<PathBuf, Failure> {
    let path = file_to_trust(path)?.path;
    trust::revoke(&path).map_err(|error| cant_record(&path, error))?;
    Ok(path)
}

/// Returns a setting's text, or only the name of a variable, since its value may be a password.
fn text_to_show(setting: &Setting) -> &str {
    match setting.text.split_once('=') {
        Some((name, _)) if setting.key.shape == Shape::Table => name,
        _ => &setting.text,
    }
}

fn file_to_trust(path: Option<&Path>) -> Result<FileText, Failure> {
    if let Some(path) = path {
        return FileText::named(path);
    }
    FileText::project()?.ok_or_else(|| {
        Kind::Usage
            .because("there is no ssm-tunnel.toml in this folder or above it")
            .hint("only a project's file needs trust")
    })
}

fn cant_record(path: &Path, error: std::io::Error) -> Failure {
    Kind::Other
        .because(format!("can't record the trust in {}: {error}", path.display()))
        .hint("set XDG_STATE_HOME to a folder that you can write to")
}
