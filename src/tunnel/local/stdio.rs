//! One connection on this process's stdin and stdout.

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::relay::{ClientKind, Relay, Relayed};
use crate::base::failure::Failure;
use crate::base::os;
use crate::base::scope::Scope;
use crate::tunnel::route::Route;
use crate::tunnel::transport::session::Stream;

/// Relays stdin and stdout to the stream that `opening` gives. It is one of the scope's deliveries, and goes on
/// even if this future is dropped.
pub async fn relay_stdio(
    route: Route,
    opening: impl Future<Output = Result<Stream, Failure>> + Send + 'static,
    scope: &Scope,
) -> Relayed {
    let ((sender, outcome), own_scope) = (oneshot::channel(), scope.clone());
    scope.spawn_delivery(route.to_string(), async move {
        // The end of stdin is never a client that has left.
        let (stop, left_empty) = (own_scope.draining(), &CancellationToken::new());
        let relay = Relay { route: &route, client: ClientKind::Stdio, stop, left_empty };
        let relayed = relay.run((os::stdin(), os::stdout()), opening).await;
        if let Err(Relayed::Failed(failure) | Relayed::InputLost(failure)) = sender.send(relayed) {
            own_scope.record_loss(&failure);
        }
    });
    outcome.await.unwrap_or(Relayed::Dropped)
}
