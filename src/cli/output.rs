//! Data for stdout, from commands that must stay responsive while they print.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::base::report::print;

/// Prints a line of JSON for each value.
pub async fn print_json_lines(values: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    let mut text = String::new();
    for value in values {
        for character in json!(value).to_string().chars() {
            // JSON lets the control characters from 0x7f up stand as they are, and terminals obey some of those.
            if character.is_control() {
                text += &format!("\\u{:04x}", u32::from(character));
            } else {
                text.push(character);
            }
        }
        text.push('\n');
    }
    print_async(text).await
}

/// Prints on another thread, so that a reader who is stuck holds up neither a tunnel nor a request to stop.
pub async fn print_async(text: String) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    tokio::task::spawn_blocking(|| print(text)).await?
}
