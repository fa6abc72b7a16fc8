//! The keys and values of one table, which is a tunnel's or the defaults.

use toml::Spanned;

use super::document::{Map, TomlValue, in_order};
use super::source::FileText;
use crate::base::failure::Failure;
use crate::base::parse;
use crate::tunnel::settings::{KEYS, Key, Shape, TunnelSettings};

/// The key by which a tunnel takes another's keys. It is no setting, and so has no flag.
pub const EXTENDS: &str = "extends";

/// How much a word in common adds to the likeness of two names. Spelling alone would take `host` for `port`.
const SHARED_WORD_BONUS: f64 = 0.25;

/// A key with one value, as it would be written after its flag. A list or a table gives one for each of its items,
/// and an empty list gives one with no text.
pub struct Setting {
    pub key: &'static Key,
    pub text: String,
    pub offset: usize,
}

/// The place of one value in the file, and its text or what is wrong with it.
type WrittenItem = (usize, Result<String, &'static str>);

impl Setting {
    pub fn is_empty_list(&self) -> bool {
        self.text.is_empty()
    }

    /// Whether it only says that the tunnel doesn't have its key.
    pub fn is_off(&self) -> bool {
        self.is_empty_list() || (self.key.shape == Shape::Switch && parse::boolean(&self.text) == Ok(false))
    }

    pub fn needs_trust(&self) -> bool {
        self.key.needs_trust(&self.text)
    }

    /// Parses the value into `settings`. It comes from the file `source`.
    pub fn fill(&self, settings: &mut TunnelSettings, source: &FileText) -> Result<(), Failure> {
        let filled = self.key.fill(settings, &self.text, source.folder());
        filled.map_err(|why| source.mistake(self.offset, format_args!("{}: {why}", self.key.name)))
    }
}

/// Returns the first of `settings` for the key called `name`.
pub fn find<'a>(settings: &'a [Setting], name: &str) -> Option<&'a Setting> {
    settings.iter().find(|setting| setting.key.name == name)
}

/// Checks each key and value of a table, and returns them in the order of the file.
pub fn parse(table: Map<Spanned<TomlValue>>, source: &FileText) -> Result<Vec<Setting>, Failure> {
    let mut settings = Vec::new();
    let mut seen = Vec::new();
    for (written, value) in in_order(table) {
        let key = parse_key(&written, value.get_ref(), source)?;
        if seen.contains(&key.name) {
            return Err(source.mistake(written.span().start, format_args!("{} is set twice", key.name)));
        }
        seen.push(key.name);

        let items = items(key, &value);
        if items.is_empty() && key.shape == Shape::List {
            settings.push(Setting { key, text: String::new(), offset: value.span().start });
        }
        for (offset, text) in items {
            let text = text.map_err(|why| source.mistake(offset, format_args!("{}: {why}", key.name)))?;
            let setting = Setting { key, text, offset };
            setting.fill(&mut TunnelSettings::default(), source)?;
            settings.push(setting);
        }
    }
    Ok(settings)
}

fn parse_key(
    written: &Spanned<String>,
    value: &TomlValue,
    source: &FileText,
) -> Result<&'static Key, Failure> {
    let name = written.get_ref();
    if let Some(key) = Key::named(&name.replace('_', "-")) {
        return Ok(key);
    }
    let nearest = nearest_key(name);
    let may_be_a_mistyped_table =
        nearest.shape == Shape::Table && name.to_lowercase().starts_with(&nearest.name[..1]);
    let hint = if name == EXTENDS {
        "only a tunnel's own table can extend another".into()
    } else if strsim::damerau_levenshtein(&name.to_lowercase(), EXTENDS) <= 2 {
        format!("the nearest valid key is {EXTENDS}")
    } else if matches!(value, TomlValue::Table(_)) && !may_be_a_mistyped_table {
        "a name with a dot needs quotes, as in [tunnels.\"prod.db\"]".into()
    } else {
        format!("the nearest valid key is {}", nearest.name)
    };
    Err(source.mistake(written.span().start, format_args!("unknown key {name:?}")).hint(hint))
}

/// Returns the key that is most like a mistyped one.
fn nearest_key(written: &str) -> &'static Key {
    let written = written.to_lowercase().replace('-', "_");
    if let Some(key) = KEYS.iter().find(|key| key.terraform.is_some_and(|it| it.name == written)) {
        return key;
    }
    let written = written.replace('_', "-");
    let nearest =
        KEYS.iter().max_by(|one, other| likeness(&written, one).total_cmp(&likeness(&written, other)));
    nearest.expect("there are keys")
}

fn likeness(written: &str, key: &Key) -> f64 {
    let spelling = strsim::normalized_damerau_levenshtein(written, &key.name.to_lowercase());
    let shares_a_word = key.name.split('-').any(|word| written.split('-').any(|it| it == word));
    if shares_a_word { spelling + SHARED_WORD_BONUS } else { spelling }
}

fn items(key: &Key, value: &Spanned<TomlValue>) -> Vec<WrittenItem> {
    match (key.shape, value.get_ref()) {
        (Shape::List, TomlValue::Array(items)) => items.iter().map(|item| single(key, item)).collect(),
        (Shape::Table, TomlValue::Table(variables)) => variables.iter().map(variable).collect(),
        _ => vec![single(key, value)],
    }
}

/// Reads a value as it would be written after its flag.
fn single(key: &Key, value: &Spanned<TomlValue>) -> WrittenItem {
    let text = match value.get_ref() {
        _ if key.shape == Shape::Table => Err("it is a table, such as { PGPORT = \"{port}\" }"),
        TomlValue::Text(text) if text.is_empty() => Err("it is empty; leave the line out instead"),
        TomlValue::Text(text) => Ok(text.clone()),
        TomlValue::Boolean(is_on) if key.shape == Shape::Switch => Ok(is_on.to_string()),
        TomlValue::Boolean(_) => Err("it can't be of the type boolean"),
        TomlValue::Array(_) => Err("it can't be of the type array"),
        TomlValue::Table(_) => Err("it can't be a table"),
    };
    (value.span().start, text)
}

/// Reads one of `env`'s variables as `NAME=VALUE`.
fn variable((written, value): (&Spanned<String>, &Spanned<TomlValue>)) -> WrittenItem {
    let name = written.get_ref();
    let text = match value.get_ref() {
        _ if name.is_empty() || name.contains(['=', '\0']) => {
            Err("a name can't be empty, or hold = or a NUL")
        }
        TomlValue::Text(text) if text.contains('\0') => Err("a value can't hold a NUL"),
        TomlValue::Text(text) => Ok(format!("{name}={text}")),
        TomlValue::Boolean(is_on) => Ok(format!("{name}={is_on}")),
        TomlValue::Array(_) | TomlValue::Table(_) => Err("a value can't be an array or a table"),
    };
    (written.span().start, text)
}
