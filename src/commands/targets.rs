//! `ssm-tunnel targets`

use anyhow::Result;
use serde_json::json;
use tracing::info;

use super::print;
use super::table::table;
use crate::aws::targets::Node;
use crate::aws::{Aws, Settings};
use crate::cli::TargetsArgs;

const HEADINGS: [&str; 6] = ["NAME", "ID", "STATE", "ADDRESS", "PLATFORM", "AGENT"];

pub async fn run(args: TargetsArgs, settings: Settings) -> Result<()> {
    let aws = Aws::load(settings).await?;
    let nodes = aws.inventory().await?;
    if args.json {
        return print(nodes.iter().map(json_line).collect::<String>());
    }
    if nodes.is_empty() {
        info!("There are no managed nodes in {}.", aws.region()?);
        return Ok(());
    }
    print(table(HEADINGS, nodes.into_iter().map(row)))
}

fn row(node: Node) -> [String; HEADINGS.len()] {
    [node.name, Some(node.id), Some(node.state.into()), node.address, node.platform, node.agent_version]
        .map(|cell| cell.unwrap_or("-".into()))
}

/// JSON lets the control characters from 0x7f up stand as they are, and terminals obey some of those.
fn json_line(node: &Node) -> String {
    let escape = |it: char| if it.is_control() { format!("\\u{:04x}", u32::from(it)) } else { it.into() };
    json!(node).to_string().chars().map(escape).collect::<String>() + "\n"
}
