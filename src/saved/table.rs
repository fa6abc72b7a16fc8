//! Checks the keys and values of each tunnel's table.

use toml::Spanned;

use super::document::{Document, Map, Value, in_order};
use super::keys::{self, Flags};
use super::source::Source;
use crate::failure::{Failure, Kind};
use crate::registry::Name;

const LAYOUT: &str = "each tunnel is a table, which starts with a line such as [tunnels.db]";

/// One `[tunnels.NAME]`, with each value as it would be written after its flag.
pub struct Table {
    pub name: Name,
    pub offset: usize,
    pub values: Vec<(&'static str, String)>,
}

/// Parses every table. A file with none is an error.
pub fn parse(source: &Source) -> Result<Vec<Table>, Failure> {
    let mistake =
        |error: toml::de::Error| source.mistake(error.span().unwrap_or_default().start, error.message());
    let parsed = toml::de::DeTable::parse(&source.text).map_err(|error| {
        // The escapes show up characters that look like the right ones, as in text pasted from a web page.
        let line = source.text.lines().nth(source.line_at(error.span().unwrap_or_default().start) - 1);
        let escape = |it: char| if it.is_ascii() { it.into() } else { format!("<U+{:04X}>", u32::from(it)) };
        let line: String = line.unwrap_or_default().chars().take(200).map(escape).collect();
        mistake(error).hint(format!("the line is: {line}"))
    })?;
    let Document { tunnels } = Document::read(parsed).map_err(|error| mistake(error).hint(LAYOUT))?;
    if tunnels.is_empty() {
        return Err(Kind::Usage.because(format!("{} has no tunnels", source.path.display())).hint(LAYOUT));
    }
    in_order(tunnels).into_iter().map(|(name, entries)| table(&name, entries, source)).collect()
}

/// Checks each value by itself. Combinations are checked once the command line's flags have been merged in.
fn table(name: &Spanned<String>, entries: Map<Spanned<Value>>, source: &Source) -> Result<Table, Failure> {
    let offset = name.span().start;
    let name = name.get_ref().parse().map_err(|why: String| source.mistake(offset, why))?;
    let (mut values, mut seen) = (Vec::new(), Vec::new());
    for (written, value) in in_order(entries) {
        let key = key(&written, value.get_ref(), source)?;
        if seen.contains(&key) {
            return Err(source.mistake(written.span().start, format_args!("{key} is set twice")));
        }
        seen.push(key);
        let items = match value.get_ref() {
            Value::Array(items) if keys::LISTS.contains(&key) => items,
            _ => std::slice::from_ref(&value),
        };
        for item in items {
            let mistake = |why| source.mistake(item.span().start, format_args!("{key}: {why}"));
            let text = text(key, item.get_ref()).map_err(|why| mistake(why.to_owned()))?;
            Flags::default().fill(key, &text, source).map_err(mistake)?;
            values.push((key, text));
        }
    }
    Ok(Table { name, offset, values })
}

fn key(written: &Spanned<String>, value: &Value, source: &Source) -> Result<&'static str, Failure> {
    let (offset, written) = (written.span().start, written.get_ref());
    let Some(key) = keys::all().find(|&key| key == written.replace('_', "-")) else {
        let hint = match value {
            Value::Table => "a name with a dot needs quotes, as in [tunnels.\"prod.db\"]".into(),
            _ => format!("the nearest valid key is {}", keys::nearest(written)),
        };
        return Err(source.mistake(offset, format_args!("unknown key {written:?}")).hint(hint));
    };
    if keys::IN_TRUSTED_FILE.contains(&key) && !source.is_trusted {
        let why = format!("{key} can't be set by a file that was found rather than named");
        return Err(source.mistake(offset, why).hint("if you trust the file, name it with --config"));
    }
    Ok(key)
}

/// A value as it would be written after its flag.
fn text(key: &str, value: &Value) -> Result<String, &'static str> {
    match value {
        Value::Text(text) if text.is_empty() => Err("it is empty; leave the line out instead"),
        Value::Text(text) => Ok(text.clone()),
        Value::Boolean(is_on) if keys::SWITCHES.contains(&key) => Ok(is_on.to_string()),
        Value::Boolean(_) => Err("it can't be of the type boolean"),
        Value::Array(_) => Err("it can't be of the type array"),
        Value::Table => Err("it can't be a table or a date"),
    }
}
