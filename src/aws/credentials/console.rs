//! The keys of an `aws login`, which aws-config reads, refreshes and saves.

use std::io;
use std::path::{Path, PathBuf};

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_runtime::env_config::file::EnvConfigFiles;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::error::ErrorMetadata;
use sha2::{Digest, Sha256};

use crate::aws::lock::Lock;
use crate::aws::net::Network;
use crate::aws::reserved_file::ReservedFile;
use crate::aws::threads::uninterrupted;
use crate::base::failure::{Failure, Kind, causes, root_cause};
use crate::base::os;

/// A connector that sends a refresh only if the login can then be saved. aws-config would spend the token regardless,
/// and empty the file before finding that it can't write it.
#[derive(Debug, Clone)]
struct SaveableRefresh {
    connector: SharedHttpConnector,
    login: Option<PathBuf>,
}

pub async fn keys(
    session: &str,
    files: &EnvConfigFiles,
    config: &SdkConfig,
    network: &Network,
) -> Result<Credentials, Failure> {
    let network = network.clone();
    let login = login_path(session);
    let client = http_client_fn(move |settings, components| {
        let connector = network.http_connector(settings, components);
        SharedHttpConnector::new(SaveableRefresh { connector, login: login.clone() })
    });
    let config = ProviderConfig::without_region()
        .with_http_client(client)
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_region(config.region().cloned())
        .with_use_fips(config.use_fips())
        .with_use_dual_stack(config.use_dual_stack());
    let builder = ProfileFileCredentialsProvider::builder().configure(&config).profile_files(files.clone());
    let provider = builder.profile_name("default").build();
    // A refresh replaces the refresh token, so processes must not make one at the same time.
    let _lock = Lock::take("login").await;
    uninterrupted(provider.provide_credentials()).await.map_err(|error| classify(&error))
}

/// Converts aws-config's error. Only what a new login would mend is put down to the credentials.
fn classify(error: &CredentialsError) -> Failure {
    if let Some(failure) = Failure::within(error) {
        return failure.clone();
    }
    for cause in causes(error) {
        if let Some(answer) = cause.downcast_ref::<ErrorMetadata>()
            && let Some(code) = answer.code()
        {
            return Kind::Other.because(format!("{} ({code})", answer.message().unwrap_or_default()));
        }
        if let Some(error) = cause.downcast_ref::<io::Error>()
            && error.kind() == io::ErrorKind::NotFound
        {
            return Kind::Credentials.because("its token file does not exist");
        }
    }
    Kind::Credentials.because(root_cause(error))
}

impl HttpConnector for SaveableRefresh {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Self { connector, login } = self.clone();
        HttpConnectorFuture::new(async move {
            let room = login.as_deref().map(ReservedFile::for_refresh).transpose();
            // The room is freed just before aws-config writes.
            let _room = room.map_err(|failure| ConnectorError::user(failure.into()))?;
            connector.call(request).await
        })
    }
}

fn login_path(session: &str) -> Option<PathBuf> {
    let folder = match os::variable("AWS_LOGIN_CACHE_DIRECTORY") {
        Some(folder) => folder.into(),
        None => os::in_home(Path::new(".aws/login/cache"))?,
    };
    Some(folder.join(hex::encode(Sha256::digest(session.trim())) + ".json"))
}
