//! `ssm-tunnel shell`

use std::collections::HashMap;
use std::io::ErrorKind;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use tracing::info;

use crate::aws::ssm::SessionRequest;
use crate::aws::{Aws, Settings};
use crate::cli::ShellArgs;
use crate::display;
use crate::failure::{Kind, OWN_FAILURE};
use crate::os::{StopRequest, StopRequests};
use crate::protocol::{Options, SessionType, StreamEnd};
use crate::scope::Scope;
use crate::session::Launcher;
use crate::shell::{self, Ending, Mode};

const ON_A_PTY: &str = "AWS-StartInteractiveCommand";
const WITHOUT_A_PTY: &str = "AWS-StartNonInteractiveCommand";
const SEPARATE_STREAMS: &str = "separateOutputStream";

pub async fn run(args: ShellArgs, settings: Settings, scope: &Scope) -> Result<ExitCode> {
    let mut stops = StopRequests::watch()?;
    let outcome = run_session(args, settings, scope, &mut stops).await;
    super::exit_on_interrupt(stops);
    outcome.map(ExitCode::from)
}

async fn run_session(
    args: ShellArgs,
    settings: Settings,
    scope: &Scope,
    stops: &mut StopRequests,
) -> Result<u8> {
    let request = request(&args)?;
    let separates_streams = request.parameters.get(SEPARATE_STREAMS).map(|values| values == &["true"]);
    let wait = if request.document.is_none() {
        shell::WAIT_IF_IT_SPEAKS_FIRST
    } else {
        shell::WAIT_IF_IT_MAY_BE_SILENT
    };
    let options = Options { handshake_optional_for: Some(wait), ..Options::default() };
    let target = args.node.required()?;
    let start = async {
        let launcher = Launcher { aws: Aws::load(settings).await?, options, scope: scope.clone() };
        launcher.start_on(&target, &request, args.node.wait).await
    };
    let text = format!("Connecting to {target}");
    let session = tokio::select! {
        session = display::while_connecting(&text, start) => session?,
        stop = stops.next() => return Ok(stop.exit_code()),
    };
    let has_pty = match session.agent().session_type {
        SessionType::Port => {
            Err(Kind::Usage.because("that document forwards a port").hint("use `forward` or `stdio`"))?
        }
        SessionType::Command => false,
        // This is also what a session is taken for while its handshake is late.
        SessionType::Terminal => separates_streams.is_none(),
    };
    // Another document may have no way to report a status, but a failed command must not look like success.
    let wants_status = separates_streams.unwrap_or(!has_pty && !args.command.is_empty());
    let ending = match shell::attach(&session, Mode { has_pty, as_plugin: false }, stops).await {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            return Ok(StopRequest::OUTPUT_CLOSED.exit_code());
        }
        ending => ending.context("can't use the terminal")?,
    };

    let target = &request.target;
    match ending {
        Ending::Stopped(stop) => Ok(stop.exit_code()),
        Ending::Escaped => {
            // The far prompt is still on this line.
            info!("\nYou left the session on {target}.");
            Ok(OWN_FAILURE)
        }
        // Output arrives in order, so a status means that all of it has.
        Ending::Remote { exit_code: Some(code), .. } => Ok(code),
        Ending::Remote { end: StreamEnd::Lost(end), .. } => {
            bail!("the session on {target} ended, so its output may be incomplete: {end}")
        }
        Ending::Remote { end: StreamEnd::Unanswered(Some(reason)), .. } => {
            bail!("the session on {target} ended: {reason}")
        }
        Ending::Remote { .. } if wants_status => {
            bail!("no exit status came from {target}, so the output may be incomplete")
        }
        Ending::Remote { .. } => Ok(0),
    }
}

fn request(args: &ShellArgs) -> Result<SessionRequest> {
    let mut parameters = HashMap::<_, Vec<_>>::new();
    for (key, value) in args.parameters.clone() {
        parameters.entry(key).or_default().push(value);
    }
    let mut document = args.document.clone();
    if !args.command.is_empty() {
        if parameters.insert("command".into(), vec![quote(&args.command)]).is_some() {
            Err(Kind::Usage.because("give the command after -- or as a --parameter, not both"))?;
        }
        let usual = if args.tty { ON_A_PTY } else { WITHOUT_A_PTY };
        document.get_or_insert_with(|| usual.into());
    }
    if document.as_deref() == Some(WITHOUT_A_PTY) {
        parameters.entry(SEPARATE_STREAMS.into()).or_insert_with(|| vec!["true".into()]);
    }
    Ok(SessionRequest {
        target: args.node.required()?.to_string(),
        document,
        parameters,
        reason: args.node.reason.clone(),
    })
}

/// One line that gives back the same words, whether the agent's own lexer splits it or `sh` does.
///
/// The two differ in what is special, such as a carriage return or `{a,b}`, so only plain words go unquoted. The
/// agent first fills in anything between double braces that names a parameter, so an empty quote keeps those apart.
fn quote(words: &[String]) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./:,+@".contains(it);
    let quote = |word: &String| {
        if !word.is_empty() && word.chars().all(is_plain) {
            return word.clone();
        }
        let quoted = format!("'{}'", word.replace('\'', r"'\''"));
        if word.contains("{{") { quoted.replace('{', "{''") } else { quoted }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
