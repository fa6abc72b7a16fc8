//! Profiles that need a login, and the logins that the AWS CLI would have cached for them.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use ssm_sim::START_URL;

use super::{User, role_profile};
use crate::{Finished, Process, Run, browse};

pub const HOUR: Duration = Duration::from_secs(3600);
pub const SIGNED_IN: &str = "arn:aws:iam::123456789012:user/console";

impl User {
    pub fn start_login(&self, arguments: &str) -> Process {
        self.command(&format!("login --no-browser {arguments}")).start()
    }

    /// Runs a login that the user allows.
    #[track_caller]
    pub fn logs_in(&self, arguments: &str) -> Finished {
        let mut login = self.start_login(arguments);
        browse(&login.login_page());
        let finished = login.wait().exits(0, &["Logged in to"]);
        assert!(self.rig.sim.secrets().iter().all(|it| !finished.stderr.contains(it)), "{}", finished.stderr);
        assert_eq!(finished.text(), "");
        finished
    }
}

pub fn user() -> User {
    let portal = format!("sso_start_url = {START_URL}\nsso_region = eu-west-1\n");
    let role = |name| format!("sso_account_id = 123456789012\nsso_role_name = {name}\n");
    let profiles = [
        format!("[sso-session corp]\n{portal}"),
        format!("[profile modern]\nsso_session = corp\n{}", role("Modern")),
        format!("[profile legacy]\n{portal}{}", role("Legacy")),
        format!("[profile console]\nlogin_session = {SIGNED_IN}\n"),
    ];
    let roles = ["modern", "legacy", "console"].map(|source| role_profile(&format!("via-{source}"), source));
    User::with_config(&(profiles.concat() + &roles.concat()))
}

/// Logs in for all three profiles, and leaves the files that the AWS CLI would.
pub fn log_in(user: &User, lifetime: Duration) {
    let save = |folder: &str, algorithm, key: &str, login: serde_json::Value| {
        let name = hex::encode(digest(algorithm, key.as_bytes()));
        user.rig.write(&format!(".aws/{folder}/cache/{name}.json"), login.to_string());
    };
    for key in ["corp", START_URL] {
        save("sso", &SHA1_FOR_LEGACY_USE_ONLY, key, user.rig.sim.sso_login(lifetime));
    }
    save("login", &SHA256, SIGNED_IN, user.rig.sim.sign_in(SIGNED_IN, lifetime));
}

/// The files of the SSO cache, with their text.
pub fn cached_tokens(user: &User) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(user.rig.home().join(".aws/sso/cache")).unwrap().map(|it| it.unwrap().path());
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}
