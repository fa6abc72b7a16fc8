//! `ssm-tunnel targets`

use anyhow::Result;
use tracing::info;

use super::{print_async, print_json_lines};
use crate::aws::targets::Node;
use crate::aws::{Aws, Settings};
use crate::cli::TargetsArgs;
use crate::cli::display::table;

const HEADINGS: [&str; 6] = ["NAME", "ID", "STATE", "ADDRESS", "PLATFORM", "AGENT"];

pub async fn run(args: TargetsArgs, settings: Settings) -> Result<()> {
    let aws = Aws::load(settings).await?;
    let nodes = aws.inventory(args.filter.as_ref()).await?;
    if args.json {
        return print_json_lines(&nodes).await;
    }
    if nodes.is_empty() {
        match args.filter {
            Some(_) => info!("No target matches the filter in {}.", aws.location()?),
            None => info!("There are no managed nodes in {}.", aws.location()?),
        }
        return Ok(());
    }
    print_async(table(HEADINGS, nodes.into_iter().map(row))).await
}

fn row(node: Node) -> [String; HEADINGS.len()] {
    [node.name, Some(node.id), Some(node.state.into()), node.address, node.platform, node.agent_version]
        .map(|cell| cell.unwrap_or("-".into()))
}
