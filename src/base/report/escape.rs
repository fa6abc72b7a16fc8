//! Making other programs' text safe to show.

/// Spells out control characters, so that text from AWS or an agent can't drive the user's terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => safe.push(character),
            _ if character.is_control() => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

/// Makes text [`printable`], and also spells out line breaks and characters that change its direction.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '\n' | '\t' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                line.extend(character.escape_default())
            }
            _ => line.push(character),
        }
    }
    line
}
