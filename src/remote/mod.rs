//! A shell or a command on a target: its document, its input and output, and its exit status.

mod attach;
mod command;
pub mod copy;
mod document;
mod ends;
pub mod fleet;
mod frames;
mod job;
mod keys;
mod launcher;
mod paced;
mod piped;
mod piped_script;
mod quote;
mod script;
mod start;
mod stop;
mod terminal;
mod text;
mod trailer;
mod unwrapped;

use std::time::Duration;

pub use attach::{AttachEnd, AttachMode, attach};
pub use command::{CommandInput, RemoteCommand};
pub use ends::OwnStreams;
pub use job::ShellJob;
pub use launcher::CommandLauncher;
pub use script::Script;

/// How long to wait for a first message before taking a session to have no handshake. Input sent ahead of a
/// handshake is lost, so a session that is sure to speak first, as a shell does with its prompt, gets as long
/// as the agent itself allows.
pub const WAIT_IF_IT_SPEAKS_FIRST: Duration = Duration::from_secs(15);
pub const WAIT_IF_IT_MAY_BE_SILENT: Duration = Duration::from_secs(3);
