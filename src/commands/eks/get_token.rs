//! `ssm-tunnel eks get-token`

use anyhow::Result;
use serde_json::{Value, json};
use tracing::warn;

use super::tunnel;
use crate::aws::{Aws, Role, Settings, eks};
use crate::cli::GetTokenArgs;
use crate::commands::print;
use crate::failure::Kind;
use crate::kubeconfig::V1_BETA;
use crate::os::Attached;
use crate::scope::Scope;

const V1: &str = "client.authentication.k8s.io/v1";
const V1_ALPHA: &str = "client.authentication.k8s.io/v1alpha1";

/// There is an `attached` when there is a target, and so perhaps a tunnel to start.
pub async fn get_token(
    args: GetTokenArgs,
    wants_text: bool,
    mut settings: Settings,
    attached: Option<Attached>,
    scope: &Scope,
) -> Result<()> {
    if wants_text && args.query.is_none() {
        Err(Kind::Usage.because("--output text needs a --query").hint("add --query status.token"))?;
    }
    for role in &mut settings.roles {
        role.session_name.get_or_insert_with(|| eks::ROLE_SESSION_NAME.to_owned());
    }
    let cluster = args.cluster_name.or(args.cluster_id).unwrap_or_default();
    let aws = Aws::load(settings.clone()).await?;
    let token = aws.eks_token(&cluster).await?;
    let credential = json!({
        "kind": "ExecCredential",
        "apiVersion": api_version(),
        "spec": {},
        "status": {
            "expirationTimestamp": humantime::format_rfc3339_seconds(token.expires_at).to_string(),
            "token": token.secret.expose(),
        },
    });
    let chosen =
        args.query.iter().flat_map(|path| path.split('.')).fold(&credential, |value, key| &value[key]);
    let answer = || match chosen.as_str().filter(|_| wants_text) {
        Some(text) => print(format!("{text}\n")),
        None => print(format!("{chosen:#}\n")),
    };
    let Some(attached) = attached else { return answer() };

    // A role that is made for a cluster seldom has any rights in Systems Manager.
    let roles: Vec<_> = args.tunnel.tunnel_role_arn.iter().cloned().map(Role::new).collect();
    let is_same_identity = roles.is_empty() && settings.roles.is_empty();
    let aws = if is_same_identity { aws } else { Aws::load(Settings { roles, ..settings }).await? };
    match tunnel::ensure(&args.tunnel, &cluster, aws, scope).await? {
        Some(started) => started.keep(attached, answer).await,
        None => answer(),
    }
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
