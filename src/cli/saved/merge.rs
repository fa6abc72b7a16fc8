//! Builds one tunnel's settings from the command line, its table, the tables that it extends, and the defaults.

use std::path::PathBuf;

use tracing::info;

use super::file::{SavedFile, TunnelTable};
use super::source::Discovery;
use super::table::{self, Setting};
use crate::aws::AccountId;
use crate::background::registry::TunnelId;
use crate::base::failure::Failure;
use crate::tunnel::settings::{KEYS, Key, Shape, TunnelSettings};

/// A table, with the command line's flags in place of its keys.
pub struct SavedTunnel {
    pub id: TunnelId,
    pub settings: TunnelSettings,
    /// The found file that chose its profile or its role, if one did.
    identity_from: Option<PathBuf>,
    /// The error for any use of it, if it has a key that its file is not trusted with.
    pub(super) untrusted_key: Option<Failure>,
    /// The error for a command, if a file that is not trusted would set its variables through this tunnel.
    pub untrusted_variables: Option<Failure>,
}

/// A tunnel's table or one file's defaults, with the file that has it.
type Layer<'a> = (&'a [Setting], &'a SavedFile);

/// One layer as it is merged, with what decides whether each of its settings counts.
struct LayerView<'a> {
    /// All of the tunnel's layers, nearest first.
    layers: &'a [Layer<'a>],
    /// How many of those are its own table and the tables that it extends. The rest are defaults.
    tables: usize,
    index: usize,
    /// What the flags and the nearer layers have set.
    above: TunnelSettings,
    /// The files beneath the tunnel's own.
    lower_files: &'a [SavedFile],
}

impl SavedTunnel {
    /// Merges a table of the first of `files`. The defaults of each lie beneath it, in their order.
    pub(super) fn merge(
        table: &TunnelTable,
        files: &[SavedFile],
        flags: &TunnelSettings,
    ) -> Result<Self, Failure> {
        let mut layers: Vec<Layer> = Vec::new();
        for table in files[0].lineage(table)? {
            layers.push((&table.settings, &files[0]));
        }
        let tables = layers.len();
        for file in files {
            layers.push((&file.defaults, file));
        }
        let mut merged = Self {
            id: files[0].id_of(&table.name),
            settings: flags.clone(),
            identity_from: None,
            untrusted_key: None,
            untrusted_variables: None,
        };
        for (index, &(settings, file)) in layers.iter().enumerate() {
            let view = LayerView {
                layers: &layers,
                tables,
                index,
                above: merged.settings.clone(),
                lower_files: &files[1..],
            };
            for setting in settings {
                if view.applies(setting.key) && !view.hides(setting.key) {
                    merged.add(setting, file, &view)?;
                }
            }
        }
        Ok(merged)
    }

    fn add(&mut self, setting: &Setting, file: &SavedFile, view: &LayerView) -> Result<(), Failure> {
        let key = setting.key;
        if setting.needs_trust() {
            // Any file may set these two, as long as they have no address.
            let what = if matches!(key.name, "L" | "D") { "an address to listen on" } else { key.name };
            self.require_trust(setting, file, &format!("{what} can't be set"));
        }
        if let Some(refusal) = key.refusal_in_exec
            && view.has_an_effect(setting)
            && let Err(failure) = file.require_trust(setting.offset, refusal)
        {
            self.untrusted_variables.get_or_insert(failure);
        }
        if key.name == "account" && view.replaces_default_account(setting) {
            self.require_trust(setting, file, "your default account can't be replaced");
        }
        // An empty list only hides those beneath it.
        if setting.is_empty_list() {
            if key.has_protected_default && view.lower_defaults(key).any(|it| !it.is_empty_list()) {
                self.require_trust(setting, file, &format!("your default {} can't be set aside", key.name));
            }
            return Ok(());
        }
        setting.fill(&mut self.settings, &file.source)?;
        if key.chooses_identity && file.source.discovery != Discovery::Named {
            self.identity_from.get_or_insert_with(|| file.source.path.clone());
        }
        Ok(())
    }

    fn require_trust(&mut self, setting: &Setting, file: &SavedFile, refusal: &str) {
        if let Err(failure) = file.require_trust(setting.offset, refusal) {
            self.untrusted_key.get_or_insert(failure);
        }
    }

    /// Says which file chose its identity, since that may be one that the user has never opened.
    pub fn mention_identity(&self) {
        let Some(path) = &self.identity_from else { return };
        let identity = &self.settings.identity;
        let mut parts = Vec::new();
        if let Some(profile) = &identity.profile {
            parts.push(format!("the profile {profile}"));
        }
        if let Some(arn) = identity.role_arn.last() {
            parts.push(format!("the role {arn}"));
        }
        info!("{}: using {}, from {}", self.id.name, parts.join(" and "), path.display());
    }

    /// Whether it says where to go through, which is all that a shell needs of it.
    pub(super) fn has_target(&self) -> bool {
        self.settings.session.node.target.is_some() || self.settings.listen.rds.is_some()
    }

    /// Checks that its keys make a tunnel. `mistake` gives an error the place of its table.
    pub(super) fn check(&self, mistake: impl Fn(&str) -> Failure) -> Result<(), Failure> {
        let has = |name: &str| {
            is_given(name, &self.settings) || (name == "port" && self.settings.leaves_port_to_document())
        };
        for key in KEYS.iter().filter(|key| key.is_given(&self.settings)) {
            if let Some(hint) = key.missing_companion_hint
                && !key.companions.iter().any(|name| has(name))
            {
                return Err(mistake(&format!("has no {}", key.companions.join(" or "))).hint(hint));
            }
            if key.conflicts.iter().any(|name| has(name)) {
                return Err(mistake(&format!(
                    "can't have both {} and {}",
                    key.name,
                    key.conflicts.join(" or ")
                )));
            }
        }
        if !self.has_target() {
            return Err(mistake("has no target"));
        }
        if !self.settings.has_destination() {
            return Err(mistake("has no port"));
        }
        Ok(())
    }
}

impl LayerView<'_> {
    /// Whether a key is meant for this tunnel. A default that goes with another key is not, unless the tunnel has that.
    fn applies(&self, key: &Key) -> bool {
        self.index < self.tables || self.has_companion(key)
    }

    /// Whether something nearer sets a key aside: a value of its own, one that contradicts it, or another companion.
    fn hides(&self, key: &Key) -> bool {
        if key.shape != Shape::Table && self.is_set_above(key.name) {
            return true;
        }
        if KEYS.iter().any(|other| key.conflicts_with(other) && other.is_given(&self.above)) {
            return true;
        }
        let (settings, _) = self.layers[self.index];
        let was_replaced =
            |companion| table::find(settings, companion).is_some() && self.is_set_above(companion);
        key.is_tied_to_companion && key.companions.iter().copied().any(was_replaced)
    }

    /// Whether a setting that counts would change the tunnel. An empty list does so only by hiding a default.
    fn has_an_effect(&self, setting: &Setting) -> bool {
        let changes_its_key = !setting.is_empty_list() || self.lower_defaults(setting.key).next().is_some();
        changes_its_key && self.has_companion(setting.key)
    }

    /// Whether the tunnel will have one of a key's companions. That is true of a key that needs none.
    fn has_companion(&self, key: &Key) -> bool {
        key.companions.is_empty() || key.companions.iter().any(|name| self.will_have(name))
    }

    /// Whether the tunnel will have a key, from any layer.
    fn will_have(&self, name: &str) -> bool {
        let nearest = self.layers.iter().find_map(|(settings, _)| table::find(settings, name));
        is_given(name, &self.above) || nearest.is_some_and(|setting| !setting.is_off())
    }

    /// Whether a flag or a nearer layer has a key, if only as `false` or an empty list.
    fn is_set_above(&self, name: &str) -> bool {
        let nearer = &self.layers[..self.index];
        is_given(name, &self.above)
            || nearer.iter().any(|(settings, _)| table::find(settings, name).is_some())
    }

    fn replaces_default_account(&self, setting: &Setting) -> bool {
        self.lower_defaults(setting.key)
            .any(|lower| AccountId::parse(&lower.text) != AccountId::parse(&setting.text))
    }

    fn lower_defaults(&self, key: &Key) -> impl Iterator<Item = &Setting> {
        self.lower_files.iter().filter_map(|file| file.default_for(key))
    }
}

fn is_given(name: &str, settings: &TunnelSettings) -> bool {
    Key::named(name).is_some_and(|key| key.is_given(settings))
}
