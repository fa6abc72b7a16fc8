//! Writing words as a line for the target.

/// Joins words into a line that splits into the same words, whether the agent's own lexer reads it or `sh` does.
///
/// The two differ in what is special, such as a carriage return or `{a,b}`, so only plain words go unquoted. The
/// agent first fills in anything between double braces that names a parameter, so an empty quote keeps those apart.
pub fn quote(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = words.iter().map(|word| quote_word(word.as_ref())).collect();
    quoted.join(" ")
}

fn quote_word(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./:,+@".contains(it);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    let quoted = format!("'{}'", word.replace('\'', r"'\''"));
    if word.contains("{{") { quoted.replace('{', "{''") } else { quoted }
}

/// The line on which `sh` runs `code` with `arguments`.
///
/// The script's name is a bare parenthesis, which is a syntax error to PowerShell. A Windows target therefore runs no
/// part of the line, although it reads the quotes differently.
pub fn script_line(code: &str, arguments: &[String]) -> String {
    format!(r"sh -c {} \) {}", quote_word(code), quote(arguments))
}

/// The lines of a script, without its comments and indentation.
pub fn code_lines(script: &str) -> impl Iterator<Item = &str> {
    script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A script as one line, so that it can be typed into a shell.
pub fn one_line(script: &str) -> String {
    code_lines(script).collect::<Vec<_>>().join("; ")
}
