//! Splitting a command into words by the rules of the agent's lexer, which are not quite a shell's.
//!
//! A carriage return separates words too, and a backslash makes any character literal, even in double quotes.

use std::io;

pub fn split(line: &str) -> io::Result<Vec<String>> {
    let unfinished = || io::Error::other("Failed to parse commands input");
    let (mut words, mut word, mut characters) = (Vec::new(), None::<String>, line.chars());
    while let Some(character) = characters.next() {
        match character {
            ' ' | '\t' | '\r' | '\n' => words.extend(word.take()),
            '#' if word.is_none() => _ = characters.find(|&next| next == '\n'),
            '\\' => word.get_or_insert_default().push(characters.next().ok_or_else(unfinished)?),
            quote @ ('\'' | '"') => {
                let word = word.get_or_insert_default();
                loop {
                    match characters.next().ok_or_else(unfinished)? {
                        next if next == quote => break,
                        '\\' if quote == '"' => word.push(characters.next().ok_or_else(unfinished)?),
                        next => word.push(next),
                    }
                }
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    Ok(words)
}
