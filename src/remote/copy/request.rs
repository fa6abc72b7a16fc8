//! Requests to the script on the target, in which every argument stays text.

/// The most names in one command, and the most commands in one request. The target's limits are far higher.
pub const BATCH: usize = 200;

/// One line of shell, and the input that follows it.
#[derive(Clone, Default)]
pub struct ShellRequest {
    pub line: Vec<u8>,
    pub input: Vec<u8>,
}

impl ShellRequest {
    pub fn new(command: &str) -> Self {
        Self { line: command.into(), input: Vec::new() }
    }

    /// Joins commands, so that each runs if the one before it succeeded.
    pub fn all(commands: impl IntoIterator<Item = Self>) -> Self {
        commands.into_iter().reduce(Self::and).unwrap_or_else(|| Self::new("true"))
    }

    /// Adds a command that runs if all before it succeeded.
    pub fn and(self, next: Self) -> Self {
        self.join(" && { ", next)
    }

    /// Adds a command that runs if something before it failed.
    pub fn or(self, next: Self) -> Self {
        self.join(" || { ", next)
    }

    /// Adds an argument, quoted so that it may hold any byte but NUL.
    pub fn arg(mut self, word: impl AsRef<[u8]>) -> Self {
        self.line.extend(b" '");
        for &byte in word.as_ref() {
            match byte {
                b'\'' => self.line.extend(br"'\''"),
                b'\n' => self.line.extend(br#"'"$nl"'"#),
                _ => self.line.push(byte),
            }
        }
        self.line.push(b'\'');
        self
    }

    pub fn args(self, words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        words.into_iter().fold(self, Self::arg)
    }

    /// Keeps an `exit` from ending more than this.
    pub fn in_subshell(self) -> Self {
        Self { line: [b"( ", &*self.line, b" )"].concat(), ..self }
    }

    /// Sends the output through another command, which doesn't hide a failure.
    pub fn pipe(self, command: &str) -> Self {
        Self { line: [b"{ (", &*self.line, b") || failed; } | ", command.as_bytes()].concat(), ..self }
    }

    fn join(mut self, operator: &str, next: Self) -> Self {
        self.line.extend([operator.as_bytes(), &next.line, b"; }"].concat());
        self
    }
}
