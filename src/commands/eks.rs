//! `ssm-tunnel eks get-token`

use anyhow::Result;
use serde_json::{Value, json};
use tracing::warn;

use super::print;
use crate::aws::{Aws, Settings, eks};
use crate::cli::GetTokenArgs;

const V1: &str = "client.authentication.k8s.io/v1";
const V1_BETA: &str = "client.authentication.k8s.io/v1beta1";
const V1_ALPHA: &str = "client.authentication.k8s.io/v1alpha1";

pub async fn get_token(args: GetTokenArgs, mut settings: Settings) -> Result<()> {
    for role in &mut settings.roles {
        role.session_name.get_or_insert_with(|| eks::ROLE_SESSION_NAME.to_owned());
    }
    let cluster = args.cluster_name.or(args.cluster_id).unwrap_or_default();
    let token = Aws::load(settings).await?.eks_token(&cluster).await?;
    let credential = json!({
        "kind": "ExecCredential",
        "apiVersion": api_version(),
        "spec": {},
        "status": {
            "expirationTimestamp": humantime::format_rfc3339_seconds(token.expires_at).to_string(),
            "token": token.secret,
        },
    });
    print(format!("{credential:#}\n"))
}

/// kubectl rejects an answer in any version but the one that it asked for.
fn api_version() -> &'static str {
    let Some(info) = std::env::var("KUBERNETES_EXEC_INFO").ok().filter(|info| !info.is_empty()) else {
        return V1_BETA;
    };
    let info: Value = serde_json::from_str(&info).unwrap_or_default();
    [V1, V1_BETA, V1_ALPHA].into_iter().find(|&version| info["apiVersion"] == version).unwrap_or_else(|| {
        warn!("KUBERNETES_EXEC_INFO names no known API version, so the answer is in {V1_BETA}");
        V1_BETA
    })
}
