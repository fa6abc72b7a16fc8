//! `ssm-tunnel up --list`

use anyhow::Result;
use serde::Serialize;

use crate::aws::net::host_and_port;
use crate::background::registry::Name;
use crate::cli::commands::up::UpArgs;
use crate::cli::commands::{print, print_json_lines};
use crate::cli::display::table;
use crate::cli::flags::GlobalArgs;
use crate::cli::saved::{Catalog, Content, Definition, Flags};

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

pub async fn list(args: UpArgs, global: GlobalArgs) -> Result<()> {
    let definitions =
        Catalog::read(args.config.as_deref())?.definitions(&Flags { global, ..Flags::default() })?;
    let listed = definitions.into_iter().map(Listed::from);
    if args.json { print_json_lines(listed).await } else { print(table(HEADINGS, listed.map(Listed::cells))) }
}

impl Listed {
    fn cells(self) -> [String; HEADINGS.len()] {
        let remote = match self.members {
            Some(names) => {
                format!("(group: {})", names.iter().map(Name::to_string).collect::<Vec<_>>().join(", "))
            }
            None => self.remotes.join(", "),
        };
        let [target, profile] = [self.target, self.profile].map(|cell| cell.unwrap_or("-".into()));
        let place = format!("{}:{}", self.file, self.line);
        [self.name, remote, target, profile, place, self.description.unwrap_or_default()]
    }
}

impl From<Definition> for Listed {
    fn from(Definition { name, path, line, content }: Definition) -> Self {
        let place =
            Self { name: name.to_string(), file: path.display().to_string(), line, ..Self::default() };
        let Flags { tunnel, global, description, .. } = match content {
            Content::Group(members) => return Self { members: Some(members), ..place },
            Content::Tunnel(flags) => *flags,
        };
        let (listen, target) = (tunnel.listen, tunnel.session.node.target.map(|it| it.to_string()));
        let first = listen.port.filter(|_| listen.rds.is_none()).map(|port| (listen.remote_host, port));
        let others = listen.forwards.into_iter().map(|it| (it.destination.host, it.destination.port));
        let remote =
            |(host, port): (Option<String>, _)| host_and_port(host.as_deref().unwrap_or("localhost"), port);
        let remotes = (listen.rds.map(|name| format!("(RDS: {name})")).into_iter())
            .chain(first.into_iter().chain(others).map(remote))
            .chain(listen.proxy.map(|_| "(proxy)".into()));
        Self { remotes: remotes.collect(), target, profile: global.profile, description, ..place }
    }
}
