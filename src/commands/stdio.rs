//! `ssm-tunnel stdio`

use anyhow::Result;

use crate::aws::ssh_key::PublicKey;
use crate::aws::targets::{Finder, Target};
use crate::aws::{Aws, Settings};
use crate::backoff::retry;
use crate::cli::StdioArgs;
use crate::failure::Failure;
use crate::scope::Scope;
use crate::session::{Launcher, Stream};
use crate::tunnel::{Destination, Route, Transport, Via, Wait, relay_stdio};

pub async fn run(args: StdioArgs, settings: Settings, scope: &Scope) -> Result<()> {
    let mut route = args.session.route(Destination { host: args.remote_host, port: args.port })?;
    if route.destination.host.is_none() {
        route.document.get_or_insert_with(|| Route::SSH_DOCUMENT.to_owned());
    }
    let key = args.key.push_key.as_deref().map(PublicKey::read).transpose()?;
    let launcher = args.session.launcher(Aws::load(settings).await?, scope);
    let wait = args.session.node.wait;
    let opening = {
        let route = route.clone();
        async move {
            match key.zip(args.key.user) {
                Some((key, user)) => retry(wait, || open_with_key(&route, &launcher, &user, &key)).await,
                None => {
                    Transport::new(route, launcher).open(&Wait { retry_for: wait, ..Wait::default() }).await
                }
            }
        }
    };
    Ok(relay_stdio(route, opening, scope).await.into_result()?)
}

/// The target is looked up once for both the key and the connection. Waiting is left to the caller, so that each
/// attempt sends the key again: it lasts only a minute.
async fn open_with_key(
    route: &Route,
    launcher: &Launcher,
    user: &str,
    key: &PublicKey,
) -> Result<Stream, Failure> {
    let aws = &launcher.aws;
    let open = |id: String| async move {
        aws.push_key(&id, user, key).await?;
        let route = Route { target: Target::id(id), ..route.clone() };
        Transport::new(route, launcher.clone()).open(&Wait::default()).await
    };
    match route.via {
        Via::SessionManager => Finder::new(aws.clone(), route.target.clone()).with_node(open).await,
        Via::InstanceConnect { .. } => open(aws.find_instance(&route.target).await?.0).await,
    }
}
