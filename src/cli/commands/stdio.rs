//! `ssm-tunnel stdio`

use anyhow::Result;

use crate::aws::ssh_key::PublicKey;
use crate::aws::{Aws, Settings};
use crate::base::scope::Scope;
use crate::cli::StdioArgs;
use crate::integrations::ssh;
use crate::tunnel::{Destination, Dialer, SessionSpec, Via, Wait, relay_stdio};

pub async fn run(mut args: StdioArgs, settings: Settings, scope: &Scope) -> Result<()> {
    if let (Some(host), Some(suffix)) = (&mut args.session.node.target, &args.strip_suffix) {
        *host = ssh::strip_suffix(host, suffix)?;
    }
    let (mut spec, destination) =
        (args.session.spec()?, Destination { host: args.remote_host, port: args.port });
    if let (Via::SessionManager(session), None) = (&mut spec.via, &destination.host) {
        session.document.get_or_insert_with(|| SessionSpec::SSH_DOCUMENT.to_owned());
    }
    let key = args.key.push_key.as_deref().map(PublicKey::read).transpose()?;
    let (route, aws, own_scope) =
        (spec.route(destination.clone()), Aws::load(settings).await?, scope.clone());
    let opening = async move {
        let wait = Wait { retry_for: spec.start_wait, ..Wait::default() };
        match key.zip(args.key.user) {
            Some((key, user)) => {
                ssh::open_with_key(&spec, &destination, (&user, &key), &aws, &own_scope).await
            }
            None => Dialer::new(&spec, &aws, &own_scope).open(&destination, &wait).await,
        }
    };
    Ok(relay_stdio(route, opening, scope).await.into_result()?)
}
