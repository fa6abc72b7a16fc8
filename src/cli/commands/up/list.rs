//! `ssm-tunnel up --list`

use anyhow::Result;
use serde::Serialize;

use super::UpArgs;
use crate::aws::net::host_and_port;
use crate::background::registry::Name;
use crate::base::failure::{Failure, Kind};
use crate::base::report::print;
use crate::cli::display::table;
use crate::cli::output::print_json_lines;
use crate::cli::saved::{Catalog, Defined, Definition};
use crate::tunnel::settings::{IdentityArgs, TunnelSettings};

const HEADINGS: [&str; 6] = ["NAME", "REMOTE", "TARGET", "PROFILE", "DEFINED", "DESCRIPTION"];

/// A row, and a line of `--json`.
#[derive(Default, Serialize)]
struct Listed {
    name: String,
    /// The tunnels of a group.
    members: Option<Vec<Name>>,
    remotes: Vec<String>,
    target: Option<String>,
    profile: Option<String>,
    description: Option<String>,
    file: String,
    line: usize,
}

pub async fn run(args: UpArgs, identity: IdentityArgs) -> Result<()> {
    let definitions = Catalog::read(args.config.as_deref())?.definitions(&identity.into())?;
    let listed = definitions.into_iter().map(Listed::from);
    if args.json {
        return print_json_lines(listed).await;
    }
    print(table(HEADINGS, listed.map(Listed::cells)))
}

/// The error for `up` with no name, which lists the choices.
pub fn no_name(args: &UpArgs, identity: IdentityArgs) -> Result<Failure> {
    let definitions = Catalog::read(args.config.as_deref())?.definitions(&identity.into())?;
    let choices = table(HEADINGS, definitions.into_iter().map(Listed::from).map(Listed::cells));
    Ok(Kind::Usage.because(format!("name a tunnel or a group, or pass --all:\n{}", choices.trim_end())))
}

impl Listed {
    fn cells(self) -> [String; HEADINGS.len()] {
        let remote = match self.members {
            Some(members) => {
                let names: Vec<_> = members.iter().map(Name::to_string).collect();
                format!("(group: {})", names.join(", "))
            }
            None => self.remotes.join(", "),
        };
        let target = self.target.unwrap_or("-".into());
        let profile = self.profile.unwrap_or("-".into());
        let place = format!("{}:{}", self.file, self.line);
        [self.name, remote, target, profile, place, self.description.unwrap_or_default()]
    }
}

impl From<Definition> for Listed {
    fn from(Definition { name, path, line, defined }: Definition) -> Self {
        let place =
            Self { name: name.to_string(), file: path.display().to_string(), line, ..Self::default() };
        match defined {
            Defined::Group(members) => Self { members: Some(members), ..place },
            Defined::Tunnel(settings) => Self {
                remotes: remotes(&settings),
                target: settings.session.node.target.map(|target| target.to_string()),
                profile: settings.identity.profile,
                description: settings.description,
                ..place
            },
        }
    }
}

/// Names where each of a tunnel's forwards leads, without asking AWS.
fn remotes(settings: &TunnelSettings) -> Vec<String> {
    if settings.leaves_port_to_document() {
        return vec!["(document)".into()];
    }
    let listen = &settings.listen;
    let address = |host: Option<&str>, port| host_and_port(host.unwrap_or("localhost"), port);
    let mut remotes = Vec::new();
    if let Some(name) = &listen.rds {
        remotes.push(format!("(RDS: {name})"));
    } else if let Some(port) = listen.port {
        remotes.push(address(listen.remote_host.as_deref(), port));
    }
    for forward in &listen.forwards {
        remotes.push(address(forward.destination.host.as_deref(), forward.destination.port));
    }
    if listen.proxy.is_some() {
        remotes.push("(proxy)".into());
    }
    if listen.transparent {
        remotes.push("(transparent)".into());
    }
    remotes
}
