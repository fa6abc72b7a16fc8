//! One row of the table of settings.

use std::ffi::OsString;
use std::path::Path;

use super::field::Field;
use super::{KEYS, TunnelSettings};
use crate::tunnel::Via;

/// A setting, with all that flags, saved tunnels and Terraform need to know of it.
pub struct Key {
    /// Its name in a saved tunnel, which is also its flag's.
    pub name: &'static str,
    pub shape: Shape,
    field: Field,
    /// Whether only a trusted file may give it this value.
    needs_trust: fn(&str) -> bool,
    /// Whether some other setting counts as giving this one.
    is_implied: fn(&TunnelSettings) -> bool,
    /// The keys of which it needs one to mean anything. As a default, it applies only to tunnels that have one.
    pub companions: &'static [&'static str],
    /// The hint for a tunnel that has no companion, if that is a mistake.
    pub missing_companion_hint: Option<&'static str>,
    /// Whether a value that is written beside its companion is for that companion alone.
    pub is_tied_to_companion: bool,
    /// The keys that a tunnel can't have beside it. Of two that conflict, only one names the other.
    pub conflicts: &'static [&'static str],
    /// Whether it chooses who a tunnel acts as.
    pub chooses_identity: bool,
    /// Whether a project's file needs trust to set the user's own default aside.
    pub has_protected_default: bool,
    /// Whether it makes `exec` set variables that other programs obey, or decides where those lead.
    pub sets_variables: bool,
    /// Why `exec` refuses it from a file that is not trusted, although other commands take it.
    pub refusal_in_exec: Option<&'static str>,
    /// Whether it is a setting of sessions, and so has no effect on Instance Connect.
    is_for_sessions: bool,
    /// Why it has no effect on a connector, if it has none.
    unused_by_connector: Option<&'static str>,
    /// Whether it has no effect on anything but a connector.
    is_for_a_connector: bool,
    pub terraform: Option<TerraformName>,
}

/// The kind of value that a key takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Text,
    Number,
    Path,
    Switch,
    /// One value or several. A nearer list replaces those beneath it.
    List,
    /// Named values, which are merged one by one.
    Table,
}

/// The attribute by which Terraform's resources set a key.
#[derive(Clone, Copy)]
pub struct TerraformName {
    pub name: &'static str,
    pub resources: Resources,
    pub description: &'static str,
    pub is_required: bool,
    /// Whether it is a switch that means the opposite of its key.
    pub is_negated: bool,
}

/// Which of Terraform's resources have an attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Resources {
    Forward,
    Proxy,
    Both,
}

impl Key {
    pub fn named(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    pub fn flag(&self) -> String {
        let dashes = if self.name.len() == 1 { "-" } else { "--" };
        format!("{dashes}{}", self.name)
    }

    /// Parses a value into `settings`. A single value that is set already stays as it is, and a list grows. A relative
    /// path starts from `folder`.
    pub fn fill(&self, settings: &mut TunnelSettings, text: &str, folder: &Path) -> Result<(), String> {
        (self.field.fill)(settings, text, folder)
    }

    /// Returns its values, as they would be written after its flag.
    pub fn texts(&self, settings: &TunnelSettings) -> Vec<OsString> {
        (self.field.texts)(settings)
    }

    /// Says why it has no effect on a transport, if it has none.
    pub fn why_unused(&self, via: &Via) -> Option<&'static str> {
        match via {
            Via::Connector(_) => self.unused_by_connector,
            _ if self.is_for_a_connector => Some("the tunnel uses no connector"),
            Via::InstanceConnect(_) if self.is_for_sessions => Some("Instance Connect has no sessions"),
            Via::InstanceConnect(_) | Via::SessionManager(_) => None,
        }
    }

    pub fn is_given(&self, settings: &TunnelSettings) -> bool {
        !self.texts(settings).is_empty() || (self.is_implied)(settings)
    }

    /// Whether only a trusted file may give it this value. An empty list, which has no text, gives it none.
    pub fn needs_trust(&self, text: &str) -> bool {
        !text.is_empty() && (self.needs_trust)(text)
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.conflicts.contains(&other.name) || other.conflicts.contains(&self.name)
    }
}

/// The steps that make a row. Each sets the field of the same meaning.
impl Key {
    /// Makes a key that only a trusted file may set.
    pub(super) const fn new(name: &'static str, shape: Shape, field: Field) -> Self {
        Self {
            name,
            shape,
            field,
            needs_trust: |_| true,
            is_implied: |_| false,
            companions: &[],
            missing_companion_hint: None,
            is_tied_to_companion: false,
            conflicts: &[],
            chooses_identity: false,
            has_protected_default: false,
            sets_variables: false,
            refusal_in_exec: None,
            is_for_sessions: false,
            unused_by_connector: None,
            is_for_a_connector: false,
            terraform: None,
        }
    }

    /// Lets any file set it. One that was discovered may have come with a cloned repository, so the key must not be able
    /// to open a port to other machines, write a file, run a document, or send credentials somewhere new.
    pub(super) const fn in_any_file(self) -> Self {
        self.in_any_file_unless(|_| false)
    }

    pub(super) const fn in_any_file_unless(self, needs_trust: fn(&str) -> bool) -> Self {
        Self { needs_trust, ..self }
    }

    pub(super) const fn implied_if(self, is_implied: fn(&TunnelSettings) -> bool) -> Self {
        Self { is_implied, ..self }
    }

    pub(super) const fn goes_with(self, companions: &'static [&'static str]) -> Self {
        Self { companions, ..self }
    }

    pub(super) const fn requires(self, companions: &'static [&'static str], hint: &'static str) -> Self {
        Self { missing_companion_hint: Some(hint), ..self.goes_with(companions) }
    }

    pub(super) const fn tied_to(self, companions: &'static [&'static str]) -> Self {
        Self { is_tied_to_companion: true, ..self.goes_with(companions) }
    }

    pub(super) const fn excludes(self, conflicts: &'static [&'static str]) -> Self {
        Self { conflicts, ..self }
    }

    pub(super) const fn choosing_identity(self) -> Self {
        Self { chooses_identity: true, ..self }
    }

    pub(super) const fn with_protected_default(self) -> Self {
        Self { has_protected_default: true, ..self }
    }

    pub(super) const fn setting_variables(self) -> Self {
        Self { sets_variables: true, ..self }
    }

    pub(super) const fn refused_in_exec(self, refusal: &'static str) -> Self {
        Self { refusal_in_exec: Some(refusal), ..self.setting_variables() }
    }

    pub(super) const fn for_sessions(self) -> Self {
        Self { is_for_sessions: true, ..self }
    }

    pub(super) const fn for_a_connector(self) -> Self {
        Self { is_for_a_connector: true, ..self }
    }

    pub(super) const fn unused_by_connector(self, why: &'static str) -> Self {
        Self { unused_by_connector: Some(why), ..self }
    }

    pub(super) const fn in_terraform(self, attribute: TerraformName) -> Self {
        Self { terraform: Some(attribute), ..self }
    }
}

impl Resources {
    /// Makes an optional attribute of these resources.
    pub(super) const fn have(self, name: &'static str, description: &'static str) -> TerraformName {
        TerraformName { name, resources: self, description, is_required: false, is_negated: false }
    }
}

impl TerraformName {
    pub(super) const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(super) const fn negated(self) -> Self {
        Self { is_negated: true, ..self }
    }
}
