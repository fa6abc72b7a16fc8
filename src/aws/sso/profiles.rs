//! Adds a portal and its roles to AWS's config file. They go at its end, so that nothing else in it changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use url::Url;

use super::login::DEFAULT_SCOPE;
use super::portal::is_aws_portal;
use super::{AssignedRole, Portal, SsoRole};
use crate::aws::Settings;
use crate::aws::config::{ConfigFiles, config_path};
use crate::aws::lock::Lock;
use crate::base::failure::{Failure, Kind};
use crate::base::{os, parse};

/// The outcome of adding profiles.
pub struct NewProfiles {
    pub path: PathBuf,
    /// Each role's profile, and whether it had to be added.
    pub profiles: Vec<(String, bool)>,
}

impl Portal {
    /// The session for a start URL: the one in the file that has it, or else a new one. Without a `name`, that is
    /// called after the URL's host.
    pub fn for_start_url(
        start_url: String,
        region: String,
        name: Option<&str>,
        settings: &Settings,
    ) -> Result<Self, Failure> {
        let files = ConfigFiles::read(settings)?;
        let taken = files.names("sso-session");
        // A company's own URL leads to one portal, whichever region is given with it.
        let redirects = Url::parse(&start_url).is_ok_and(|url| !is_aws_portal(&url));
        for candidate in &taken {
            if name.is_none_or(|name| name == candidate)
                && let Ok(Some(section)) = files.section("sso-session", candidate)
                && let Ok(portal) = Self::of_session(&section)
                && (redirects || portal.region == region)
                && without_ending(&portal.start_url) == without_ending(&start_url)
            {
                return Ok(Self { region, ..portal });
            }
        }
        let is_free = |name: &String| !taken.contains(name);
        let session = match name {
            Some(name) if is_free(&name.to_owned()) => name.to_owned(),
            Some(name) => {
                let why = format!("the sso-session {name:?} has another start URL or region");
                return Err(Kind::Usage.because(why).hint("choose another name"));
            }
            None => first_free(&first_label(&start_url).unwrap_or("sso".into()), is_free),
        };
        Ok(Self {
            session: Some(session),
            start_url,
            region,
            scopes: vec![DEFAULT_SCOPE.into()],
            region_entry: None,
        })
    }

    /// Gives each role a profile in `region`, unless it has one. The session is added too if it is new.
    pub async fn add_profiles(
        &self,
        roles: &[AssignedRole],
        region: &str,
        settings: &Settings,
    ) -> Result<NewProfiles, Failure> {
        let _lock = Lock::take("config").await;
        let files = ConfigFiles::read(settings)?;
        let session = self.session.as_deref().unwrap_or_default();
        let mut text = String::new();
        if files.section("sso-session", session)?.is_none() {
            let Self { start_url, region, scopes, .. } = self;
            text +=
                &format!("\n[sso-session {}]\nsso_start_url = {start_url}\n", shell_words::quote(session));
            text += &format!("sso_region = {region}\nsso_registration_scopes = {}\n", scopes.join(","));
        }
        let mut taken = BTreeSet::from_iter(files.profile_names());
        let existing = profiles_of(&files, session);
        let mut profiles = Vec::new();
        for AssignedRole { account_name, role } in roles {
            if let Some(name) = existing.get(role) {
                profiles.push((name.clone(), false));
                continue;
            }
            let plain =
                |text| parse::word(text).map_err(|why| Kind::Other.because(format!("AWS's answer: {why}")));
            let account_id = plain(&role.account_id)?;
            let role_name = plain(&role.name)?;
            let mut account = slug(account_name);
            if account.is_empty() {
                account = slug(&account_id);
            }
            let name = first_free(&format!("{account}-{}", slug(&role_name)), |name| !taken.contains(name));
            text += &format!("\n[profile {name}]\nsso_session = {session}\nsso_account_id = {account_id}\n");
            text += &format!("sso_role_name = {role_name}\nregion = {region}\n");
            taken.insert(name.clone());
            profiles.push((name, true));
        }
        let path = config_path();
        append(&path, &text)
            .map_err(|why| Kind::Other.because(format!("can't add to {}: {why}", path.display())))?;
        Ok(NewProfiles { path, profiles })
    }
}

/// The name of the profile that each of a session's roles has.
fn profiles_of(files: &ConfigFiles, session: &str) -> BTreeMap<SsoRole, String> {
    let mut profiles = BTreeMap::new();
    for name in files.profile_names() {
        if let Ok(Some(profile)) = files.profile(&name)
            && !profile.has("role_arn")
            && profile.get("sso_session").is_ok_and(|its| its == Some(session))
            && let Ok(Some(account_id)) = profile.get("sso_account_id")
            && let Ok(Some(role_name)) = profile.get("sso_role_name")
        {
            profiles.insert(SsoRole { account_id: account_id.into(), name: role_name.into() }, name);
        }
    }
    profiles
}

/// Appends sections with the file's own line ending, or leaves the file as it was.
fn append(path: &Path, sections: &str) -> io::Result<()> {
    if sections.is_empty() {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let mut file = os::append_privately(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    if old.contains(&0) {
        return Err(io::Error::other("it is in UTF-16; save it as UTF-8, which the AWS CLI needs too"));
    }
    let text = match old.last() {
        None => sections.trim_start().to_owned(),
        Some(b'\n') => sections.to_owned(),
        Some(_) => format!("\n{sections}"),
    };
    let text = if old.windows(2).any(|pair| pair == b"\r\n") { text.replace('\n', "\r\n") } else { text };
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    if written.is_err()
        && let Ok(file) = fs::File::options().write(true).open(path)
    {
        let _ = file.set_len(old.len() as u64);
    }
    written
}

/// The first label of a URL's host name.
fn first_label(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    url.domain()?.split('.').next().map(str::to_owned)
}

/// A start URL without the `/#/` that browsers show at its end, and that people copy with it.
fn without_ending(start_url: &str) -> &str {
    start_url.trim_end_matches(['/', '#'])
}

/// The letters and digits of a name, with hyphens for the rest. It needs no quotes in a header or a shell.
fn slug(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// The first that is free of `name`, `name-2`, `name-3` and so on.
fn first_free(name: &str, is_free: impl Fn(&String) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while !is_free(&candidate) {
        number += 1;
        candidate = format!("{name}-{number}");
    }
    candidate
}
