//! Shells and commands, which are real processes on this machine with a scratch home.

use std::process::Stdio;
use std::time::Duration;
use std::{future, io};

use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::{Notify, watch};
use tokio::time;

use super::channel::{Channel, Input};
use super::filter::Filter;
use super::process;
use crate::api::Program;
use crate::gateway::Session;
use crate::message::{MAX_DATA, payload};
use crate::{Ending, Platform, Rule};

/// The target's shell. On macOS, `sh` is an old bash with habits of its own.
const SHELL: &str = if cfg!(target_os = "macos") { "dash" } else { "sh" };

/// How long AWS's agent waits before it first reads a pty.
const REAL_PTY_DELAY: Duration = Duration::from_secs(1);

/// How long an interrupted command's pipes are read after it has exited. In AWS's agent that is a race.
const LAST_READS: Duration = Duration::from_millis(100);

/// What PowerShell, which runs a Windows target's commands, says to `sh`.
const NO_SH_ON_WINDOWS: &str = "\
    sh : The term 'sh' is not recognized as the name of a cmdlet, function, script file, or operable program.\r
    + CategoryInfo          : ObjectNotFound: (sh:String) [], CommandNotFoundException\r
    + FullyQualifiedErrorId : CommandNotFoundException\r\n";

#[cfg_attr(windows, expect(dead_code, reason = "only a pty has a size"))]
enum Request {
    Keys(Vec<u8>),
    Resize(Size),
    End(Ending),
}

#[derive(Deserialize)]
#[cfg_attr(windows, expect(dead_code, reason = "only a pty has a size"))]
struct Size {
    cols: u16,
    rows: u16,
}

pub async fn serve(channel: &Channel, program: &Program, platform: Platform, input: Input) -> Ending {
    let run = async {
        let world = &channel.session.world;
        let scratch = process::scratch_home(world)?;
        let home = world.options.home.as_deref().unwrap_or(scratch.path());
        match program {
            Program::OnPty(line) if platform == Platform::Windows && line.starts_with("sh ") => {
                channel.listen();
                pause_before_output(&channel.session).await;
                channel.pump(NO_SH_ON_WINDOWS.as_bytes()).await;
                Ok(Ending::Finished)
            }
            Program::Shell => on_pty(channel, process::command(world, home, SHELL), platform, input).await,
            Program::OnPty(line) => {
                let mut shell = process::command(world, home, SHELL);
                shell.args(["-c", line]);
                on_pty(channel, shell, platform, input).await
            }
            Program::Piped { line, separate_streams } => {
                let words = crate::shlex::split(line)?;
                let (name, arguments) = words.split_first().ok_or(io::Error::other("no command"))?;
                let mut command = process::command(world, home, name);
                command.args(arguments);
                piped(channel, command, *separate_streams, input).await
            }
        }
    };
    run.await.unwrap_or_else(|error| Ending::Failed(format!("Unable to start command: {error}")))
}

/// Waits until a pty's output may begin.
///
/// Tests shorten the agent's pause, which in real life gives the client time to connect. So that much is still given.
async fn pause_before_output(session: &Session) {
    let delay = session.world.settings.lock().pty_delay;
    let connected = time::timeout(REAL_PTY_DELAY, session.until_opened());
    let _ = tokio::join!(time::sleep(delay), connected);
}

#[cfg(windows)]
async fn on_pty(_: &Channel, _: Command, _: Platform, _: Input) -> io::Result<Ending> {
    Err(io::Error::other("the simulator has ptys only on Unix"))
}

#[cfg(unix)]
async fn on_pty(
    channel: &Channel,
    mut command: Command,
    platform: Platform,
    mut input: Input,
) -> io::Result<Ending> {
    use tokio::io::{AsyncWriteExt, BufReader};

    const CTRL_D: u8 = 0x04;
    /// How much the agent reads from the pty at once, before it cuts that into messages.
    const READ_SIZE: usize = 4096;
    let pty = super::pty::Pty::attach(&mut command)?;
    let (screen, mut keyboard) = (pty.screen()?, pty.keyboard()?);
    let mut top = command.spawn()?;
    // It holds the other side of the pty open.
    drop(command);
    channel.listen();
    let typing = async {
        loop {
            match next(channel, &mut input).await {
                Request::Keys(mut keys) => {
                    // To a Windows console, one is not Enter and the other is not the end of input.
                    keys.retain(|&key| platform != Platform::Windows || !matches!(key, b'\n' | CTRL_D));
                    keyboard.write_all(&keys).await.ok();
                }
                Request::Resize(Size { cols, rows }) => pty.resize(cols, rows),
                Request::End(ending) => return ending,
            }
        }
    };
    let showing = async {
        pause_before_output(&channel.session).await;
        let mut filter = Filter::default();
        channel.pump_through(BufReader::with_capacity(READ_SIZE, screen), |read| filter.apply(read)).await;
    };
    let killing = async {
        channel.session.until_ended().await;
        if channel.session.world.settings.lock().kill_before_linger {
            top.start_kill().ok();
        }
        future::pending().await
    };
    tokio::select! {
        biased;
        ending = killing => return ending,
        ending = typing => return Ok(ending),
        () = showing => {}
    }
    // Nothing has the pty open any more. The agent then kills nothing, and closes it once the top process is gone.
    tokio::spawn(async move {
        top.wait().await.ok();
        drop(pty);
    });
    Ok(Ending::Finished)
}

async fn piped(
    channel: &Channel,
    mut command: Command,
    separate: bool,
    mut input: Input,
) -> io::Result<Ending> {
    let mut top = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let id = top.id().expect("it has not been waited for");
    // These stay open to the end, so a command whose output is no longer read blocks.
    let mut stdout = top.stdout.take().expect("it is piped");
    let mut stderr = top.stderr.take().expect("it is piped");
    let has_exited = watch::Sender::new(false);
    let interrupted = Notify::new();
    channel.listen();
    let signalling = async {
        loop {
            match next(channel, &mut input).await {
                Request::Keys(keys) if !*has_exited.borrow() && process::interrupt(id, &keys) => {
                    // Until the next message is asked for, the channel reads nothing.
                    has_exited.subscribe().wait_for(|&has_exited| has_exited).await.ok();
                    interrupted.notify_one();
                }
                Request::Keys(_) | Request::Resize(_) => {}
                Request::End(ending) => return ending,
            }
        }
    };
    let exit = async {
        let status = top.wait().await;
        has_exited.send_replace(true);
        status
    };
    let streams = async {
        if separate {
            tokio::join!(
                send_separately(channel, &mut stdout, payload::DATA),
                send_separately(channel, &mut stderr, payload::STDERR),
            );
        } else {
            tokio::join!(send_merged(channel, &mut stdout), send_merged(channel, &mut stderr));
        }
    };
    // After an interrupt the agent closes its pipes, whoever else still writes to them.
    let output = async {
        let closing = async {
            interrupted.notified().await;
            time::sleep(LAST_READS).await;
        };
        tokio::select! {
            () = streams => {}
            () = closing => {}
        }
    };
    let work = async {
        let ((), status) = tokio::join!(output, exit);
        let code = status?.code().unwrap_or(-1);
        let is_lost = channel.is_paused() || channel.session.world.settings.lock().lose_exit_code;
        if separate && !is_lost {
            channel.send(payload::EXIT_CODE, format!("EXIT_CODE: {code}"));
        }
        Ok(Ending::Finished)
    };
    tokio::select! {
        biased;
        ending = signalling => Ok(ending),
        ending = work => ending,
    }
}

/// Sends one stream with no pace, and gives it up for good if it finds the channel paused before a read.
async fn send_separately(channel: &Channel, mut source: impl AsyncRead + Unpin, payload_type: u32) {
    let mut buffer = [0; MAX_DATA];
    let mut filter = Filter::default();
    while !channel.is_paused()
        && let Ok(length @ 1..) = source.read(&mut buffer).await
    {
        let text = filter.apply(&buffer[..length]);
        channel.await_reader().await;
        if !text.is_empty() {
            channel.send(payload_type, text);
        }
    }
}

async fn send_merged(channel: &Channel, source: impl AsyncRead + Unpin) {
    let mut filter = Filter::default();
    channel.pump_through(source, |read| filter.apply(read)).await;
}

async fn next(channel: &Channel, input: &mut Input) -> Request {
    let broken = |rule: Rule, why: &str| {
        channel.session.report(rule.broken(why));
        Request::End(Ending::Failed(why.into()))
    };
    while let Some(message) = input.recv().await {
        return match (message.payload_type, &*message.payload) {
            (payload::DATA, data) => (channel.decrypt(data).map(Request::Keys))
                .unwrap_or_else(|| broken(Rule::Encryption, "input is not encrypted with the session's key")),
            (payload::TERMINAL_SIZE, size) => serde_json::from_slice(size)
                .map_or_else(|_| broken(Rule::Payload, "a terminal size is malformed"), Request::Resize),
            // Only port sessions act on the terminate flag.
            _ => continue,
        };
    }
    future::pending().await
}
