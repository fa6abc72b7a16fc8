//! The user's terminal.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

/// Asks for one line on the terminal itself, whatever stdin and stdout are. Gives `None` at once if there is
/// no terminal, or if it isn't ours to read: we are in the background, or a program such as ssh has put it in
/// raw mode and would take some of the keys.
pub async fn ask(prompt: String) -> Option<String> {
    let mut terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
    if tcgetpgrp(&terminal).ok()? != getpgrp()
        || !tcgetattr(&terminal).ok()?.local_flags.contains(LocalFlags::ICANON)
    {
        return None;
    }
    terminal.write_all(crate::report::printable(&prompt).as_bytes()).ok()?;
    tokio::task::spawn_blocking(|| BufReader::new(terminal).lines().next()?.ok()).await.ok()?
}
