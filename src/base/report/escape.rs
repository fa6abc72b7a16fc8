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

/// Writes a value as JSON on one line. JSON lets the control characters from 0x7f up stand as they are, and terminals
/// obey some of those, so they are escaped too.
pub fn json_text(value: impl serde::Serialize) -> String {
    let mut text = String::new();
    for character in serde_json::json!(value).to_string().chars() {
        if character.is_control() {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}
