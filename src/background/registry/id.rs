//! What tells a running tunnel from those of the same name in other projects.

use std::fmt::{self, Display};
use std::path::Path;
use std::str::FromStr;

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::Name;
use crate::base::failure::{Failure, Kind};

/// How much of a folder's name goes into its project's label.
const MAX_FOLDER_LEN: usize = 24;

/// A tunnel's name and its project, written `db@shop-3f9a12`. With no project, it is the name alone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TunnelId {
    pub name: Name,
    pub project: Option<Project>,
}

/// The label of a file of saved tunnels: its folder's name, and a digest of its path. Every version must agree on it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Project(Name);

impl Project {
    /// Labels the file at `path`, whose folder has no links left in it.
    pub fn of(path: &Path) -> Self {
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let hash = digest(&SHA256, path.as_os_str().as_encoded_bytes());
        Self(Name::generated(&format!("{folder:.MAX_FOLDER_LEN$}"), hex::encode(&hash.as_ref()[..3])))
    }
}

/// The error for a command that needs a tunnel to be running.
pub fn not_running(tunnel: &impl Display) -> Failure {
    Kind::Other
        .because(format!("no tunnel called {tunnel} is running"))
        .hint("`ssm-tunnel status` lists them")
}

impl From<Name> for TunnelId {
    fn from(name: Name) -> Self {
        Self { name, project: None }
    }
}

impl FromStr for TunnelId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('@') {
            Some((name, project)) => {
                Ok(Self { name: name.parse()?, project: Some(Project(project.parse()?)) })
            }
            None => text.parse::<Name>().map(Self::from),
        }
    }
}

impl Display for TunnelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.project {
            Some(Project(label)) => write!(f, "{}@{label}", self.name),
            None => self.name.fmt(f),
        }
    }
}

impl TryFrom<String> for TunnelId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<TunnelId> for String {
    fn from(id: TunnelId) -> Self {
        id.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projects_label_is_safe_to_type_and_the_same_in_every_version() {
        for (path, expected) in
            [("/home/my shop/ssm-tunnel.toml", "db@my-shop-4225c1"), ("/東京/ssm-tunnel.toml", "db@2f238c")]
        {
            let id = TunnelId { name: "db".parse().unwrap(), project: Some(Project::of(Path::new(path))) };
            assert_eq!(id.to_string(), expected);
            assert_eq!(expected.parse(), Ok(id));
        }
    }
}
