//! One connection on this process's stdin and stdout.

use tokio::io::AsyncWrite;
use tokio::sync::oneshot;

use super::connection::ClientKind;
use super::relay::{Relay, Relayed};
use crate::base::failure::Failure;
use crate::base::os::{self, ClientReader};
use crate::base::scope::Scope;
use crate::tunnel::route::Route;
use crate::tunnel::transport::target_stream::TargetStream;

/// Relays stdin and stdout to the stream that `opening` gives. It is one of the scope's deliveries, and goes on
/// even if this future is dropped.
pub async fn relay_stdio(
    route: Route,
    opening: impl Future<Output = Result<TargetStream, Failure>> + Send + 'static,
    scope: &Scope,
) -> Relayed {
    relay_as_stdio((os::stdin(), os::stdout()), route, opening, scope).await
}

/// The same for any pair that stands for stdin and stdout.
pub async fn relay_as_stdio(
    pair: (impl ClientReader + Send + Sync + 'static, impl AsyncWrite + Send + Unpin + 'static),
    route: Route,
    opening: impl Future<Output = Result<TargetStream, Failure>> + Send + 'static,
    scope: &Scope,
) -> Relayed {
    let (sender, outcome) = oneshot::channel();
    let own_scope = scope.clone();
    scope.spawn_delivery(route.to_string(), async move {
        let relay = Relay { route: &route, client: ClientKind::Stdio, stop: own_scope.draining() };
        let relayed = relay.run::<TargetStream>(pair, opening).await;
        if let Err(unheard) = sender.send(relayed)
            && let Err(failure) = unheard.into_result()
        {
            own_scope.record_loss(&failure);
        }
    });
    outcome.await.unwrap_or(Relayed::Dropped)
}
