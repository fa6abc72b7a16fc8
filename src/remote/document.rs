//! A session document with its parameters.

use std::collections::HashMap;

use super::{WAIT_IF_IT_MAY_BE_SILENT, WAIT_IF_IT_SPEAKS_FIRST};
use crate::aws::ssm::SessionRequest;
use crate::base::failure::{Failure, Kind};
use crate::protocol::Options;

/// AWS's document for a command on a pty.
pub const ON_A_PTY: &str = "AWS-StartInteractiveCommand";
/// AWS's document for a command that has no pty, and so no input.
pub const WITHOUT_A_PTY: &str = "AWS-StartNonInteractiveCommand";
const COMMAND: &str = "command";
const SEPARATE_STREAMS: &str = "separateOutputStream";

/// What a session is started with.
pub struct SessionDocument {
    /// The document's name. `None` is the account's default shell.
    name: Option<String>,
    parameters: HashMap<String, Vec<String>>,
    /// Whether it does nothing until we send it something, so that starting it twice is harmless.
    pub(super) waits_for_us: bool,
    /// Whether another document is tried if this one is denied.
    pub(super) has_fallback: bool,
    /// Whether the user gave it a command, other than as a parameter.
    pub(super) has_command: bool,
}

impl SessionDocument {
    /// The account's default shell.
    pub fn shell() -> Self {
        Self::new(None, HashMap::new()).waiting_for_us()
    }

    /// One of AWS's documents for a command.
    pub(super) fn for_command(name: &str, line: String) -> Self {
        Self::new(Some(name.into()), HashMap::from([(COMMAND.into(), vec![line])]))
    }

    /// A document that the user has chosen, or given parameters for.
    pub fn custom(
        name: Option<String>,
        given: Vec<(String, String)>,
        command: Option<String>,
    ) -> Result<Self, Failure> {
        let mut parameters = HashMap::<_, Vec<_>>::new();
        for (key, value) in given {
            parameters.entry(key).or_default().push(value);
        }
        let has_command = command.is_some();
        if let Some(line) = command
            && parameters.insert(COMMAND.into(), vec![line]).is_some()
        {
            return Err(Kind::Usage.because("give the command after -- or as a --parameter, not both"));
        }
        Ok(Self { has_command, ..Self::new(name, parameters) })
    }

    fn new(name: Option<String>, mut parameters: HashMap<String, Vec<String>>) -> Self {
        if name.as_deref() == Some(WITHOUT_A_PTY) {
            parameters.entry(SEPARATE_STREAMS.into()).or_insert_with(|| vec!["true".into()]);
        }
        Self { name, parameters, waits_for_us: false, has_fallback: false, has_command: false }
    }

    /// Marks its command as a script that waits for our first line.
    pub(super) fn waiting_for_us(self) -> Self {
        Self { waits_for_us: true, ..self }
    }

    pub(super) fn with_fallback(self) -> Self {
        Self { has_fallback: true, ..self }
    }

    /// Whether it asks for stderr and a status. That is `None` unless it is known to have no pty, and so no input.
    pub(super) fn separates_streams(&self) -> Option<bool> {
        self.parameters.get(SEPARATE_STREAMS).map(|values| values == &["true"])
    }

    pub(super) fn request(&self, node: String, reason: Option<String>) -> SessionRequest {
        SessionRequest {
            target: node,
            document: self.name.clone(),
            parameters: self.parameters.clone(),
            reason,
        }
    }

    pub(super) fn options(&self) -> Options {
        let wait = if self.name.is_none() { WAIT_IF_IT_SPEAKS_FIRST } else { WAIT_IF_IT_MAY_BE_SILENT };
        Options { handshake_optional_for: Some(wait), ..Options::default() }
    }
}
