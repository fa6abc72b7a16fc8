//! Opens a connection for ssh, after sending its key through EC2 Instance Connect.

use crate::aws::Aws;
use crate::aws::ssh_key::PublicKey;
use crate::aws::targets::{ContainerChoice, Target};
use crate::base::backoff::retry;
use crate::base::failure::Failure;
use crate::base::scope::Scope;
use crate::tunnel::transport::session::{Launch, Launcher, SessionOrigin};
use crate::tunnel::transport::starter::{Retry, Starter};
use crate::tunnel::transport::target_stream::TargetStream;
use crate::tunnel::{Destination, Dialer, TunnelSpec, Via, Wait};

/// Sends a user's key to the target and connects to it, with one look-up for both. Each attempt sends the key again,
/// because it lasts only a minute.
pub async fn open_with_key(
    spec: &TunnelSpec,
    destination: &Destination,
    (user, key): (&str, &PublicKey),
    aws: &Aws,
    scope: &Scope,
) -> Result<TargetStream, Failure> {
    let starter = Starter::new(Launcher::new(aws, scope), spec.target.clone(), ContainerChoice::Any);
    let Via::SessionManager(sessions) = &spec.via else {
        let attempt = || async {
            let instance = match spec.via {
                Via::InstanceConnect(_) => aws.find_instance(&spec.target).await?.0,
                _ => starter.find_node(Retry::WhileThrottled).await?,
            };
            aws.push_key(&instance, user, key).await?;
            let spec = TunnelSpec { target: Target::id(instance), ..spec.clone() };
            Dialer::new(&spec, aws, scope).open(destination, &Wait::default()).await
        };
        return retry(spec.start_wait, attempt).await;
    };
    let plan = async |node: String| {
        aws.push_key(&node, user, key).await?;
        let origin = SessionOrigin::Request(sessions.request(node, destination));
        Ok(Launch::new(origin, spec.session_options()))
    };
    let route = spec.route(destination.clone());
    Ok(starter.start_to_port(&route, Retry::For(spec.start_wait), plan).await?.open()?.into())
}
