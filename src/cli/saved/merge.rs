//! Builds one tunnel's flags from the command line, its table, and the defaults beneath those.

use std::path::PathBuf;

use super::file::{Entry, File, Setting};
use super::keys::{self, Flags};
use super::source::Origin;
use crate::background::registry::Name;
use crate::base::failure::Failure;

/// A table, with the command line's flags in place of its keys.
pub struct SavedTunnel {
    pub name: Name,
    pub flags: Flags,
    /// The found file that chose its profile or its role, if one did.
    pub identity_from: Option<PathBuf>,
    /// The error for a command, if a file that is not trusted would set its variables through this tunnel.
    pub untrusted_variables: Option<Failure>,
}

impl SavedTunnel {
    /// Merges a table of the first of `files`. The defaults of each lie beneath it, in their order.
    pub(super) fn merge(table: &Entry<Vec<Setting>>, files: &[File], flags: &Flags) -> Result<Self, Failure> {
        let mut merged = Self {
            name: table.name.clone(),
            flags: flags.clone(),
            identity_from: None,
            untrusted_variables: None,
        };
        let layers =
            [(&table.content, &files[0])].into_iter().chain(files.iter().map(|it| (&it.defaults, it)));
        let mut keys_above = Vec::new();
        let mut untrusted_route = None;
        for (settings, file) in layers.clone() {
            let source = &file.source;
            let above = merged.flags.clone();
            // A default that only goes with another key doesn't apply to a tunnel without it.
            let nearest = |key| layers.clone().flat_map(|(it, _)| it).find(|it| it.key == key);
            let has = |key| above.has(key) || nearest(key).is_some_and(|it| !it.text.is_empty());
            let applies =
                |key| std::ptr::eq(settings, &table.content) || keys::goes_with(key).is_none_or(has);
            // An external id that is beside a role is that role's, and no other's.
            let has_lost_its_role = settings.iter().any(|it| it.key == "role-arn")
                && (above.has("role-arn") || keys_above.contains(&"role-arn"));
            for Setting { key, text, offset } in settings {
                let is_hidden = above.displace(key)
                    || (keys_above.contains(key) && *key != keys::ENV)
                    || (*key == "external-id" && has_lost_its_role);
                if is_hidden || !applies(key) {
                    continue;
                }
                let has_routes_beneath =
                    || files[1..].iter().flat_map(|it| &it.defaults).any(|it| it.key == "route");
                if *key == "route" && has("D") && (!text.is_empty() || has_routes_beneath()) {
                    let refusal =
                        "route decides which of a command's requests use the tunnel, and so can't be set";
                    untrusted_route = untrusted_route.or(file.require_trust(*offset, refusal).err());
                }
                // An empty list only hides those beneath it.
                if text.is_empty() {
                    if *key == "role-arn" && files[1..].iter().any(File::has_default_role) {
                        file.require_trust(*offset, "your default role-arn can't be set aside")?;
                    }
                    continue;
                }
                let had_proxy = merged.flags.has("D");
                merged.flags.fill(key, text, source).map_err(|why| source.mistake(*offset, why))?;
                if *key == "D" && !had_proxy {
                    let refusal = "D gives a command its proxy variables, and those can't be set";
                    merged.untrusted_variables = file.require_trust(*offset, refusal).err();
                }
                if keys::IDENTITY.contains(key) && source.origin != Origin::Named {
                    merged.identity_from.get_or_insert_with(|| source.path.clone());
                }
            }
            keys_above.extend(settings.iter().map(|setting| setting.key));
        }
        merged.untrusted_variables = merged.untrusted_variables.or(untrusted_route);
        Ok(merged)
    }

    /// Checks that its keys make a tunnel. `mistake` gives an error the place of its table.
    pub(super) fn check(&self, mistake: impl Fn(&str) -> Failure) -> Result<(), Failure> {
        let (tunnel, listen) = (&self.flags.tunnel, &self.flags.tunnel.listen);
        let needs_port =
            listen.remote_host.is_some() || listen.local_port.is_some() || listen.local_socket.is_some();
        if needs_port && !self.flags.has("port") {
            return Err(mistake("has no port")
                .hint("remote-host, local-port and local-socket go with port, and not with L"));
        }
        if listen.rds.is_some() && listen.remote_host.is_some() {
            return Err(mistake("can't have both rds and remote-host"));
        }
        if listen.local_socket.is_some() && (listen.local_port.is_some() || listen.bind.is_some()) {
            return Err(mistake("can't have both local-socket and local-port or bind"));
        }
        if tunnel.session.node.target.is_none() {
            return Err(mistake("has no target"));
        }
        if !listen.has_destination() {
            return Err(mistake("has no port"));
        }
        if listen.proxy.is_none() && (!listen.routes.is_empty() || listen.max_sessions.is_some()) {
            return Err(mistake("has no D").hint("route and max-sessions are for a proxy"));
        }
        Ok(())
    }
}
