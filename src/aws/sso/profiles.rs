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
        let known = |name: &str| Self::of_session(&files.section("sso-session", name).ok()??).ok();
        // A company's own URL leads to one portal, whichever region is given with it.
        let redirects = Url::parse(&start_url).is_ok_and(|url| !is_aws_portal(&url));
        let is_same = |it: &Self| {
            (redirects || it.region == region) && without_ending(&it.start_url) == without_ending(&start_url)
        };
        let mut candidates = taken.iter().filter(|it| name.is_none_or(|name| name == *it));
        if let Some(portal) = candidates.find_map(|name| known(name).filter(is_same)) {
            return Ok(Self { region, ..portal });
        }
        let is_free = |name: &String| !taken.contains(name);
        let session = match name {
            Some(name) => Some(name.to_owned()).filter(is_free).ok_or_else(|| {
                Kind::Usage
                    .because(format!("the sso-session {name:?} has another start URL or region"))
                    .hint("choose another name")
            })?,
            None => {
                let host = Url::parse(&start_url).ok().and_then(|url| url.domain().map(str::to_owned));
                first_free(host.as_deref().and_then(|host| host.split('.').next()).unwrap_or("sso"), is_free)
            }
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
        let (files, session) = (ConfigFiles::read(settings)?, self.session.as_deref().unwrap_or_default());
        let mut text = String::new();
        if files.section("sso-session", session)?.is_none() {
            let Self { start_url, region, scopes, .. } = self;
            text +=
                &format!("\n[sso-session {}]\nsso_start_url = {start_url}\n", shell_words::quote(session));
            text += &format!("sso_region = {region}\nsso_registration_scopes = {}\n", scopes.join(","));
        }
        let (mut taken, existing) =
            (BTreeSet::from_iter(files.profile_names()), profiles_of(&files, session));
        let mut profiles = Vec::new();
        for AssignedRole { account_name, role } in roles {
            if let Some(name) = existing.get(role) {
                profiles.push((name.clone(), false));
                continue;
            }
            let plain =
                |text| parse::word(text).map_err(|why| Kind::Other.because(format!("AWS's answer: {why}")));
            let (account_id, role_name) = (plain(&role.account_id)?, plain(&role.name)?);
            let account = Some(slug(account_name)).filter(|it| !it.is_empty()).unwrap_or(slug(&account_id));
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
    let role_of = |name: String| {
        let profile = files.profile(&name).ok()??;
        let value = |key| Some(profile.get(key).ok()??.to_owned());
        let role = SsoRole { account_id: value("sso_account_id")?, name: value("sso_role_name")? };
        (value("sso_session")? == session && !profile.has("role_arn")).then_some((role, name))
    };
    files.profile_names().into_iter().filter_map(role_of).collect()
}

/// Appends sections with the file's own line ending, or leaves the file as it was.
fn append(path: &Path, sections: &str) -> io::Result<()> {
    if sections.is_empty() {
        return Ok(());
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    let (mut file, mut old) = (os::append_privately(path)?, Vec::new());
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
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
    written.inspect_err(|_| {
        drop(fs::File::options().write(true).open(path).and_then(|it| it.set_len(old.len() as u64)))
    })
}

/// Browsers show a start URL with `/#/` at its end, and people copy it so.
fn without_ending(start_url: &str) -> &str {
    start_url.trim_end_matches(['/', '#'])
}

/// The letters and digits of a name, with hyphens for the rest. It needs no quotes in a header or a shell.
fn slug(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// `name`, or else `name-2`, `name-3` and so on.
fn first_free(name: &str, is_free: impl Fn(&String) -> bool) -> String {
    let numbered = (2_u64..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.to_owned()).chain(numbered).find(is_free).expect("the numbers never run out")
}
