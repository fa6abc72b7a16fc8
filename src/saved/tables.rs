//! From the file's text to checked values, with a line number for each mistake.

use std::error::Error;
use std::ffi::{OsStr, OsString};

use clap::CommandFactory;
use clap::error::ErrorKind;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::keys::{FORWARDS, Key, Shape};
use super::source::Source;
use crate::cli::{self, SavedArgs};
use crate::failure::{Failure, Kind};
use crate::parse;
use crate::registry::Name;

const LAYOUT: &str = "each tunnel is a table, which starts with a line such as [tunnels.db]";

/// One `[tunnels.NAME]`.
pub struct Table {
    pub name: Name,
    pub offset: usize,
    pub settings: Vec<(&'static Key, Vec<OsString>)>,
}

type Entry<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

struct Reader<'a> {
    source: &'a Source,
    flags: clap::Command,
}

/// There is at least one.
pub fn parse(source: &Source) -> Result<Vec<Table>, Failure> {
    let document = DeTable::parse(&source.text).map_err(|error| bad_syntax(source, &error))?;
    let mut reader = Reader { source, flags: SavedArgs::command() };
    let mut tables = Vec::new();
    for (key, value) in in_order(document.get_ref()) {
        if key.get_ref() != "tunnels" {
            let why = format!("unknown key {:?}; only \"tunnels\" belongs at the top", key.get_ref());
            return Err(source.mistake(key.span().start, why).hint(LAYOUT));
        }
        for tunnel in reader.entries((key, value))? {
            tables.push(reader.table(tunnel)?);
        }
    }
    if tables.is_empty() {
        return Err(Kind::Usage.because(format!("{} has no tunnels", source.path.display())).hint(LAYOUT));
    }
    Ok(tables)
}

impl Reader<'_> {
    fn entries<'a>(&self, (key, value): Entry<'a>) -> Result<Vec<Entry<'a>>, Failure> {
        value.get_ref().as_table().map(in_order).ok_or_else(|| {
            self.source
                .mistake(key.span().start, format_args!("{:?} is not a table", key.get_ref()))
                .hint(LAYOUT)
        })
    }

    fn table(&mut self, entry: Entry) -> Result<Table, Failure> {
        let (source, offset) = (self.source, entry.0.span().start);
        let name = entry.0.get_ref().parse().map_err(|why: String| source.mistake(offset, why))?;
        let mut table = Table { name, offset, settings: Vec::new() };
        for (written, value) in self.entries(entry)? {
            let key = self.key((written, value))?;
            if table.settings.iter().any(|(earlier, _)| earlier.name == key.name) {
                return Err(source.mistake(written.span().start, format_args!("{} is set twice", key.name)));
            }
            let values = match value.get_ref() {
                DeValue::Array(values) if key.shape == Shape::List => values.iter().collect(),
                _ => vec![value],
            };
            let values = values.into_iter().map(|value| {
                self.value(key, value.get_ref())
                    .map_err(|why| source.mistake(value.span().start, format_args!("{}: {why}", key.name)))
            });
            table.settings.push((key, values.collect::<Result<_, _>>()?));
        }
        Ok(table)
    }

    fn key(&self, (written, value): Entry) -> Result<&'static Key, Failure> {
        let (offset, written) = (written.span().start, written.get_ref());
        let Some(key) = Key::find(written) else {
            let hint = match value.get_ref() {
                DeValue::Table(_) => "a name with a dot needs quotes, as in [tunnels.\"prod.db\"]".into(),
                _ => format!("the nearest valid key is {}", Key::nearest(written)),
            };
            return Err(self.source.mistake(offset, format_args!("unknown key {written:?}")).hint(hint));
        };
        if key.needs_named_file && !self.source.is_named {
            let why = format!("{} can't be set by a file that was found rather than named", key.name);
            return Err(self
                .source
                .mistake(offset, why)
                .hint("if you trust the file, name it with --config"));
        }
        Ok(key)
    }

    /// The value as it would be written after its flag. Quotes around a number make no difference.
    fn value(&mut self, key: &Key, value: &DeValue) -> Result<OsString, String> {
        let text = match value {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::Boolean(is_on) if key.shape == Shape::Switch => is_on.to_string(),
            other => return Err(format!("it can't be of the type {}", other.type_str())),
        };
        if text.is_empty() {
            return Err("it is empty; leave the line out instead".into());
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err("it is not valid text; save the file as UTF-8".into());
        }
        match (key.shape, key.name) {
            (Shape::Path, _) => return Ok(self.source.resolve(&text).into()),
            (Shape::Switch, _) => drop(parse::boolean(&text)?),
            (_, "region") => drop(parse::region(&text)?),
            (_, FORWARDS) if !self.source.is_named && cli::forward_spec(&text)?.bind.is_some() => {
                return Err(
                    "only a file that is named with --config can choose an address to listen on".into()
                );
            }
            _ => self.check_as_flag(key, text.as_ref())?,
        }
        Ok(text.into())
    }

    /// Whether it goes with the other keys is not known until the command line has had its say.
    fn check_as_flag(&mut self, key: &Key, value: &OsStr) -> Result<(), String> {
        let Err(error) = self.flags.try_get_matches_from_mut(key.flag(value)) else { return Ok(()) };
        match (error.kind(), error.source()) {
            (ErrorKind::MissingRequiredArgument, _) => Ok(()),
            (_, Some(why)) => Err(why.to_string()),
            (_, None) => {
                let flag = self.flags.get_arguments().filter(|flag| flag.get_long() == Some(key.name));
                let choices = flag.flat_map(clap::Arg::get_possible_values);
                let choices: Vec<_> = choices.map(|choice| choice.get_name().to_owned()).collect();
                Err(format!("{value:?} is not {}", choices.join(" or ")))
            }
        }
    }
}

/// Text pasted from a web page or a chat brings characters that look just like the right ones.
fn bad_syntax(source: &Source, error: &toml::de::Error) -> Failure {
    let offset = error.span().unwrap_or_default().start;
    let failure = source.mistake(offset, error.message());
    let line = source.text.lines().nth(source.line_at(offset) - 1).unwrap_or_default();
    let code = line.split('#').next().unwrap_or_default();
    match code.chars().find(|&it| !it.is_ascii() && !it.is_alphanumeric()) {
        Some(odd) => failure.hint(format!(
            "the line has the character U+{:04X}; retype it with plain spaces, quotes and hyphens",
            u32::from(odd)
        )),
        None => failure,
    }
}

fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
}
