//! The names that the files define, and hints that are made from them.

use std::collections::BTreeSet;

use super::ConfigFiles;
use super::ini::{DEFAULT_SECTION, Section};
use crate::base::cause::Cause;
use crate::base::failure::{Failure, Kind};
use crate::base::os;

/// The most profiles that a hint lists.
const MOST_LISTED: usize = 20;
/// How like a profile's name a mistake must be, from 0 to 1, for that name to be suggested.
const LEAST_LIKENESS: f64 = 0.7;

impl ConfigFiles {
    /// The names of the config file's `[KIND NAME]` sections, in order.
    pub fn names(&self, kind: &str) -> Vec<String> {
        let sections = self.config.iter().flatten().filter(|section| section.header.starts_with(kind));
        let names = sections.filter_map(|section| section.name.clone());
        BTreeSet::from_iter(names).into_iter().collect()
    }

    /// The names of the profiles in both files, in order.
    pub fn profile_names(&self) -> Vec<String> {
        let default = self.config.iter().flatten().filter(|it| it.has_header("default"));
        let with_keys = self.credentials.iter().flatten().filter(|it| !it.has_header(DEFAULT_SECTION));
        let plain = default.chain(with_keys).map(|section| section.header.to_string());
        BTreeSet::from_iter(plain.chain(self.names("profile"))).into_iter().collect()
    }

    /// A list of the profiles for a hint, if there are some and none is the default.
    pub fn profiles_without_default(&self) -> Option<String> {
        let names = self.profile_names();
        let mut listed: Vec<_> =
            names.iter().take(MOST_LISTED).map(|name| os::quote_for_shell(name)).collect();
        listed.extend((names.len() > MOST_LISTED).then(|| format!("and {} more", names.len() - MOST_LISTED)));
        (!names.is_empty() && !names.contains(&"default".into())).then(|| listed.join(", "))
    }

    /// The error for a profile that isn't there, with the likeliest mistake as its hint.
    pub(super) fn missing_profile(&self, name: &str) -> Failure {
        let failure = Kind::Usage.because(format!("there is no AWS profile called {name:?}"));
        let misspelt = |files: &[Vec<Section>], header: String| {
            let is_near = |text: &str| {
                let text = text.trim().to_lowercase();
                text.strip_prefix("profile ").unwrap_or(&text).trim() == name.to_lowercase()
            };
            let section = files.iter().flatten().find(|section| is_near(&section.header))?;
            Some(format!("{} should read [{header}]", section.location))
        };
        let hint = misspelt(&self.config, format!("profile {}", shell_words::quote(name)))
            .or_else(|| misspelt(&self.credentials, name.into()))
            .or_else(|| {
                self.nearest_profile(name).map(|near| format!("did you mean {}?", os::quote_for_shell(&near)))
            });
        match hint {
            Some(hint) => failure.hint(hint),
            None => failure.caused_by(Cause::UnknownProfile),
        }
    }

    fn nearest_profile(&self, name: &str) -> Option<String> {
        // The usual measure makes too much of one slip in a short name.
        let likeness =
            |it: &str| if strsim::osa_distance(name, it) == 1 { 1.0 } else { strsim::jaro_winkler(name, it) };
        let scored = self.profile_names().into_iter().map(|it| (likeness(&it), it));
        let nearest = scored.max_by(|one, other| one.0.total_cmp(&other.0));
        nearest.filter(|(likeness, _)| *likeness >= LEAST_LIKENESS).map(|(_, name)| name)
    }
}
