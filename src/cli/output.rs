//! Data for stdout, from commands that must stay responsive while they print.

use anyhow::Result;
use serde::Serialize;

use crate::base::report::{json_text, print};

/// Prints a line of JSON for each value.
pub async fn print_json_lines(values: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    let text = values.into_iter().map(|value| json_text(value) + "\n").collect();
    print_async(text).await
}

/// Prints on another thread, so that a reader who is stuck holds up neither a tunnel nor a request to stop.
pub async fn print_async(text: String) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    tokio::task::spawn_blocking(|| print(text)).await?
}
