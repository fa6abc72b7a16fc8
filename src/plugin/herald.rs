//! The lines that AWS's plugin prints. Scripts wait for them and count them, so they are kept to the letter.

use std::io::{self, IsTerminal};

use crate::failure::Failure;
use crate::report::{self, printable};
use crate::tunnel::LocalAddress;

pub const INSTALLED: &str =
    "\nThe Session Manager plugin was installed successfully. Use the AWS CLI to start a session.\n";

pub struct Herald {
    pub session_id: String,
    /// In an ssh session, stdout is the connection.
    pub uses_stderr: bool,
}

impl Herald {
    pub fn starting(&self) {
        self.say(&format!("\nStarting session with SessionId: {}\n", self.session_id));
    }

    pub fn listening(&self, address: &LocalAddress) {
        let opened = match address {
            LocalAddress::Tcp(_, port) => format!("Port {port}"),
            LocalAddress::Socket(path) => format!("Unix socket {}", path.display()),
        };
        self.say(&format!(
            "{opened} opened for sessionId {}.\nWaiting for connections...\n",
            self.session_id
        ));
    }

    pub fn accepted(&self) {
        self.say(&format!("\nConnection accepted for session [{}]\n", self.session_id));
    }

    pub fn signalled(&self) {
        self.say("Terminate signal received, exiting.\n");
        self.ended(None);
    }

    pub fn ended(&self, reason: Option<&str>) {
        self.say(&match reason {
            Some(reason) => format!("\n\nSessionId: {} : {reason}\n\n", self.session_id),
            None => format!("\n\nExiting session with sessionId: {}.\n\n", self.session_id),
        });
    }

    /// Only for scripts, since a person reads the same on stderr.
    pub fn failed(&self, failure: &Failure) {
        if !self.uses_stderr && !io::stdout().is_terminal() {
            self.say(&format!("Cannot perform start session: {}\n", failure.message));
        }
    }

    fn say(&self, text: &str) {
        let text = printable(text);
        if self.uses_stderr { report::write_stderr(text) } else { report::write_stdout(text) }
    }
}
