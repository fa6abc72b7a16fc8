//! `ssm-tunnel targets`

use anyhow::Result;
use clap::Args;
use tracing::info;

use crate::aws::Aws;
use crate::aws::targets::{Inventory, ListedNode, NodeFilter};
use crate::cli::display::table;
use crate::cli::output::{print_async, print_json_lines};
use crate::tunnel::settings::IdentityArgs;

/// List the managed nodes and ECS containers that can be a --target
///
/// Names and tags are shown if the caller may use ec2:DescribeInstances. Containers are listed if ECS Exec is
/// enabled for their task, and the caller may use ecs:ListClusters, ecs:ListTasks and ecs:DescribeTasks.
#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  ssm-tunnel targets
  ssm-tunnel targets bastion
  ssm-tunnel targets tag:Team=data --region eu-west-1 --json")]
pub struct TargetsArgs {
    /// List only those that this means as a --target, or that have it in their name, id, address or host name
    #[arg(value_parser = NodeFilter::parse)]
    pub filter: Option<NodeFilter>,

    /// Print a line of JSON for each node
    #[arg(long)]
    pub json: bool,
}

const HEADINGS: [&str; 6] = ["NAME", "ID", "STATE", "ADDRESS", "PLATFORM", "AGENT"];

pub async fn run(args: TargetsArgs, identity: IdentityArgs) -> Result<()> {
    let aws = Aws::load(identity.resolve()?).await?;
    let Inventory { nodes, is_denied_names } = aws.inventory(args.filter.as_ref()).await?;
    if is_denied_names {
        info!(
            "Instances' names and tags are left out, because ec2:DescribeInstances is denied. A whole name or tag still \
             finds its nodes."
        );
    }
    if args.json {
        return print_json_lines(&nodes).await;
    }
    if nodes.is_empty() {
        match &args.filter {
            Some(_) => info!("No target matches the filter in {}.", aws.location()?),
            None => info!("There are no managed nodes in {}.", aws.location()?),
        }
        if let Some(target) = args.filter.and_then(|filter| filter.target)
            && let Some(hint) = aws.near_miss(&target).await
        {
            info!("hint: {hint}");
        }
        return Ok(());
    }
    print_async(table(HEADINGS, nodes.into_iter().map(row))).await
}

fn row(node: ListedNode) -> [String; HEADINGS.len()] {
    [node.name, Some(node.id), Some(node.state.into()), node.address, node.platform, node.agent_version]
        .map(|cell| cell.unwrap_or("-".into()))
}
