//! Puts many nodes' output on this process's two streams, so that no line is mixed with another.
//!
//! It is all data, a node's errors included. The log would drop lines for a slow reader, and hide those that repeat.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::held::Held;
use super::report::Outcome;
use crate::aws::targets::FleetNode;
use crate::base::os::{self, Output};
use crate::base::report::{self, HiddenFooters, json_text, printable};
use crate::remote::ends::CommandOutput;

/// How the nodes' output is printed.
#[derive(Clone, Copy)]
pub enum Format {
    /// Each line as it is written, after its node's label.
    Lines,
    /// A line of JSON for each node, once it has finished.
    Json,
}

/// A handle to stdout and stderr, at which the nodes take turns.
#[derive(Clone)]
pub struct Printer {
    format: Format,
    turn: Arc<tokio::sync::Mutex<()>>,
    first_error: Arc<OnceLock<io::Error>>,
    broken: CancellationToken,
}

/// One node's way to the [`Printer`].
pub struct NodeOutput {
    printer: Printer,
    streams: Arc<Mutex<NodeStreams>>,
    room: usize,
}

/// What is held of a node's output. Its methods block, and are called only in the node's turn.
struct NodeStreams {
    node: FleetNode,
    stdout: Held,
    stderr: Held,
}

/// One of this process's streams. From its first write on, the terminal's progress line is out of its way.
struct Screened {
    stream: Output,
    hidden_footers: Option<HiddenFooters>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, turn: Arc::default(), first_error: Arc::default(), broken: CancellationToken::new() }
    }

    pub fn for_node(&self, node: &FleetNode, backlog: usize) -> NodeOutput {
        let streams = NodeStreams { node: node.clone(), stdout: Held::default(), stderr: Held::default() };
        NodeOutput { printer: self.clone(), streams: Mutex::new(streams).into(), room: backlog / 4 }
    }

    /// Waits until some output could not be printed.
    pub async fn broken(&self) {
        self.broken.cancelled().await;
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_cancelled()
    }

    /// Fails if some output could not be printed.
    pub fn check(&self) -> io::Result<()> {
        self.first_error.get().map_or(Ok(()), |error| Err(copy_of(error)))
    }
}

impl NodeOutput {
    /// Prints what is left of the node's output, and how its command ended.
    pub async fn finish(self, outcome: Outcome) {
        // The printer keeps any error.
        let _ = match self.printer.format {
            Format::Lines => self.in_turn(move |streams| streams.end_lines(&outcome)).await,
            Format::Json => self.in_turn(move |streams| streams.print_json(&outcome)).await,
        };
    }

    /// Does `work` on another thread. It keeps the turn until it is done, even if this future is dropped.
    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut NodeStreams) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let turn = self.printer.turn.clone().lock_owned().await;
        // After a part of a line, nothing could be told from the rest of it.
        self.printer.check()?;
        let printer = self.printer.clone();
        let streams = self.streams.clone();
        let working = os::off_thread(move || {
            let _turn = turn;
            work(&mut streams.lock()).inspect_err(|error| {
                printer.first_error.get_or_init(|| copy_of(error));
                printer.broken.cancel();
            })
        });
        working.await
    }
}

impl CommandOutput for NodeOutput {
    async fn write(&mut self, stream: Output, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let bytes = bytes.to_vec();
        let format = self.printer.format;
        let work = move |streams: &mut NodeStreams| {
            let rest = match format {
                Format::Lines => streams.print_lines(stream, &bytes)?,
                Format::Json => &bytes,
            };
            // A failure to hold it is this node's alone, and leaves the printer whole.
            Ok(streams.held(stream).add(rest))
        };
        self.in_turn(work).await?
    }

    fn room(&self) -> usize {
        self.room
    }
}

impl NodeStreams {
    fn held(&mut self, stream: Output) -> &mut Held {
        match stream {
            Output::Stdout => &mut self.stdout,
            Output::Stderr => &mut self.stderr,
        }
    }

    fn prefix(&self) -> String {
        format!("{}: ", self.node.label)
    }

    fn print_lines<'a>(&mut self, stream: Output, bytes: &'a [u8]) -> io::Result<&'a [u8]> {
        let prefix = self.prefix();
        print_on(stream, |to| self.held(stream).write_lines(&prefix, bytes, to))
    }

    /// Ends any unfinished lines, and says at once if the node has dropped out, since the others may run for long.
    fn end_lines(&mut self, outcome: &Outcome) -> io::Result<()> {
        let prefix = self.prefix();
        for stream in [Output::Stdout, Output::Stderr] {
            print_on(stream, |to| self.held(stream).end_line(&prefix, to))?;
        }
        match outcome.error() {
            Some(why) if matches!(outcome, Outcome::Offline | Outcome::Failed(_)) => {
                self.print_lines(Output::Stderr, format!("error: {}\n", printable(&why)).as_bytes()).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn print_json(&mut self, outcome: &Outcome) -> io::Result<()> {
        let FleetNode { id, name, .. } = &self.node;
        let object = json_text(
            json!({ "id": id, "name": name, "status": outcome.status(), "error": outcome.error() }),
        );
        let unclosed = object.strip_suffix('}').expect("it is an object");
        print_on(Output::Stdout, |to| {
            to.write_all(unclosed.as_bytes())?;
            self.stdout.write_json("stdout", to)?;
            self.stderr.write_json("stderr", to)?;
            to.write_all(b"}\n")
        })
    }
}

fn print_on<T>(
    stream: Output,
    write: impl FnOnce(&mut BufWriter<Screened>) -> io::Result<T>,
) -> io::Result<T> {
    let mut to = BufWriter::new(Screened { stream, hidden_footers: None });
    let value = write(&mut to)?;
    to.flush()?;
    Ok(value)
}

fn copy_of(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}

impl Write for Screened {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.hidden_footers.is_none()
            && (matches!(self.stream, Output::Stderr) || os::outputs_are_joined())
        {
            self.hidden_footers = Some(report::hide_footers());
            report::flush();
        }
        self.stream.try_write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
