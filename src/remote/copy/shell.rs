//! One session of a copy, in which `shell.sh` answers requests in order.

use std::pin::pin;
use std::time::Duration;

use memchr::memmem;
use tokio::time::timeout;
use tracing::debug;

use super::encoding::Encoding;
use super::request::{BATCH, ShellRequest};
use crate::base::failure::{Failure, Kind};
use crate::remote::{CommandLauncher, Script};

const SHARED_BODY: &str = include_str!("shell.sh");
/// The first two bytes of U+FFFD with the dot that the script adds, so that the agent's filter leaves them alone.
const ESCAPED: &[u8] = b"\xef\xbf.";
/// What follows a request's output, and then its errors. Each gets a line break first, for the sake of sed.
const END: &[u8] = b"\n\xef\xbfend\n";

/// The longest reply, which is a folder's listing.
pub const MAX_REPLY: usize = 64 << 20;
const MAX_ERROR_LINES: usize = 10;
/// The most paths that the audit log is told of. A session's parameters have a limited length.
const MAX_LOGGED_PATHS: usize = 8;
/// The time between empty requests during a long wait. It is well inside the shortest idle timeout.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(20);

/// What the sessions of a copy run.
pub struct Program {
    /// The functions for the copy's direction.
    pub body: &'static str,
    /// The paths on the target, as the user wrote them.
    pub paths: Vec<String>,
}

/// A session whose script is ready for requests.
pub struct RemoteShell {
    pub script: Script,
    /// The best encoding that the target has the tools for.
    pub encoding: Encoding,
    /// The random word that starts each request.
    mark: String,
}

/// The answer to a request.
pub struct ShellReply {
    pub output: Vec<u8>,
    /// What the request printed on stderr, if it failed.
    pub errors: Option<String>,
}

impl RemoteShell {
    pub async fn start(launcher: &CommandLauncher, program: &Program) -> Result<Self, Failure> {
        let mark = uuid::Uuid::new_v4().simple().to_string();
        let mut arguments = vec![mark.clone()];
        arguments.extend(program.paths.iter().take(MAX_LOGGED_PATHS).cloned());
        let script = Script::start(launcher, &[SHARED_BODY, program.body].concat(), &arguments).await?;
        let gzip = script.read_until(b"\n", MAX_REPLY).await?;
        let encoding = if gzip.is_empty() { Encoding::Plain } else { Encoding::Gzip };
        Ok(Self { script, mark, encoding })
    }

    /// Makes one request that must succeed, and returns its output however long that takes.
    pub async fn call(&self, request: ShellRequest) -> Result<Vec<u8>, Failure> {
        self.ask(request).await?.into_output()
    }

    /// Makes one request that may fail.
    pub async fn ask(&self, request: ShellRequest) -> Result<ShellReply, Failure> {
        self.send(&request);
        self.keeping_alive(self.receive()).await
    }

    /// Makes requests in one round trip. Each runs whether or not those before it failed.
    pub async fn call_each(
        &self,
        requests: impl IntoIterator<Item = ShellRequest>,
    ) -> Result<Vec<ShellReply>, Failure> {
        let mut count = 0;
        for request in requests {
            self.send(&request);
            count += 1;
        }
        let receive_all = async {
            let mut replies = Vec::with_capacity(count);
            while replies.len() < count {
                replies.push(self.receive().await?);
            }
            Ok(replies)
        };
        self.keeping_alive(receive_all).await
    }

    /// Makes requests in one round trip, all of which must succeed.
    pub async fn call_all(&self, requests: impl IntoIterator<Item = ShellRequest>) -> Result<(), Failure> {
        for reply in self.call_each(requests).await? {
            reply.into_output()?;
        }
        Ok(())
    }

    /// Makes a request for each batch of `items`. A batch that fails is asked for again item by item, so every failure
    /// in the result has one item. The items stay in order.
    pub async fn call_in_batches<'a, T>(
        &self,
        items: &'a [T],
        request: impl Fn(&[T]) -> ShellRequest,
    ) -> Result<Vec<(&'a [T], ShellReply)>, Failure> {
        let replies = self.call_each(items.chunks(BATCH).map(&request)).await?;
        let mut answered = Vec::new();
        for (batch, reply) in items.chunks(BATCH).zip(replies) {
            if reply.errors.is_some() && batch.len() > 1 {
                let single_replies = self.call_each(batch.chunks(1).map(&request)).await?;
                answered.extend(batch.chunks(1).zip(single_replies));
            } else {
                answered.push((batch, reply));
            }
        }
        Ok(answered)
    }

    /// Keeps the session from being ended as idle until `work` is done.
    pub async fn keeping_alive<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            match timeout(KEEPALIVE_INTERVAL, &mut work).await {
                Ok(output) => return output,
                Err(_) => self.send(&ShellRequest::default()),
            }
        }
    }

    /// Queues a request, whose reply the caller must [receive](Self::receive).
    pub fn send(&self, ShellRequest { line, input }: &ShellRequest) {
        for part in [self.mark.as_bytes(), b" ", line, b"\n", input] {
            self.script.queue(part);
        }
    }

    /// Returns the reply to the oldest request that has yet to be answered.
    pub async fn receive(&self) -> Result<ShellReply, Failure> {
        let output = unescape(&self.script.read_until(END, MAX_REPLY).await?);
        let said = unescape(&self.script.read_until(END, MAX_REPLY).await?);
        let errors = self.errors_in(&String::from_utf8_lossy(&said));
        Ok(ShellReply { output, errors })
    }

    /// Returns what a request printed on stderr, if the mark there says that it failed. Anything else is a warning.
    fn errors_in(&self, said: &str) -> Option<String> {
        if !said.lines().any(|line| line == self.mark) {
            if !said.is_empty() {
                debug!("the target warned: {said}");
            }
            return None;
        }
        let lines: Vec<_> = said.lines().filter(|&line| line != self.mark).take(MAX_ERROR_LINES).collect();
        if lines.is_empty() {
            return Some("a command failed".into());
        }
        Some(lines.join("\n  "))
    }
}

impl ShellReply {
    pub fn into_output(self) -> Result<Vec<u8>, Failure> {
        match self.errors {
            None => Ok(self.output),
            Some(errors) => Err(Kind::Other.because(format!("on the target, {errors}"))),
        }
    }

    /// Why a request about one file failed, without the names of the tool and the file.
    pub fn reason(&self) -> Option<&str> {
        let last_line = self.errors.as_deref()?.lines().next_back()?;
        last_line.trim_start().rsplit(": ").next()
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        str::from_utf8(&self.output).unwrap_or_default().lines()
    }
}

pub fn malformed() -> Failure {
    Kind::Other.because("the target's answer is malformed")
}

/// Removes the dot that the script has put after each EF BF.
fn unescape(escaped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(escaped.len());
    let mut start = 0;
    for at in memmem::find_iter(escaped, ESCAPED) {
        bytes.extend(&escaped[start..at + ESCAPED.len() - 1]);
        start = at + ESCAPED.len();
    }
    bytes.extend(&escaped[start..]);
    bytes
}
