//! The steps that belong to Session Manager.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use aws_sdk_ssm::types::PingStatus;
use tokio::sync::oneshot;

use super::checklist::{DESTINATION, SESSION, TARGET, WEBSOCKET};
use crate::aws::Aws;
use crate::aws::ssm::SessionRequest;
use crate::aws::targets::{Finder, Target};
use crate::backoff::retry;
use crate::failure::{Failure, Kind};
use crate::session::{Grant, Launcher, Origin, Session};

/// Checks that the target's agent is online, and returns the node's id.
pub async fn check_target(aws: &Aws, target: &Target, wait: Duration) -> Result<String> {
    let finder = Finder::new(aws.clone(), target.clone());
    let id = TARGET.require(retry(wait, || finder.with_node(|id| ready(Ok(id)))).await)?;
    if id.starts_with("ecs:") {
        TARGET.unsure(format_args!("{id} is a container, whose agent only a session can test"))?;
        return Ok(id);
    }
    match retry(wait, || describe_agent(aws, &id)).await {
        Err(Failure { kind: Kind::Denied, .. }) => TARGET.unsure(format_args!(
            "{id} can't be looked at without ssm:DescribeInstanceInformation, which a tunnel to an id doesn't need"
        ))?,
        outcome => TARGET.passed(TARGET.require(outcome)?)?,
    }
    Ok(id)
}

async fn describe_agent(aws: &Aws, id: &str) -> Result<String, Failure> {
    let region = aws.region()?;
    let Some(node) = aws.list_nodes(Some(("InstanceIds", id))).await?.pop() else {
        return Err(Kind::TargetAbsent.because(format!("Systems Manager doesn't know {id} in {region}")).hint(
            "check the id, the region and the account; the instance must be running, with the SSM agent, a role \
             such as AmazonSSMManagedInstanceCore, and a way to ssm and ssmmessages on port 443",
        ));
    };
    let (version, status) = (node.agent_version().unwrap_or("of unknown version"), node.ping_status());
    if status == Some(&PingStatus::Online) {
        return Ok(format!("{id} is online, with agent {version}"));
    }
    let status = status.map_or("unknown", PingStatus::as_str);
    Err(Kind::TargetAbsent.because(format!("the agent on {id} is not online: its status is {status}")).hint(
        "check that the instance and its SSM agent are running, and can reach ssm and ssmmessages on port 443",
    ))
}

/// Checks that a session may be started, and then that its websocket opens.
pub async fn check_opening(launcher: Launcher, request: SessionRequest) -> Result<Session> {
    let document = request.document.clone().unwrap_or_default();
    let ((started, starting), (opened, opening)) = (oneshot::channel(), oneshot::channel());
    // A signal doesn't drop this task, so whatever session AWS starts reaches the code that ends it.
    launcher.scope.clone().spawn_with_clean_up(async move {
        let (id, ticket) = match launcher.aws.start_session(&request).await {
            Ok(granted) => granted,
            Err(failure) => return drop(started.send(Err(failure))),
        };
        let _ = started.send(Ok(()));
        let grant = Grant { target: request.target, id, ticket, can_call_aws: true };
        let _ = opened.send(launcher.start(Origin::Granted(grant), Arc::default()).await);
    });

    SESSION.require(starting.await?.map_err(|failure| failure.context(&document)))?;
    SESSION.passed(format_args!("{document} is permitted"))?;
    let session = match opening.await? {
        // Some sessions dial their port as they open.
        refused @ Err(Failure { kind: Kind::Destination, .. }) => DESTINATION.require(refused)?,
        outcome => WEBSOCKET.require(outcome)?,
    };
    WEBSOCKET.passed(format_args!("open, and agent {} answered", session.agent().version))?;
    Ok(session)
}
