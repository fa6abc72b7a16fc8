//! A profile's `credential_process`.

use std::process::Stdio;

use aws_credential_types::Credentials;
use serde_json::Value;
use tokio::process::Command;

use super::cache::{parse_time, read_keys};
use crate::failure::{Failure, Kind};

/// It has no time limit, and keeps our stderr, because it may be waiting for the user. Its input is the
/// terminal and never our stdin, which may be carrying a connection.
pub async fn run(words: &[String], may_prompt: bool) -> Result<Credentials, Failure> {
    let failed = |why: String| Kind::Credentials.because(format!("{} {why}", words[0]));
    let input = if may_prompt { crate::os::terminal_as_input() } else { Stdio::null() };
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdin(input).stdout(Stdio::piped()).kill_on_drop(true);
    crate::os::restore_open_file_limit(command.as_std_mut());
    let _hidden = crate::report::hide_footers();
    crate::report::flushed().await;
    let output = async { command.spawn()?.wait_with_output().await }.await;
    let output = output.map_err(|error| failed(format!("can't be run: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!("failed ({})", output.status)));
    }
    // What it printed is never shown, since it may hold keys.
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    if answer["Expiration"].as_str().is_some_and(|time| !time.is_empty() && parse_time(time).is_none()) {
        return Err(failed("printed an Expiration that is not like 2030-01-31T12:00:00Z".into()));
    }
    read_keys(&answer)
        .filter(|_| answer["Version"] == 1)
        .ok_or_else(|| failed("did not print JSON with Version 1, AccessKeyId and SecretAccessKey".into()))
}
