//! The step that finds a target in Session Manager, or else finds out why it is not there.

use std::future::ready;
use std::time::Duration;

use anyhow::Result;
use aws_sdk_ssm::types::PingStatus;
use tokio::time::timeout;

use super::checklist::TARGET;
use crate::aws::ecs::{Container, ContainerId};
use crate::aws::targets::{Finder, OPTIONAL_CALL_TIMEOUT, Selector, Target, is_managed_node};
use crate::aws::{Aws, optional_calls, without_evicting};
use crate::base::backoff::retry;
use crate::base::failure::{Failure, Kind};

const AGENT_NEEDS: &str = "the instance must be running, with the SSM agent, a role such as \
    AmazonSSMManagedInstanceCore, and a way to ssm and ssmmessages on port 443";

/// The node that a target means.
pub struct CheckedNode {
    pub id: String,
    /// Its description, if it is a container and the caller may look at it.
    pub container: Option<Container>,
}

/// Checks that the target is one node, whose agent is online.
pub async fn check(aws: &Aws, target: &Target, wait: Duration) -> Result<CheckedNode> {
    let finder = Finder::new(aws.clone(), target.clone());
    let found = retry(wait, || finder.with_node(|id| ready(Ok(id)))).await;
    let id = TARGET.require(explain(aws, target, found).await)?;
    if let Some(container_id) = ContainerId::parse(&id) {
        let container = check_container(aws, &container_id, wait).await?;
        return Ok(CheckedNode { id, container });
    }
    if is_managed_node(&id) {
        check_agent(aws, target, &id, wait).await?;
    } else {
        TARGET.unsure(format_args!(
            "nothing lists an id such as {id}, so only a session shows whether it is online"
        ))?;
    }
    Ok(CheckedNode { id, container: None })
}

async fn check_container(aws: &Aws, id: &ContainerId, wait: Duration) -> Result<Option<Container>> {
    let describe = || async {
        let container = aws.describe_container(id).await?;
        container.require_online()?;
        Ok(container)
    };
    let container = match without_evicting(retry(wait, describe)).await {
        // A tunnel to an id never calls ECS.
        Err(failure) if failure.kind != Kind::TargetAbsent => {
            TARGET.unsure(failure)?;
            return Ok(None);
        }
        outcome => TARGET.require(outcome)?,
    };
    TARGET.passed(format_args!("ECS Exec is running in {container}"))?;
    Ok(Some(container))
}

async fn check_agent(aws: &Aws, target: &Target, id: &str, wait: Duration) -> Result<()> {
    match optional_calls(retry(wait, || describe_agent(aws, id))).await {
        Err(Failure { kind: Kind::Denied, .. }) => TARGET.unsure(format_args!(
            "{id} can't be looked at without ssm:DescribeInstanceInformation, which a tunnel to an id doesn't need"
        )),
        outcome => { let description = TARGET.require(explain(aws, target, outcome).await)?; TARGET.passed(description) }
    }
}

async fn describe_agent(aws: &Aws, id: &str) -> Result<String, Failure> {
    let location = aws.location()?;
    let Some(node) = aws.list_nodes(Some(("InstanceIds", id))).await?.pop() else {
        return Err(Kind::TargetAbsent
            .because(format!("Systems Manager doesn't know {id} in {location}"))
            .hint(format!("check the id, the region and the account; {AGENT_NEEDS}")));
    };
    let version = node.agent_version().unwrap_or("of unknown version");
    let status = node.ping_status();
    if status == Some(&PingStatus::Online) {
        return Ok(format!("{id} is online, with agent {version}"));
    }
    let status = status.map_or("unknown", PingStatus::as_str);
    let why = format!("the agent on {id} is not online in {location}: its status is {status}");
    Err(Kind::TargetAbsent.because(why).hint(AGENT_NEEDS))
}

/// Adds what ECS or EC2 knows to a failure to find the target online.
async fn explain<T>(aws: &Aws, target: &Target, outcome: Result<T, Failure>) -> Result<T, Failure> {
    let Err(absence @ Failure { kind: Kind::TargetAbsent, .. }) = outcome else { return outcome };
    let finding = match &target.selector {
        Selector::Containers(query) => {
            let containers = aws.find_containers(query).await;
            containers.unwrap_or_default().iter().find_map(|container| container.require_online().err())
        }
        Selector::Id(id) if !id.starts_with("i-") => None,
        Selector::Near(_) => None,
        _ => ask_ec2(aws, target).await,
    };
    Err(match finding {
        Some(finding) => Failure {
            message: format!("{}\n{finding}", absence.message),
            hint: finding.advice().or(absence.hint),
            ..absence
        },
        None => absence,
    })
}

/// Tells a stopped instance and one with no agent from a wrong name. Systems Manager may list none of the three.
async fn ask_ec2(aws: &Aws, target: &Target) -> Option<Failure> {
    let finding = |text: String| Kind::TargetAbsent.because(text);
    let answer = timeout(OPTIONAL_CALL_TIMEOUT, optional_calls(aws.find_instances(target))).await.ok()?;
    let instances = match answer {
        Ok(instances) => instances,
        Err(failure) => return Some(finding(format!("EC2 can't say whether it is stopped: {failure}"))),
    };
    let Some(instance) = instances.iter().min_by_key(|it| (it.state != "running", it.placement.is_none()))
    else {
        return Some(finding("EC2 has no such instance, running or stopped".into()));
    };
    let id = &instance.id;
    let state = instance.state.as_str();
    let (remark, hint) = match state {
        "running" => (", so its SSM agent is missing or can't connect", AGENT_NEEDS.into()),
        "pending" => ("", "--wait allows it time to boot".into()),
        "stopping" | "stopped" => ("", "start the instance; --wait allows it time to boot".into()),
        _ => ("", aws.listing_hint()),
    };
    Some(finding(format!("EC2 says that {id} is {state}{remark}")).hint(hint))
}
