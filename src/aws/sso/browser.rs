//! Opening a page, with `BROWSER` read as the AWS CLI reads it.

use std::process::Stdio;

use tokio::process::Command;
use tracing::{debug, info};
use url::Url;

use crate::aws::config::split_words;
use crate::base::os;

/// Tries each program in `BROWSER`, and then the desktop's, until one doesn't fail.
pub async fn open(page: Url) {
    let list = os::variable("BROWSER").unwrap_or_default();
    for choice in list.split(os::LIST_SEPARATOR).filter(|choice| !choice.is_empty()) {
        let Some((program, arguments)) = command_line(choice, page.as_str()) else {
            info!("BROWSER has a quote that is not closed.");
            continue;
        };
        match run(Some(program.clone()), arguments).await {
            Ok(()) => return,
            Err(why) => info!("{program}, from BROWSER, did not open the page ({why})."),
        }
    }
    match run(None, vec![page.into()]).await {
        Ok(()) => debug!("opened the page in the desktop's browser"),
        Err(why) => info!("No browser could be started ({why})."),
    }
}

/// The program and arguments for a choice. One with `%s` in it is a command line, and any other is a program's name.
fn command_line(choice: &str, page: &str) -> Option<(String, Vec<String>)> {
    if !choice.contains("%s") {
        return Some((choice.into(), vec![page.into()]));
    }
    let mut words = os::split_command(choice, split_words)?;
    words.pop_if(|last| last == "&");
    let (program, arguments) = words.split_first()?;
    Some((program.clone(), arguments.iter().map(|word| word.replace("%s", page)).collect()))
}

async fn run(program: Option<String>, arguments: Vec<String>) -> Result<(), String> {
    let mut browser = Command::from(os::browser(program));
    browser.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = browser.status().await.map_err(|error| error.to_string())?;
    if status.success() { Ok(()) } else { Err(status.to_string()) }
}
