//! Opens a connection for ssh, after sending its key through EC2 Instance Connect.

use crate::aws::Aws;
use crate::aws::ssh_key::PublicKey;
use crate::aws::targets::{Finder, Target};
use crate::base::backoff::retry;
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::tunnel::transport::session::Stream;
use crate::tunnel::{Destination, Dialer, TunnelSpec, Via, Wait};

/// Sends a user's key to the target and connects to it, with one look-up for both. Each attempt sends the key again,
/// because it lasts only a minute.
pub async fn open_with_key(
    spec: &TunnelSpec,
    destination: &Destination,
    (user, key): (&str, &PublicKey),
    aws: &Aws,
    scope: &Scope,
) -> Result<Stream, Failure> {
    let open = |id: String| async move {
        aws.push_key(&id, user, key).await?;
        let spec = TunnelSpec { target: Target::id(id), ..spec.clone() };
        Dialer::new(&spec, aws, scope).open(destination, &Wait::default()).await
    };
    let attempt = || async {
        match spec.via {
            Via::SessionManager(_) => Finder::new(aws.clone(), spec.target.clone()).with_node(open).await,
            Via::InstanceConnect(_) => open(aws.find_instance(&spec.target).await?.0).await,
        }
    };
    retry(spec.start_wait, attempt).await
}
