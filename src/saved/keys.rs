//! What a tunnel's table may hold. A new flag becomes a key only by being listed here.

use std::ffi::{OsStr, OsString};

pub static KEYS: [Key; 24] = [
    Key::anywhere("target", Shape::Text),
    Key::anywhere("remote-host", Shape::Text),
    Key::anywhere("port", Shape::Text),
    Key::anywhere("local-port", Shape::Text),
    Key::anywhere(FORWARDS, Shape::List),
    Key::anywhere("any", Shape::Switch),
    Key::anywhere("sessions", Shape::Text),
    Key::anywhere("profile", Shape::Text),
    Key::anywhere("region", Shape::Text),
    Key::if_named("bind", Shape::Text),
    Key::if_named("local-socket", Shape::Path),
    Key::if_named("wait", Shape::Text),
    Key::if_named("reason", Shape::Text),
    Key::if_named("document", Shape::Text),
    Key::if_named("via", Shape::Text),
    Key::if_named("endpoint-id", Shape::Text),
    Key::if_named("max-tunnel-duration", Shape::Text),
    Key::if_named("linger", Shape::Text),
    Key::if_named("no-keepalive", Shape::Switch),
    Key::if_named("role-arn", Shape::List),
    Key::if_named("external-id", Shape::Text),
    Key::if_named("role-session-name", Shape::Text),
    Key::if_named("endpoint-url", Shape::Text),
    Key::if_named("ca-bundle", Shape::Path),
];

/// The one flag with no long name.
pub const FORWARDS: &str = "L";

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    /// A file that was merely found may have come with a cloned repository. It must not be able to open a
    /// port to other machines, write a file, run a document, or send credentials somewhere new.
    pub needs_named_file: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Text,
    /// Relative to the file's folder.
    Path,
    Switch,
    /// For a flag that can be repeated.
    List,
}

impl Key {
    const fn anywhere(name: &'static str, shape: Shape) -> Self {
        Self { name, shape, needs_named_file: false }
    }

    const fn if_named(name: &'static str, shape: Shape) -> Self {
        Self { name, shape, needs_named_file: true }
    }

    pub fn find(written: &str) -> Option<&'static Self> {
        let name = written.replace('_', "-");
        KEYS.iter().find(|key| key.name == name)
    }

    pub fn nearest(written: &str) -> &'static str {
        let written = written.to_lowercase().replace('_', "-");
        // As Terraform and `--json` call it.
        if written == "remote-port" {
            return "port";
        }
        // Spelling alone would take `host` for `port`.
        let likeness = |name: &str| {
            let shares_a_word = name.split('-').any(|word| written.split('-').any(|it| it == word));
            strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase())
                + if shares_a_word { 0.25 } else { 0.0 }
        };
        let names = KEYS.iter().map(|key| key.name);
        names.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
    }

    /// What clap calls the flag.
    pub fn id(&self) -> String {
        if self.name == FORWARDS { "forwards".into() } else { self.name.replace('-', "_") }
    }

    /// Always one word, so that a value is never taken for another flag. A switch that is off has none.
    pub fn flag(&self, value: &OsStr) -> Option<OsString> {
        let dashes = if self.name == FORWARDS { "-" } else { "--" };
        let mut flag = OsString::from(format!("{dashes}{}", self.name));
        if self.shape == Shape::Switch {
            return (value == "true").then_some(flag);
        }
        flag.extend(["=".as_ref(), value]);
        Some(flag)
    }
}
