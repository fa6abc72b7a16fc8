//! Questions for the user, which are asked on the terminal itself.

use std::io::{BufRead, BufReader, IsTerminal, Write};

use super::{flushed, hide_footers, printable};
use crate::base::os;

/// Asks for one line on the terminal itself, whatever stdin and stdout are. Gives `None` at once if there is
/// no terminal, or if another program is using it. The end of input is an empty line.
pub async fn ask(prompt: String) -> Option<String> {
    read_answer(prompt).await.map(|line| line.trim_end_matches(['\r', '\n']).to_owned())
}

/// [Asks](ask) a question to which Enter alone says yes. The end of input says no.
pub async fn confirm(question: String) -> bool {
    let Some(line) = read_answer(question).await else { return false };
    let answer = line.trim().to_lowercase();
    !line.is_empty() && ["", "y", "yes"].contains(&answer.as_str())
}

/// Reads an answer with its line ending.
async fn read_answer(prompt: String) -> Option<String> {
    // Tunnels that start together may each need a code, and an answer must go to the question above it.
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = TURN.lock().await;
    let mut terminal = os::terminal_for_prompt()?;
    let _hidden = hide_footers();
    // A stopped terminal couldn't show the prompt either, and what is queued for it might erase the prompt.
    while !flushed().await && std::io::stderr().is_terminal() {}
    let ask = move || {
        terminal.write_all(printable(&prompt).as_bytes()).ok()?;
        let mut line = String::new();
        let _ = BufReader::new(terminal).read_line(&mut line);
        Some(line)
    };
    tokio::task::spawn_blocking(ask).await.ok()?
}
