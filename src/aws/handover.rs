//! Passing an identity to a worker process, which has no terminal to log in on.

use serde::{Deserialize, Serialize};

use super::{Aws, Keys, Settings};
use crate::base::failure::Failure;
use crate::base::os::{self, PipedFiles};

/// What a worker needs to act as its parent, besides the same environment and working directory. Its serialised
/// form holds secrets in the clear, so send it through a pipe, and never in arguments.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    /// The parent's settings, with the region that it found and the role session name that it has used.
    settings: Settings,
    keys: Keys,
    piped_files: PipedFiles,
}

impl Aws {
    /// Resolves the region and credentials for a worker, prompting the user if need be.
    pub async fn hand_over(&self) -> Result<Handover, Failure> {
        let keys = Keys::from(&self.require_credentials_and_region().await?);
        let settings = Settings {
            region: Some(self.region()?.to_owned()),
            session_name: self.inner.credentials.session_name(),
            ..self.inner.settings.clone()
        };
        let ca_bundle = self.inner.network.ca_bundle.clone();
        let piped_files = os::off_thread(move || {
            // The bundle may be piped, and not yet read. An unreadable one is reported by the connection that needs it.
            if let Some(path) = ca_bundle {
                let _ = os::read_file(&path);
            }
            PipedFiles::read_so_far()
        });
        Ok(Handover { settings, keys, piped_files: piped_files.await })
    }

    /// Loads the parent's configuration, starting with its keys. They are renewed without any prompt.
    pub async fn take_over(Handover { settings, keys, piped_files }: Handover) -> Result<Self, Failure> {
        piped_files.adopt();
        Self::load_with(settings, Some(keys)).await
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use super::*;
    use crate::aws::{Role, SessionName, WebIdentity, WebToken};

    #[tokio::test]
    async fn a_worker_uses_its_parents_keys_until_they_are_rejected() {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("config");
        let output = folder.path().join("output");
        let issue = |id: &str| {
            let keys = r#""SecretAccessKey": "hidden", "SessionToken": "hidden", "Expiration": "2999-01-01T00:00:00Z""#;
            std::fs::write(&output, format!(r#"{{"Version": 1, "AccessKeyId": "{id}", {keys}}}"#)).unwrap();
        };
        let print = if std::env::consts::OS == "windows" { "cmd /c type" } else { "cat" };
        let profile =
            format!("[profile p]\nregion = eu-west-1\ncredential_process = {print} \"{}\"", output.display());
        std::fs::write(&config, profile).unwrap();
        let settings = Settings {
            profile: Some("p".into()),
            config_files: vec![config.clone()],
            credentials_files: vec![config],
            session_name: SessionName::in_session_id("botocore-session-1-0abc"),
            ..Settings::default()
        };

        issue("FIRST");
        let parent = Aws::load(settings.clone()).await.unwrap();
        let handover = parent.hand_over().await.unwrap();
        assert!(!format!("{:?}", handover.keys).contains("hidden"));
        issue("SECOND");
        let sent = serde_json::to_string(&handover).unwrap();
        let worker = Aws::take_over(serde_json::from_str(&sent).unwrap()).await.unwrap();

        let keys = async |aws: &Aws| Keys::from(&aws.credentials().await.unwrap());
        assert_eq!(keys(&worker).await, keys(&parent).await);
        assert_eq!(worker.inner.credentials.session_name(), settings.session_name);
        let hasher = RandomState::new();
        let digest = async |aws: &Aws| hasher.hash_one(aws.fingerprint().await.unwrap());
        assert_eq!(digest(&worker).await, digest(&parent).await);

        worker.inner.credentials.mark_rejected(&worker.credentials().await.unwrap()).await;
        assert_eq!(keys(&worker).await.access_key_id, "SECOND");
    }

    #[test]
    fn settings_serialise_their_secrets_but_do_not_print_them() {
        let token = WebToken::Given("hidden".into());
        let web_identity = Some(WebIdentity { role: Role::new("arn".into()), token });
        let settings = Settings { web_identity, ..Settings::default() };
        let sent = serde_json::to_string(&settings).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&sent).unwrap(), settings);
        assert!(!format!("{settings:?}").contains("hidden"));
    }
}
