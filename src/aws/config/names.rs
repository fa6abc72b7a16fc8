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
        if names.is_empty() || names.iter().any(|name| name == "default") {
            return None;
        }
        let mut listed: Vec<_> =
            names.iter().take(MOST_LISTED).map(|name| os::quote_for_shell(name)).collect();
        if names.len() > MOST_LISTED {
            listed.push(format!("and {} more", names.len() - MOST_LISTED));
        }
        Some(listed.join(", "))
    }

    /// The error for a profile that isn't there, with the likeliest mistake as its hint.
    pub(super) fn missing_profile(&self, name: &str) -> Failure {
        let failure = Kind::Usage.because(format!("there is no AWS profile called {name:?}"));
        if let Some(section) = misspelt_section(&self.config, name) {
            return failure.hint(format!(
                "{} should read [profile {}]",
                section.location,
                shell_words::quote(name)
            ));
        }
        if let Some(section) = misspelt_section(&self.credentials, name) {
            return failure.hint(format!("{} should read [{name}]", section.location));
        }
        match self.nearest_profile(name) {
            Some(near) => failure.hint(format!("did you mean {}?", os::quote_for_shell(&near))),
            None => failure.caused_by(Cause::UnknownProfile),
        }
    }

    fn nearest_profile(&self, name: &str) -> Option<String> {
        let mut nearest = None;
        let mut best = LEAST_LIKENESS;
        for candidate in self.profile_names() {
            let likeness = likeness(name, &candidate);
            if likeness >= best {
                best = likeness;
                nearest = Some(candidate);
            }
        }
        nearest
    }
}

/// The section whose header would name the profile, but for its case, its spaces or the word `profile`.
fn misspelt_section<'a>(files: &'a [Vec<Section>], name: &str) -> Option<&'a Section> {
    files.iter().flatten().find(|section| {
        let header = section.header.trim().to_lowercase();
        header.strip_prefix("profile ").unwrap_or(&header).trim() == name.to_lowercase()
    })
}

/// How alike two names are, from 0 to 1. The usual measure makes too much of one slip in a short name.
fn likeness(one: &str, other: &str) -> f64 {
    if strsim::osa_distance(one, other) == 1 { 1.0 } else { strsim::jaro_winkler(one, other) }
}
