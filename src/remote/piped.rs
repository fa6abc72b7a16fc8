//! A command that gets this process's stdin, and whose output and exit status come back exactly.

use std::convert::Infallible;
use std::future::pending;
use std::io::{self, ErrorKind};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Host, Script};
use crate::failure::Failure;
use crate::os::{self, StopRequest};

const BODY: &str = include_str!("piped.sh");
/// The byte that starts a frame. A tag follows it, and then the rest of the line is the frame's content.
const FRAME: u8 = 0x1e;
const MAX_LINE: usize = 64 << 10;
const MAX_BLOCK: usize = 64 << 10;

/// A running command whose three streams are pipes.
pub struct PipedCommand(Script);

/// Output that is yet to be written.
#[derive(Default)]
struct Output {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    status: Option<u8>,
}

impl PipedCommand {
    pub async fn start(host: &Host, argv: &[String]) -> Result<Self, Failure> {
        Script::start(host, BODY, argv).await.map(Self)
    }

    /// Carries the command's streams until it has ended, and returns the status to exit with.
    pub async fn wait(self) -> Result<u8> {
        crate::report::flushed().await;
        let _any_output = os::allow_any_output();
        let status = tokio::select! {
            status = self.show_output() => status,
            Err(error) = self.send_input() => Err(error).context("can't read stdin"),
        };
        match status {
            Ok(status) => {
                self.0.finish().await;
                Ok(status)
            }
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
                Ok(StopRequest::OUTPUT_CLOSED.exit_code())
            }
            Err(error) => Err(error),
        }
    }

    async fn send_input(&self) -> io::Result<Infallible> {
        let (mut stdin, mut block) = (os::stdin(), vec![0; MAX_BLOCK]);
        loop {
            let len = stdin.read(&mut block).await?;
            self.0.queue(format!("{len}\n").as_bytes());
            if len == 0 {
                return pending().await;
            }
            self.0.queue(&block[..len]);
            self.0.has_room().await;
        }
    }

    async fn show_output(&self) -> Result<u8> {
        let (mut stdout, mut stderr) = (os::stdout(), os::stderr());
        loop {
            let mut output = Output::default();
            output.add(&self.0.read_until(b"\n", MAX_LINE).await?)?;
            while self.0.has_line() {
                output.add(&self.0.read_until(b"\n", MAX_LINE).await?)?;
            }
            write(&mut stdout, &output.stdout).await.context("can't write to stdout")?;
            write(&mut stderr, &output.stderr).await.context("can't write to stderr")?;
            if let Some(status) = output.status {
                return Ok(status);
            }
        }
    }
}

impl Output {
    /// Adds a line from the script. What is not in a frame was printed by its shell, and counts as stderr.
    fn add(&mut self, line: &[u8]) -> Result<()> {
        const DAMAGED: &str = "something else wrote to the target's terminal";
        let (text, frame) = line.split_at(memchr::memchr(FRAME, line).unwrap_or(line.len()));
        self.stderr.extend(text);
        match frame {
            [] => self.stderr.push(b'\n'),
            [_, b'o', data @ ..] => BASE64_STANDARD.decode_vec(data, &mut self.stdout).context(DAMAGED)?,
            [_, b'e', data @ ..] => BASE64_STANDARD.decode_vec(data, &mut self.stderr).context(DAMAGED)?,
            [_, b'x', status @ ..] => {
                self.status = Some(String::from_utf8_lossy(status).parse().context("no exit status came")?);
            }
            _ => bail!(DAMAGED),
        }
        Ok(())
    }
}

async fn write(writer: &mut (dyn AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    if !bytes.is_empty() {
        writer.write_all(bytes).await?;
        writer.flush().await?;
    }
    Ok(())
}
